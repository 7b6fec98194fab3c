package objects

import (
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

var standard = sqltext.Dialect{StandardStrings: true}

func TestWhatBelongsToATable(t *testing.T) {
	entries := []struct {
		desc, sql string
		belongs   bool
	}{
		{"DROP INDEX", `DROP INDEX IF EXISTS s.i;`, true},
		{"DROP INDEX", `DROP INDEX s.t2;`, false},
		{"DROP CONSTRAINT", `ALTER TABLE IF EXISTS ONLY s.t DROP CONSTRAINT IF EXISTS k;`, true},
		{"TABLE", `CREATE UNLOGGED TABLE s.t (id int);`, true},
		{"TABLE", `CREATE TABLE "s.t".t (id int);`, false},
		{"TABLE", "CREATE TABLE s.old (id int);\nALTER TABLE ONLY s.t ATTACH PARTITION s.old DEFAULT;", true},
		{"TABLE", `CREATE TABLE s.older PARTITION OF s.old DEFAULT;`, true},
		{"FUNCTION", `CREATE FUNCTION s.t() RETURNS int AS $$ ; ALTER TABLE s.t $$;`, false},
		{"ACL", `GRANT ALL ON FUNCTION s.t() TO r;`, false},
		{"SEQUENCE", `CREATE SEQUENCE s."it's";`, true},
		{"SEQUENCE OWNED BY", `ALTER SEQUENCE s."it's" OWNED BY s.t.id;`, true},
		{"SEQUENCE SET", `SELECT pg_catalog.setval('s."it''s"', 1, true);`, true},
		{"SEQUENCE", `ALTER TABLE s.t ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME s.own);`, true},
		{"ACL", "SET SESSION AUTHORIZATION g;\nGRANT ALL ON SEQUENCE s.own TO r;", true},
		{"INDEX", `CREATE UNIQUE INDEX i ON ONLY s.t USING btree (id);`, true},
		{"INDEX", `CREATE INDEX t2 ON s.other USING btree (id);`, false},
		{"CONSTRAINT", `ALTER TABLE ONLY s.t ADD CONSTRAINT k PRIMARY KEY (id);`, true},
		{"COMMENT", `COMMENT ON INDEX s.k IS 'x';`, true},
		{"COMMENT", `COMMENT ON COLUMN s.t."on" IS 'x';`, true},
		{"COMMENT", `COMMENT ON CONSTRAINT k ON DOMAIN s.t IS 'x';`, false},
		{"FK CONSTRAINT", `ALTER TABLE ONLY s.other ADD CONSTRAINT f FOREIGN KEY (id) REFERENCES s.t(id);`, false},
		{"TRIGGER", `CREATE CONSTRAINT TRIGGER "on" AFTER UPDATE OF "on" ON s.t FOR EACH ROW EXECUTE FUNCTION s.f();`, true},
		{"RULE", `CREATE RULE r AS ON DELETE TO s.t DO INSTEAD NOTHING;`, true},
		{"RULE", `CREATE RULE r AS ON DELETE TO s.other DO DELETE FROM s.t;`, false},
		{"PUBLICATION TABLE", `ALTER PUBLICATION "table" ADD TABLE ONLY s.t;`, true},
		{"STATISTICS DATA", `SELECT * FROM pg_catalog.pg_restore_relation_stats('version', '1'::integer, 'schemaname', 's', 'relname', 'i');`, true},
		{"STATISTICS DATA", `SELECT * FROM pg_catalog.pg_restore_attribute_stats('schemaname', 's', 'relname', 'other', 'attname', 'relname', 't', 't');`, false},
	}
	var items []*selection.Item
	for i, e := range entries {
		items = append(items, &selection.Item{Entry: &archive.Entry{DumpID: i + 1, Desc: e.desc, Defn: e.sql}, Kind: kind.Of(e.desc), Text: &psql.Text{}})
	}
	ix, family := NewIndex(standard), Set{}
	ix.Add(items)
	ix.AddFamily(family, sqltext.Name{Schema: "s", Name: "t"})
	for i, o := range ix.Objects {
		if got := ix.Within(o, family); got != entries[i].belongs {
			t.Errorf("%s: got %t", entries[i].sql, got)
		}
	}
}
