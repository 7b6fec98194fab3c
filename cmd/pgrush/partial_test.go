package main

import (
	"strconv"
	"testing"
)

func (s *scene) needsVersion(major int) {
	s.t.Helper()
	if version, _ := strconv.Atoi(s.sql("postgres", "SHOW server_version_num")); version < major*10000 {
		s.t.Skipf("it needs PostgreSQL %d", major)
	}
}

func TestATableComesWithItsDependents(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, `CREATE TYPE mood AS ENUM ('old', 'new'); CREATE TABLE item (id serial PRIMARY KEY, v mood); CREATE INDEX ON item (v);
			INSERT INTO item (v) VALUES ('old')`, format)
		s.restore("--table=item", s.restore("--table=item").exits(1).cure(`(--with-dependents)`)).exits(0)
		s.wantRows("INSERT INTO item (v) VALUES ('new') RETURNING id, (SELECT count(*) FROM pg_indexes WHERE tablename = 'item')", "2|2")

		s.restore("--table=item", s.restore("--table=item").exits(1).cure(`(--into-schema=)NAME`)+"copy").exits(0)
		s.wantRows("TABLE copy.item", "1|old")
	})
}

func TestRowsThatTheTargetHasAreSkippedAndCounted(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, "CREATE TABLE seeded (id int PRIMARY KEY); INSERT INTO seeded VALUES (1), (2)", "-a", format)
		s.sql(s.target, "CREATE TABLE seeded (id int PRIMARY KEY); INSERT INTO seeded VALUES (1)")
		s.restore(s.restore().exits(1).cure(`(--on-conflict-do-nothing)`)).exits(0).says("1 row that the target had").omits("DOUBLED", "warning")
		s.wantRows("SELECT sum(id) FROM seeded", "3")
	})
}

func TestAPolicysMissingRoleCanBeMapped(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, "CREATE TABLE doc (id int); ALTER TABLE doc ENABLE ROW LEVEL SECURITY")
		gone, other := s.newRole(), s.newRole()
		s.sql(s.source, "CREATE POLICY read_all ON doc TO "+gone+" USING (true)")
		s.dump(format)
		s.sql(s.source, "DROP TABLE doc; DROP ROLE "+gone)
		s.dryRun("--no-owner", "--no-privileges", "--fail-on=access").exits(1).says(gone, "--map-role")
		option := s.restore("--no-owner", "--no-privileges").exits(1).cure(`(--map-role)`)
		s.target = s.newDatabase()
		s.restore(option + "=" + gone + "=" + other).exits(0).omits("warning")
		s.wantRows("SELECT roles FROM pg_policies", "{"+other+"}")
	})
}

// The rows of a come first, and refer to those of b.
const guardedSQL = `
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'the trigger fired'; END$$;
CREATE TABLE b (id int PRIMARY KEY, a int); INSERT INTO b VALUES (1, 1);
CREATE TABLE a (id int PRIMARY KEY, b int REFERENCES b DEFERRABLE INITIALLY DEFERRED); INSERT INTO a VALUES (1, 1);
ALTER TABLE b ADD FOREIGN KEY (a) REFERENCES a;
CREATE TABLE keyless AS SELECT 1 AS id;
CREATE TRIGGER refuse BEFORE INSERT ON a FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE TRIGGER refuse BEFORE INSERT ON keyless FOR EACH ROW EXECUTE FUNCTION refuse();
ALTER TABLE keyless ENABLE ALWAYS TRIGGER refuse;`

func TestTriggersAreDisabledWithoutASuperuser(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, guardedSQL, format)
		s.needsVersion(15)
		role := s.newRole()
		s.env = []string{"PGUSER=" + role}
		s.sql(s.target, "GRANT CREATE ON SCHEMA public TO "+role+"; GRANT CREATE ON DATABASE "+s.target+" TO "+role)
		s.restore("--schema-only", "--no-owner").exits(0)
		s.dryRun("--data-only", "--disable-triggers", "--fail-on=data").exits(1).says("may not turn off the triggers of public.a and public.b")
		s.sql(s.target, s.restore("--data-only", "--disable-triggers").exits(1).cure(`(GRANT SET .*), or`))

		const counts = "SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b), (SELECT count(*) FROM keyless)"
		loads := func(options ...string) {
			t.Helper()
			s.sql(s.target, "TRUNCATE a, b, keyless")
			s.restore(append(options, "--data-only", "--disable-triggers")...).exits(0).omits("warning")
			s.wantRows(counts, "1|1|1")
		}
		loads("--jobs=3")
		loads("--resume")
		loads("--on-conflict-do-nothing")
		loads("--single-transaction", "--sql-after="+s.file("CREATE TABLE mode AS SELECT current_setting('session_replication_role')"))
		s.wantRows("TABLE mode", "origin")
		s.dump(format, "--data-only", "--disable-triggers", "--inserts")
		loads()

		s.sql(s.target, "TRUNCATE a, b; ALTER TABLE a ENABLE ALWAYS TRIGGER refuse")
		s.restore("--data-only", "--disable-triggers").exits(1).says("public.a, and session_replication_role would not do the same there")
	})
}
