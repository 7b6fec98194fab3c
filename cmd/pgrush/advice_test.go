package main

import (
	"bytes"
	"os"
	"strconv"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

const itemSQL = `CREATE TABLE item (id int PRIMARY KEY, v text); INSERT INTO item VALUES (1, 'dumped');`

func TestBadRowsInTheDumpAreListedByTheCure(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, `
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE "Child" ("Parent" int REFERENCES parent);
SET session_replication_role = replica;
INSERT INTO "Child" VALUES (2), (NULL);
CREATE TABLE dest AS SELECT unnest('{a,a,b,NULL,NULL}'::text[]) AS name;
CREATE UNIQUE INDEX dest_name ON dest (name DESC) WHERE false;
UPDATE pg_index SET indpred = NULL WHERE indexrelid = 'dest_name'::regclass;`, format)
		e := s.restore().exits(1).says("the dump itself holds rows with duplicate keys", "the dump itself holds rows that break a foreign key")
		s.wantRows(e.cure(`(SELECT .* > 1)`), "a|2")
		s.wantRows(e.cure(`(SELECT \* .*), or`), "2")
		s.sql(s.target, e.cure(`(ALTER TABLE .* NOT VALID)`))
	})
}

func TestAKeyIntoAFailedLoadDoesNotBlameTheDump(t *testing.T) {
	t.Parallel()
	s := newScene(t, `
CREATE FUNCTION allowed() RETURNS bool LANGUAGE sql AS $$SELECT current_setting('case.refuse', true) IS NULL$$;
CREATE TABLE parent (id int PRIMARY KEY CHECK (allowed())); INSERT INTO parent VALUES (1);
CREATE TABLE child (parent int REFERENCES parent); INSERT INTO child VALUES (1);`)
	s.env = []string{"PGOPTIONS=-c case.refuse=on"}
	s.restore().exits(1).says("the rows of public.parent, which foreign keys refer to, were not restored").omits("dump itself", "NOT VALID").notLoaded("parent:failed")
}

func TestABlockedDropGetsNoAdviceToClean(t *testing.T) {
	t.Parallel()
	s := newScene(t, itemSQL)
	s.target = s.source
	s.sql(s.target, "CREATE VIEW later AS SELECT * FROM item; UPDATE item SET v = 'stale'")
	s.restore("--clean", "--if-exists").exits(1).says("other objects depend on what was to be dropped").omits("No data failed to load").notLoaded("item:failed")
	s.wantRows("SELECT v FROM item", "stale")
}

func TestADatabaseThatCannotBeReplacedGetsNoAdviceToClean(t *testing.T) {
	t.Parallel()
	s := newScene(t, itemSQL)
	s.target = s.source
	s.restore("--create", "--clean", "--if-exists").exits(1).says("postgres").omits("partly restored")
	s.wantRows("SELECT count(*) FROM item", "1")
}

func TestAMissingLocaleGetsNoAdviceToClean(t *testing.T) {
	t.Parallel()
	s := newScene(t, itemSQL)
	content, err := os.ReadFile(s.archive)
	restoretest.Require(t, err)
	s.stdin = bytes.Replace(content, []byte("LOCALE = 'C'"), []byte("LOCALE = 'X'"), 1)
	s.sql("postgres", "DROP DATABASE "+s.source)
	s.restore("--create").exits(1).says("leave out --create").omits("--clean")
}

func TestALoadThatBreaksAKeyIsAFailedCopy(t *testing.T) {
	t.Parallel()
	s := newScene(t, `
CREATE TABLE keeper (id int PRIMARY KEY); INSERT INTO keeper VALUES (1);
CREATE TABLE animal (keeper int REFERENCES keeper); INSERT INTO animal VALUES (1);`)
	s.restore("--schema-only").exits(0)
	s.restore("--data-only", "--table=animal").exits(1).notLoaded("animal:failed").
		says(`COPY failed for table "animal": ERROR: insert or update`, "restore the referenced rows first").omits("could not execute query")
}

