package stmt

import (
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestOverwrites(t *testing.T) {
	for sql, want := range map[string]bool{
		"update only s.t as x set a = 1":                              true,
		"WITH w AS (UPDATE t x SET a = 1 RETURNING a) TABLE w":        true,
		"MERGE INTO t USING u ON true WHEN MATCHED THEN UPDATE SET a": true,
		"ALTER TABLE t ADD b int CHECK (b IN (1, 2)), ALTER a TYPE x": true,
		"ALTER FUNCTION f(int, int) SET SCHEMA s":                     true,
		"DO $$ BEGIN ALTER TABLE t RENAME a TO b; END $$":             true,
		"INSERT INTO update VALUES ('UPDATE t SET a')":                false,
		"ALTER TABLE rename ADD rename type, ALTER type SET NOT NULL": false,
		"ALTER TABLE t ADD a int REFERENCES u ON UPDATE SET NULL":     false,
		"WITH w AS (SELECT FROM t FOR UPDATE) TABLE w":                false,
		"ALTER TABLE t ADD (":                                         false,
	} {
		if got := Overwrites(sqltext.Dialect{StandardStrings: true}, sql); got != want {
			t.Errorf("%s: got %t", sql, got)
		}
	}
}
