package restore_test

import "testing"

func TestAMigrationIsRefusedOnlyIfItWouldLoseATable(t *testing.T) {
	t.Parallel()
	const (
		setUp = `DROP SCHEMA IF EXISTS public, app, core CASCADE; CREATE SCHEMA public; CREATE SCHEMA app; CREATE TYPE app.kind AS ENUM ();
			CREATE TABLE t (id serial, v text); INSERT INTO t (v) VALUES ('live'); CREATE TABLE u (id int)`
		numbered = "CREATE TABLE t (id int DEFAULT nextval('t_id_seq'));"
	)
	db := sourceOf(t, "")
	for _, script := range []string{
		"ALTER TABLE t RENAME TO old; DROP TABLE IF EXISTS t;" + numbered,
		"ALTER TABLE t SET SCHEMA app; DROP TABLE IF EXISTS t; CREATE TABLE t (id int DEFAULT nextval('app.t_id_seq'));",
		"DELETE FROM u; ALTER TABLE u RENAME TO old; CREATE TABLE u (fresh int); INSERT INTO u (fresh) VALUES (1);",
		"ALTER SCHEMA app RENAME TO core; DROP TABLE u; CREATE TABLE u (k core.kind);",
		"ALTER SEQUENCE t_id_seq OWNED BY u.id; DROP TABLE t;" + numbered,
		"ALTER TABLE t ALTER id DROP DEFAULT; DROP SEQUENCE t_id_seq; CREATE SEQUENCE t_id_seq; DROP TABLE t;" + numbered,
		"DO $$ BEGIN DROP TABLE t; END $$; CREATE SEQUENCE IF NOT EXISTS t_id_seq;" + numbered,
		"CREATE TEMP TABLE t (); DROP TABLE t; DROP TABLE u; CREATE TABLE u (id int DEFAULT nextval('t_id_seq'));",
		"CREATE TABLE new (LIKE u); DROP TABLE u; ALTER TABLE new RENAME TO u; ALTER TABLE t RENAME TO old; CREATE TABLE t (); DROP TABLE old;",
		"BEGIN; DROP TABLE t; ROLLBACK; DROP TABLE u; CREATE TABLE u (LIKE t);",
		`DROP TABLE u; CREATE TABLE u (id "serial8");`,
		"DROP TABLE t; ALTER TABLE u ADD n smallserial; CREATE TABLE t (id int DEFAULT nextval('u_n_seq'));",
		"DROP TABLE t; CREATE SCHEMA core CREATE TABLE z (id serial); CREATE TABLE t (id int DEFAULT nextval('core.z_id_seq'));",
		`SELECT 1; SET standard_conforming_strings = off; DROP TABLE u; CREATE TABLE u (v text DEFAULT 'it\'s');`,
	} {
		if fullRun() || choice(script, 2) == 0 {
			t.Run(script, func(t *testing.T) {
				db.exec(t, setUp)
				mustSucceed(t, flagged(t, db, saveScript(t, script), ""))
			})
		}
	}
	db.exec(t, setUp)
	for script, cause := range map[string]string{
		"ALTER TABLE t RENAME TO u; DROP TABLE t;" + numbered:                     "OWNED BY NONE",
		"ALTER TABLE t RENAME TO old; CREATE TABLE t (v nosuch); DROP TABLE old;": `type "nosuch"`,
		"CREATE TABLE new (v nosuch); DROP TABLE t; ALTER TABLE new RENAME TO t;": `type "nosuch"`,
	} {
		foreseen(t, flagged(t, db, saveScript(t, script), "")).stopped(t, `table "public.t" would be dropped…`+cause)
	}
}
