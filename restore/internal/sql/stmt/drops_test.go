package stmt

import (
	"reflect"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestOnlyKeywordsMakeADropCascadeOrForce(t *testing.T) {
	d := sqltext.Dialect{StandardStrings: true}
	for sql, want := range map[string]Drop{
		`DROP DATABASE workforce;`:                              {Type: "DATABASE", Names: []sqltext.Name{{Name: "workforce"}}},
		`DROP DATABASE force /* FORCE */;`:                      {Type: "DATABASE", Names: []sqltext.Name{{Name: "force"}}},
		`drop database if exists "a" with (force);`:             {Type: "DATABASE", Names: []sqltext.Name{{Name: "a"}}, Force: true},
		`DROP TABLE cascade, "CASCADE".cascade;`:                {Type: "TABLE", Names: []sqltext.Name{{Name: "cascade"}, {Schema: "CASCADE", Name: "cascade"}}},
		`DROP MATERIALIZED VIEW view CASCADE;`:                  {Type: "MATERIALIZED VIEW", Names: []sqltext.Name{{Name: "view"}}, Cascade: true},
		`DROP TRIGGER t ON cascade;`:                            {Type: "TRIGGER", Names: []sqltext.Name{{Name: "t"}}},
		`DROP FUNCTION s.f(cascade integer, text);`:             {Type: "FUNCTION", Names: []sqltext.Name{{Schema: "s", Name: "f"}}},
		`ALTER TABLE ONLY s.drop DROP CONSTRAINT cascade;`:      {Type: "CONSTRAINT", Names: []sqltext.Name{{Name: "cascade"}}},
		`ALTER TABLE t ADD c int, DROP CONSTRAINT key CASCADE;`: {Type: "CONSTRAINT", Names: []sqltext.Name{{Name: "key"}}, Cascade: true},
	} {
		if got, ok := ParseDrop(d, sql); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %t", sql, got, ok)
		}
	}
}

func TestWhichStatementsDrop(t *testing.T) {
	d := sqltext.Dialect{StandardStrings: true}
	var finder DropFinder
	for _, c := range []struct {
		sql   string
		drops bool
	}{
		{`/* first */ drop table t;`, true},
		{`TRUNCATE t;`, true},
		{`DELETE FROM t;`, true},
		{`WITH gone AS (DELETE FROM t RETURNING *) SELECT 1;`, true},
		{`MERGE INTO t USING s ON true WHEN MATCHED THEN DELETE;`, true},
		{`SELECT pg_catalog.lo_unlink(oid) FROM pg_largeobject_metadata;`, true},
		{`ALTER TABLE IF EXISTS t ADD a int, DROP b;`, true},
		{`DO $$ BEGIN DROP TABLE t; END $$;`, true},
		{`DO 'BEGIN EXECUTE ''TRUNCATE '' || name; END';`, true},
		{`DO $a$ BEGIN EXECUTE format($b$ALTER TABLE %I DROP %I$b$, t, c); END $a$;`, true},
		{`CREATE FUNCTION wipe() RETURNS void AS $$ DELETE FROM t $$ LANGUAGE sql;`, false},
		{`SELECT public.wipe();`, true},
		{`CREATE PROCEDURE start_over() AS $$ BEGIN PERFORM wipe(); END $$ LANGUAGE plpgsql;`, false},
		{`CALL start_over();`, true},
		{`CALL of_the_target();`, true},
		{`CREATE PROCEDURE fill() AS 'INSERT INTO t VALUES (1)' LANGUAGE sql;`, false},
		{`CALL fill();`, false},
		{`PREPARE p AS DELETE FROM t;`, false},
		{`EXECUTE p;`, true},
		{`SELECT 'DROP TABLE t', wipe FROM drop;`, false},
		{`ALTER TABLE drop ALTER COLUMN drop SET DEFAULT 'DROP';`, false},
		{`ALTER TABLE t ADD FOREIGN KEY (a, drop) REFERENCES u ON DELETE CASCADE;`, false},
		{`ALTER ROLE r SET search_path TO a, drop;`, false},
		{`ALTER DEFAULT PRIVILEGES GRANT DELETE, TRUNCATE ON TABLES TO drop;`, false},
		{`DO $$ BEGIN RAISE NOTICE 'drop table'; GRANT TRUNCATE ON t TO r; END $$;`, false},
		{`DO $$ BEGIN CREATE TEMP TABLE t (a int REFERENCES u ON DELETE CASCADE) ON COMMIT DROP; END $$;`, false},
		{`DO $`, false},
		{`DO $$ DROP`, true},
	} {
		if got := finder.Drops(d, c.sql); got != c.drops {
			t.Errorf("%s: got %t", c.sql, got)
		}
	}
}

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
