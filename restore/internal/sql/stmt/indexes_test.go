package stmt

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

var plain = sqltext.Dialect{StandardStrings: true}

func TestParse(t *testing.T) {
	table := sqltext.Name{Schema: "s", Name: "t"}
	for defn, want := range map[string]Shape{
		"CREATE INDEX i ON s.t USING btree (a DESC, b text_pattern_ops) WITH (fillfactor='70');\n": {Kind: Index, Table: table, Name: "i"},
		"CREATE UNIQUE INDEX i ON ONLY t USING btree (b, a);\n":                                    {Kind: Index, Table: sqltext.Name{Schema: "own", Name: "t"}, Name: "i", Unique: "a\x00b", ParentOnly: true},
		"CREATE INDEX i ON s.t USING btree (lower(a));\n":                                          {Kind: Index, Table: table, Name: "i", Computed: true},
		"CREATE INDEX i ON s.t USING btree (a) WHERE (a <> ';');\n":                                {Kind: Index, Table: table, Name: "i", Computed: true},
		"CREATE INDEX i ON s.t USING btree (a);\n\nALTER TABLE s.t CLUSTER ON i;\n":                {Kind: Index, Table: table, Name: "i", Compound: true},
		`CREATE INDEX "i ON ONLY /* x" ON "a.b ""c"""."t;" USING btree ("(");`:                     {Kind: Index, Table: sqltext.Name{Schema: `a.b "c"`, Name: "t;"}, Name: "i ON ONLY /* x"},
		"ALTER TABLE ONLY s.t\n    ADD CONSTRAINT k UNIQUE NULLS NOT DISTINCT (b) INCLUDE (a) WITH (x=off) DEFERRABLE;\nALTER TABLE s.t CLUSTER ON k;": {
			Kind: Key, Table: table, Name: "k", Unique: "b", Compound: true,
			Build:  "CREATE UNIQUE INDEX k ON s.t (b) INCLUDE (a) NULLS NOT DISTINCT WITH (x=off);",
			Attach: "ALTER TABLE ONLY s.t\n    ADD CONSTRAINT k UNIQUE USING INDEX k DEFERRABLE;\nALTER TABLE s.t CLUSTER ON k;",
		},
		`ALTER TABLE ONLY s.t ADD CONSTRAINT "k PRIMARY KEY (x);" PRIMARY KEY ("x)");`: {
			Kind: Key, Table: table, Name: "k PRIMARY KEY (x);", Unique: "x)",
			Build:  `CREATE UNIQUE INDEX "k PRIMARY KEY (x);" ON s.t ("x)");`,
			Attach: `ALTER TABLE ONLY s.t ADD CONSTRAINT "k PRIMARY KEY (x);" PRIMARY KEY USING INDEX "k PRIMARY KEY (x);";`,
		},
		"ALTER TABLE ONLY s.t ADD CONSTRAINT k PRIMARY KEY (a, p WITHOUT OVERLAPS);":       {Kind: Key, Table: table, Name: "k", Unique: "a\x00p"},
		"ALTER TABLE ONLY s.t ADD CONSTRAINT k EXCLUDE USING gist (a WITH =);":             {Kind: Key, Table: table, Name: "k", Computed: true},
		`ALTER TABLE s.t ADD CONSTRAINT f FOREIGN KEY ("REFERENCES") REFERENCES u(id);`:    {Kind: ForeignKey, Table: table, Other: sqltext.Name{Schema: "own", Name: "u"}, Name: "f"},
		"ALTER TABLE s.t ADD CONSTRAINT c CHECK ((a < 10)) NOT VALID;":                     {Kind: Check, Table: table, Name: "c", Computed: true},
		"ALTER INDEX s.parent ATTACH PARTITION s.child;":                                   {Kind: IndexAttach, Name: "child"},
		`CREATE CONSTRAINT TRIGGER "ON" AFTER UPDATE OF a ON s.t FROM s.u FOR EACH ROW x;`: {Kind: Decoration, Table: table, Other: sqltext.Name{Schema: "s", Name: "u"}},
		"CREATE STATISTICS s.x ON EXTRACT(year FROM a), b FROM s.t;":                       {Kind: Decoration, Table: table},
		"CREATE RULE r AS\n    ON INSERT TO s.t DO INSTEAD NOTHING;":                       {Kind: Decoration, Table: table},
		"ALTER DOMAIN s.d ADD CONSTRAINT c CHECK (true) NOT VALID;":                        {},
		`CREATE INDEX "unclosed ON s.t`:                                                    {},
		"CREATE INDEX i ON s.t USING btree (a":                                             {},
	} {
		if diff := cmp.Diff(want, ParseShape(plain, defn, "own")); diff != "" {
			t.Errorf("%s\n%s", defn, diff)
		}
	}
}