// The check stands in for a server that lacks a resource.
const scarceSQL = `
CREATE FUNCTION has_room() RETURNS bool LANGUAGE plpgsql AS $$BEGIN
  IF current_setting('case.lack', true) = 'disk' THEN RAISE 'no space left' USING ERRCODE = '53100'; END IF;
  IF current_setting('case.lack', true) = 'shm' THEN
    RAISE 'could not resize shared memory segment "/PostgreSQL.1" to 9 bytes: No space left on device' USING ERRCODE = '53100';
  END IF;
  RETURN true;
END$$;
CREATE TABLE a AS SELECT generate_series(1, 5) AS id;
CREATE TABLE b (id int CHECK (has_room())); INSERT INTO b VALUES (1);`

func TestFullSharedMemoryIsNoFullDisk(t *testing.T) {
	t.Parallel()
	s := newScene(t, scarceSQL)
	s.env = []string{"PGOPTIONS=-c case.lack=shm"}
	s.restore().exits(1).says("/dev/shm", "--shm-size").omits("disk is full", "free some space", "same command")
}

// It is not parallel, since it fills the lock table that all sessions share.
func TestAFullLockTableNamesTransactionSize(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	s := newScene(t, "SELECT format('SELECT count(lo_create(0)) FROM generate_series(1, %s)', 5000) FROM generate_series(1, 4) \\gexec")
	s.restore("--single-transaction").exits(1).says("lock table is full", "--transaction-size=1000").omits("fewer jobs")
	s.restore("--transaction-size=1000").exits(0)
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	t.Parallel()
	s := newScene(t, `
CREATE SCHEMA host_ext; CREATE EXTENSION citext SCHEMA host_ext;
CREATE TABLE member AS SELECT 'Ab'::host_ext.citext AS handle;
CREATE EXTENSION hstore;
CREATE SCHEMA app; CREATE TABLE app.tag AS SELECT 'a=>1'::hstore AS v;`)
	s.restore("--schema=app").exits(1).says("schema app is missing", "CREATE SCHEMA app")

	s.dump("-n", "app")
	e := s.restore().exits(1).says(`type "public.hstore" does not exist: 1 statement failed`, "TABLE app.tag could not be created: 1 load failed")
	e.cure(`(CREATE EXTENSION.* hstore)`)

	s.target = s.newDatabase()
	s.dump("-N", "host_ext")
	create := s.restore().exits(1).says("schema host_ext is missing").cure(`(CREATE SCHEMA \w+)`)
	s.target = s.newDatabase()
	s.sql(s.target, create)
	s.restore().exits(0)
}

func TestAdviceWithoutASuperuser(t *testing.T) {
	t.Parallel()
	s := newScene(t, `
CREATE EXTENSION pg_trgm;
CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1);
CREATE TABLE b (a int REFERENCES a); INSERT INTO b VALUES (1);`)
	role := s.newRole()
	s.env = []string{"PGUSER=" + role}
	s.sql(s.target, "CREATE EXTENSION pg_trgm; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	s.restore("--no-owner", "--no-privileges").exits(1).says("schema public is closed").cure(`(GRANT .*CREATE ON SCHEMA public)`)

	s.sql(s.target, "GRANT CREATE ON SCHEMA public TO "+role)
	s.restore("--no-owner", "--no-privileges").exits(1).says("Comment errors: permission was denied: 1 comment failed; pass --no-comments")

	s.sql(s.target, "TRUNCATE a, b")
	s.restore("--data-only", "--disable-triggers").exits(1).says("only a superuser may turn off").omits("--no-owner")
}

func TestAnOldArrayAggregateIsDeclaredAnew(t *testing.T) {
	t.Parallel()
	s := newScene(t, "")
	if version, _ := strconv.Atoi(s.sql("postgres", "SHOW server_version_num")); version < 140000 {
		t.Skip("it needs PostgreSQL 14")
	}
	old, err := restoretest.Start(restoretest.Config{Version: "13"})
	restoretest.Require(t, err)
	defer func() { restoretest.Require(t, old.Close()) }()
	_, err = old.Exec("postgres", `CREATE AGGREGATE gather (anyelement) (SFUNC = array_append, STYPE = anyarray, INITCOND = '{}');
CREATE VIEW gathered AS SELECT gather(g) FROM generate_series(1, 2) g;`)
	restoretest.Require(t, err)
	s.stdin, err = old.Command("pg_dump", "-Fc", "postgres").Output()
	restoretest.Require(t, err)

	e := s.restore().exits(1).says("PostgreSQL 14 changed array_append", "AGGREGATE public.gather(anyelement) could not be created")
	s.sql(s.target, e.cure(`(CREATE AGGREGATE .*)`))
	s.restore("--table=gathered").exits(0)
	s.wantRows("TABLE gathered", "{1,2}")
}

func TestAnExistingPublicSchemaIsHarmless(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		newScene(t, itemSQL, "-n", "public", format).restore().exits(1).says("which is harmless", "No data failed to load").omits("empty database", "--clean")
	})
}

