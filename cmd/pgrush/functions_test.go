package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestDependentsIncludeAnExtensionThatABodyCalls(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, `CREATE EXTENSION unaccent; CREATE EXTENSION hstore;
			CREATE FUNCTION bare(text) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT public.unaccent('public.unaccent', $1) $$;
			CREATE TABLE person (name text); CREATE INDEX ON person (bare(name)); INSERT INTO person VALUES ('a')`, format)
		s.restore("--table=person", "--with-dependents").exits(0)
		s.wantRows("SELECT extname FROM pg_extension WHERE oid >= 16384", "unaccent")
	})
}

func TestTheSearchPathThatTheAdviceNamesWorks(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, `CREATE SCHEMA "My lib"; SET search_path = public, "My lib";
			CREATE FUNCTION "My lib".positive(int) RETURNS bool LANGUAGE sql IMMUTABLE AS 'SELECT $1 > 0';
			CREATE FUNCTION fits(int) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN positive($1); END';
			CREATE TABLE t (n int CHECK (fits(n))); INSERT INTO t VALUES (1)`, format)
		option, err := shellquote.Split(s.restore().exits(1).cure(`pass (--search-path='.+?')`))
		restoretest.Require(t, err)
		s.target = s.newDatabase()
		s.restore(option...).exits(0)
		s.wantRows("TABLE t", "1")

		script, err := exec.Command("pgrush", option[0], "-f", "-", s.archive).Output()
		restoretest.Require(t, err)
		s.target = s.newDatabase()
		s.sql(s.target, strings.Replace(string(script), "SET transaction_timeout = 0;", "", 1)) // which an older server lacks
		s.wantRows("TABLE t", "1")
		s.restore("--search-path=public; DROP TABLE t").exits(1).says("--search-path cannot read")
	})
}

func TestAnExtensionsFunctionThatNeedsASearchPath(t *testing.T) {
	t.Parallel()
	const extensions = "CREATE EXTENSION cube; CREATE EXTENSION earthdistance VERSION '1.1';"
	s := newScene(t, extensions+"CREATE TABLE t (lat float8, at earth GENERATED ALWAYS AS (ll_to_earth(lat, lat)) STORED); INSERT INTO t VALUES (1)")
	s.sql(s.target, extensions)
	option := s.restore().exits(1).says("function ll_to_earth names earth without its schema").cure(`^pass (\S+)$`)
	s.restore(option).exits(0)
	s.wantRows("SELECT lat FROM t", "1")
}

func TestAFunctionThatTheSourceHadMarkedImmutable(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, `CREATE EXTENSION unaccent; ALTER FUNCTION unaccent(text) IMMUTABLE;
			CREATE TABLE person (name varchar); CREATE INDEX ON person (lower(unaccent(name)))`, format)
		alter := s.restore().exits(1).cure(`run (ALTER FUNCTION public.unaccent\(text\) IMMUTABLE),`)
		s.target = s.newDatabase()
		s.restore("--sql-before-data=" + s.file(alter)).exits(0)
	})
}
