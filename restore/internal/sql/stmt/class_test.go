package stmt

import "testing"

func TestClassify(t *testing.T) {
	for want, statements := range map[Class][]string{
		Batchable: {"create table t (a int generated always as (1) stored);", "ALTER TYPE t OWNER TO a;", "GRANT a TO b;", "SELECT pg_catalog.lo_unlink('1');",
			"CREATE MATERIALIZED VIEW m AS SELECT 1 WITH NO DATA;", `CREATE INDEX "concurrently" ON t (a);`},
		Solitary: {"UPDATE t SET a = 1;", "CREATE TABLE t AS SELECT 1;", "ALTER TYPE t ADD VALUE 'x';", "select setval('s', 1);"},
		Bare:     {"CREATE DATABASE d;", "CREATE UNIQUE INDEX CONCURRENTLY i ON t (a);", "vacuum;", "ALTER SYSTEM RESET ALL;"},
		Stateful: {"BEGIN;", "CREATE TEMP TABLE t ();", "CREATE FUNCTION pg_temp.f();", "DO $$ $$;", "SELECT f();", "SET LOCAL a = 1;", "nonsense;",
			"CREATE TABLE pg_temp.t (a int);", "CREATE TABLE pg_temp.t AS SELECT 1;", "ALTER TYPE pg_temp.t ADD VALUE 'x';"},
	} {
		for _, sql := range statements {
			if got := Classify(plain, sql); got != want {
				t.Errorf("%s: class %d, want %d", sql, got, want)
			}
		}
	}
}