func TestDoubledRowsAreListed(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, "CREATE TABLE log (line text); INSERT INTO log VALUES ('once'); CREATE TABLE bare ()", format)
		s.restore().exits(0).omits("DOUBLED")
		s.restore().exits(1).says("no unique key", "--clean", "--swap", "--data-only").omits("DOUBLED")
		e := s.restore("-a").exits(0).says("PERHAPS DOUBLED: public.log (1 row)").omits("TRUNCATE")
		for _, entry := range e.report.Entries {
			if entry.HeldRows != (entry.Type == "TABLE DATA" && entry.Name == "log") {
				t.Errorf("%+v", entry)
			}
		}
	})
}

func TestSkippedRowsAreLostData(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, "CREATE TABLE log (line text); INSERT INTO log VALUES ('once')", format)
		s.sql(s.target, "CREATE TABLE log (line text)")
		e := s.restore("--no-data-for-failed-tables").exits(1).says("DATA NOT RESTORED: skipped", "1 load (public.log)").omits("No data failed").notLoaded("log:skipped")
		if len(e.report.Errors) != 1 || !e.report.Errors[0].DataLost {
			t.Errorf("errors: %+v", e.report.Errors)
		}
		s.restore("--no-data-for-failed-tables", "--fail-on=data").exits(1)
	})
}

func TestAdviceOnASearchPathCanBeFollowed(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, `
CREATE FUNCTION g(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1 + 1';
CREATE FUNCTION f(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT g($1)';
CREATE TABLE n (x int CHECK (f(x) > 0)); INSERT INTO n VALUES (1);`, format)
		alter := s.restore().exits(1).says("empty search_path").omits("could not be created").cure(`(ALTER FUNCTION .* = public),`)
		s.target = s.newDatabase()
		s.restore("--section=pre-data").exits(0)
		s.sql(s.target, alter)
		s.restore("--section=data", "--section=post-data").exits(0)
		s.wantRows("TABLE n", "1")
	})
}

func TestRowsThatTheTargetHasAlready(t *testing.T) {
	t.Parallel()
	s := newScene(t, "CREATE TABLE seeded (id int PRIMARY KEY); INSERT INTO seeded VALUES (1), (2)", "-a")
	s.sql(s.target, "CREATE TABLE seeded (id int PRIMARY KEY); INSERT INTO seeded VALUES (1)")
	s.restore().exits(1).says("rows have duplicate keys", "--on-conflict-do-nothing").omits("TRUNCATE", "dump itself", "DOUBLED").notLoaded("seeded:failed")
}

func TestOneTableGetsNoAdviceToClean(t *testing.T) {
	t.Parallel()
	s := newScene(t, itemSQL)
	s.target = s.source
	s.restore("--table=item").exits(1).says("objects already exist").omits("--clean")
}
