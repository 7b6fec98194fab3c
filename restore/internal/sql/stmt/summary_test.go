package stmt

import (
	"maps"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestSummarize(t *testing.T) {
	table, other := sqltext.Name{Schema: "own", Name: "t"}, sqltext.Name{Schema: "s", Name: "u"}
	onTable := Object{Type: "TABLE", Kind: kind.Table, Name: table}
	for sql, want := range map[string]Summary{
		"CREATE GLOBAL TEMP TABLE t ();":              {Verb: "create", Object: onTable, Temporary: true},
		"GRANT ALL ON t TO r;":                        {Verb: "grant", Object: onTable},
		"GRANT ALL ON TABLE t, u TO r;":               {Verb: "grant", Object: onTable, Several: true},
		"GRANT a TO b;":                               {Verb: "grant"},
		"DROP INDEX CONCURRENTLY IF EXISTS s.u;":      {Verb: "drop", Object: Object{Type: "INDEX", Kind: kind.Index, Name: other, IfExists: true}},
		"CREATE RECURSIVE VIEW s.u (a) AS TABLE t;":   {Verb: "create", Object: Object{Type: "VIEW", Kind: kind.View, Name: other}},
		"CREATE RULE r AS ON DELETE TO t DO NOTHING;": {Verb: "create", Object: Object{Type: "RULE", Kind: kind.Rule, Name: table, Member: "r"}},
		"ALTER TABLE t RENAME owner TO r;":            {Verb: "alter", Object: onTable, Alteration: Alteration{Action: RenamePart}},
		"ALTER TABLE t ALTER COLUMN rename SET STATISTICS 1, OWNER TO r;": {
			Verb: "alter", Object: onTable, Several: true, Alteration: Alteration{Action: AlterColumn, Element: "rename", Owner: "r"},
		},
		"ALTER TABLE ONLY t ADD CONSTRAINT k FOREIGN KEY (a, b) REFERENCES s.u;": {
			Verb: "alter", Object: onTable, Alteration: Alteration{Action: AddForeignKeyConstraint, Element: "k", Other: other},
		},
		"ALTER OPERATOR s.=== (int, int) OWNER TO r;": {
			Verb: "alter", Alteration: Alteration{Action: SetOwner, Owner: "r"},
			Object: Object{Type: "OPERATOR", Kind: kind.Operator, Name: sqltext.Name{Schema: "s", Name: "==="}, Arguments: "(int, int)"},
		},
		"SELECT * FROM pg_catalog.lo_close(0);": {Verb: "select", Call: Call{Function: "lo_close", Argument: "0", BuiltIn: true, Plain: true}},
		"SELECT lo_close(0) FROM t;":            {Verb: "select", Call: Call{Function: "lo_close", Argument: "0"}},
	} {
		if got := Summarize(plain, sql, "own"); got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", sql, got, want)
		}
	}
}

func TestOptions(t *testing.T) {
	got := Options(plain, "CREATE DATABASE owner template t Encoding = 'UTF8' TABLESPACE = DEFAULT;")
	if want := map[string]string{"TEMPLATE": "t", "ENCODING": "UTF8"}; !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