func TestBackslashesEndNoString(t *testing.T) {
	sjis, _ := sqltext.LookupEncoding("SJIS")
	old := sqltext.Dialect{Encoding: sjis}
	for _, predicate := range []string{`'\';'`, "'\x95\\'"} {
		if shape := ParseShape(old, "CREATE INDEX i ON t USING btree (a) WHERE a <> "+predicate+";", "s"); shape.Kind != Index || shape.Compound {
			t.Errorf("%q: %+v", predicate, shape)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`ALTER TABLE ONLY s.t ADD CONSTRAINT "k" PRIMARY KEY (a) INCLUDE (b);`)
	f.Add(`CREATE INDEX i ON t USING btree (a) WHERE a = E'\`)
	f.Fuzz(func(t *testing.T, defn string) {
		for _, standard := range []bool{true, false} {
			d := sqltext.Dialect{StandardStrings: standard}
			if shape := ParseShape(d, defn, "s"); (shape.Build == "") != (shape.Attach == "") {
				t.Errorf("half a rewrite: %+v", shape)
			}
			Roles(d, defn)
		}
	})
}

func TestParseForeignKey(t *testing.T) {
	const head = `ALTER TABLE ONLY s."NOT VALID" ADD CONSTRAINT ";" FOREIGN KEY (a, b) REFERENCES s.u`
	for tail, want := range map[string]AddForeignKey{
		"(y, x);\n":                       {true, "x\x00y", head + "(y, x) NOT VALID;\n"},
		`(period, PERIOD "A") -- ; why`:   {true, "A\x00period", head + `(period, PERIOD "A") NOT VALID -- ; why`},
		"(x) ON DELETE SET NULL (a, b);":  {true, "x", head + "(x) ON DELETE SET NULL (a, b) NOT VALID;"},
		"(x) NOT DEFERRABLE;":             {true, "x", head + "(x) NOT DEFERRABLE NOT VALID;"},
		"(x) DEFERRABLE NOT VALID;":       {},
		"(x) NOT ENFORCED;":               {},
		";":                               {},
		"(x), ADD CHECK (true);":          {},
		"(x); ALTER TABLE t OWNER TO me;": {},
	} {
		got, ok := ParseForeignKey(sqltext.Dialect{}, head+tail)
		if ok != (want != AddForeignKey{}) || ok && got != want {
			t.Errorf("%q: got %+v, %v; want %+v", tail, got, ok, want)
		}
	}
}

func TestSkipsValidation(t *testing.T) {
	for tail, want := range map[string]bool{"(a) NOT VALID;": true, "(a) NOT ENFORCED;": true, "(NOT valid);": false} {
		if got := SkipsValidation(plain, "ALTER TABLE t ADD CONSTRAINT c CHECK "+tail); got != want {
			t.Errorf("%s: got %t", tail, got)
		}
	}
}

func TestOnlyMarksIndex(t *testing.T) {
	for more, want := range map[string]bool{
		"": true,
		"ALTER TABLE s.t CLUSTER ON i; ALTER TABLE ONLY s.t REPLICA IDENTITY USING INDEX i;": true,
		"ALTER INDEX s.i DEPENDS ON EXTENSION e;":                                            true,
		"ALTER TABLE s.t CLUSTER ON i, ADD CHECK (a > 0);":                                   false,
		"ALTER TABLE s.t ALTER a SET NOT NULL;":                                              false,
		"ALTER INDEX s.i SET TABLESPACE x;":                                                  false,
		"INSERT INTO s.t VALUES (1)":                                                         false,
	} {
		if got := OnlyMarksIndex(plain, "CREATE INDEX i ON s.t USING btree (a);\n"+more); got != want {
			t.Errorf("%q: got %v", more, got)
		}
	}
	if OnlyMarksIndex(plain, "ALTER TABLE s.t ADD CONSTRAINT k PRIMARY KEY (a, b), ADD CHECK (a > 0);") {
		t.Error("a second action has passed")
	}
}
