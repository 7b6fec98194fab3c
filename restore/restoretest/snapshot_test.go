package restoretest_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore/restoretest"
)

const sample = `
CREATE TABLE t (id int, note text);
INSERT INTO t VALUES (1, 'a'), (2, NULL), (3, 'c');
CREATE UNIQUE INDEX first ON t (id);
CREATE UNIQUE INDEX second ON t (id);
CREATE TABLE child (id int REFERENCES t (id));
CREATE TABLE "no columns" ();
CREATE SEQUENCE s;
CREATE MATERIALIZED VIEW m AS SELECT note FROM t;
CREATE MATERIALIZED VIEW nothing AS SELECT 1 WHERE false;
SELECT lo_from_bytea(7, 'abc'), lo_create(8);
SELECT lo_put(8, 5000, 'x');
`

func snapshot(t *testing.T, s *restoretest.Server, db string) string {
	t.Helper()
	text, err := s.Snapshot(db)
	restoretest.Require(t, err)
	return text
}

func TestSnapshot(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	s := start(t, restoretest.Config{})
	query(t, s, "postgres", "CREATE DATABASE base; CREATE ROLE other")
	query(t, s, "base", sample+`
		CREATE TABLE p (k int, v text) PARTITION BY LIST (k);
		CREATE TABLE p1 (v text, k int);
		ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1);
		INSERT INTO p VALUES (1, 'one');`)
	base := snapshot(t, s, "base")

	for _, c := range []struct {
		name, change string
		same         bool
	}{
		{"row_order", "UPDATE t SET note = note WHERE id = 1; ANALYZE", true},
		{"filled_hole", "SELECT lo_put(8, 0, lo_get(8))", true},
		{"changed_value", "UPDATE t SET note = 'b' WHERE id = 1", false},
		{"swapped_values", "UPDATE t SET note = translate(note, 'ac', 'ca')", false},
		{"null_to_empty", "UPDATE t SET note = '' WHERE id = 2", false},
		{"empty_row", `INSERT INTO "no columns" DEFAULT VALUES`, false},
		{"partition_row", "UPDATE p SET v = 'two'", false},
		{"sequence_called", "SELECT nextval('s')", false},
		{"matview_rows", "UPDATE t SET note = upper(note); REFRESH MATERIALIZED VIEW m; UPDATE t SET note = lower(note)", false},
		{"unpopulated", "REFRESH MATERIALIZED VIEW nothing WITH NO DATA", false},
		{"table_grant", "GRANT SELECT ON t TO other", false},
		{"object_bytes", "SELECT lo_put(7, 1, 'B')", false},
		{"object_owner", "ALTER LARGE OBJECT 7 OWNER TO other", false},
		{"object_grant", "GRANT SELECT ON LARGE OBJECT 7 TO other", false},
		{"object_comment", "COMMENT ON LARGE OBJECT 7 IS 'x'", false},
		{"database_setting", "ALTER DATABASE database_setting SET work_mem = '5MB'", false},
		{"invalid_index", "\\set ON_ERROR_STOP 0\nCREATE UNIQUE INDEX CONCURRENTLY ON t ((id * 0));", false},
		{"key_binding", `DROP INDEX first CASCADE; CREATE UNIQUE INDEX first ON t (id);
			ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES t (id)`, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			query(t, s, "postgres", "CREATE DATABASE "+c.name+" TEMPLATE base")
			query(t, s, c.name, c.change)
			if diff := cmp.Diff(base, snapshot(t, s, c.name)); (diff == "") != c.same {
				t.Errorf("want same = %v, got the difference %q", c.same, diff)
			}
		})
	}
}

func TestSnapshotOnOldestServer(t *testing.T) {
	s := start(t, restoretest.Config{Version: "9.6"})
	query(t, s, "postgres", sample)
	text := snapshot(t, s, "postgres")
	for _, want := range []string{"rows|public.t|3|", "sequence|public.s|1|f", "large object|8|postgres|"} {
		if !strings.Contains(text, want) {
			t.Errorf("the snapshot lacks %q:\n%s", want, text)
		}
	}
}
