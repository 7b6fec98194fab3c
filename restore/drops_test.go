package restore_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// deliveries are the ways in which a dump's bytes arrive.
var deliveries = map[string]func(t *testing.T, dump string) restore.Source{
	"file": func(t *testing.T, dump string) restore.Source { return restore.Source{Path: saveScript(t, dump)} },
	"gzip file": func(t *testing.T, dump string) restore.Source {
		return restore.Source{Path: gzipped(t, saveScript(t, dump))}
	},
	"pipe": piped,
	"gzip pipe": func(t *testing.T, dump string) restore.Source {
		return piped(t, readFile(t, gzipped(t, saveScript(t, dump))))
	},
	"URL without ranges": func(t *testing.T, dump string) restore.Source {
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush() // so that no length is sent
			_, _ = io.WriteString(w, dump)
		}))
		t.Cleanup(web.Close)
		return restore.Source{Path: web.URL}
	},
}

// piped has so little memory that a few hundred kilobytes of rows do not fit.
func piped(t *testing.T, dump string) restore.Source {
	source := restore.Source{Reader: pipeFrom(t, saveScript(t, dump))}
	source.IO.Memory = 1 << 20
	return source
}

// bothRefuse demands that the dry run and the run end with an error of one kind.
func bothRefuse(t *testing.T, o restore.Options, source func() restore.Source, kind error, pattern string) {
	t.Helper()
	o.Source = source()
	_, dryErr := restore.DryRun(t.Context(), o, true)
	o.Source = source()
	_, runErr := restore.Run(t.Context(), o)
	for _, err := range []error{dryErr, runErr} {
		if !errors.Is(err, kind) || !holds(err.Error(), pattern) {
			t.Errorf("the dry run ended with %v, and the run with %v; want %q", dryErr, runErr, pattern)
			return
		}
	}
}

const (
	liveItems   = "CREATE TABLE item AS SELECT 1 AS id, 'live' AS v"
	dumpedItems = "CREATE TABLE item AS SELECT g AS id, repeat(md5(g::text), 4) AS v FROM generate_series(1, 4000) g"
)

func TestAnUnfitScriptDropsNothing(t *testing.T) {
	t.Parallel()
	source, live := sourceOf(t, dumpedItems), sourceOf(t, liveItems)
	clean, rows := readFile(t, source.dump(t, "-Fp", "--clean")), readFile(t, source.dump(t, "-Fp", "-a"))
	behind := func(sql string) string { return strings.Replace(clean, "DROP TABLE", sql+"\nDROP TABLE", 1) }
	bare := withoutLines(behind("SELECT 1;"), "--")
	for name, script := range map[string]string{
		"as dumped":        clean,
		"behind a query":   behind("SELECT 1;"),
		"in a transaction": behind("BEGIN;") + "COMMIT;",
		"without comments": bare,
		"in a block":       strings.Replace(clean, "DROP TABLE public.item;", "DO $$ BEGIN EXECUTE 'DROP TABLE public.item'; END $$;", 1),
		"truncated":        "DO $$ BEGIN END $$; TRUNCATE item;\n" + rows,
		"deleted":          "DELETE FROM item;\n" + rows,
		"late":             "CREATE TEMP TABLE early (v text);\n" + strings.Repeat("INSERT INTO early VALUES ('"+strings.Repeat("x", 4000)+"');\n", 100) + bare,
	} {
		if !fullRun() && name != "as dumped" && name != "late" && choice(name, 3) > 0 {
			continue
		}
		const row = "\n3000\t"
		cut, _, _ := strings.Cut(script, row)
		for way, deliver := range deliveries {
			if !fullRun() && way != "pipe" && choice(name+way, 5) > 0 {
				continue
			}
			t.Run(name+" "+way, func(t *testing.T) {
				o := flagged(t, live, "", "")
				from := func(text string) func() restore.Source { return func() restore.Source { return deliver(t, text) } }
				bothRefuse(t, o, from(cut), restore.ErrDamaged, "nothing was dropped")
				bothRefuse(t, o, from(strings.Replace(script, row, row+"\t", 1)), restore.ErrDamaged, "nothing was dropped")
				bothRefuse(t, o, from(script+"\n\\! true\n"), restore.ErrRefused, `\!`)
			})
		}
		live.want(t, "TABLE item", "1|live")
		o := flagged(t, live, "", "")
		o.Source = piped(t, script)
		mustSucceed(t, o)
		live.want(t, "SELECT count(DISTINCT id), count(*) FROM item; DROP TABLE item; "+liveItems, "4000|4000")
	}
}

func TestACutArchiveDropsNothing(t *testing.T) {
	t.Parallel()
	source, live := sourceOf(t, dumpedItems), sourceOf(t, liveItems)
	o := flagged(t, live, "", "-c")
	for _, flags := range [][]string{{toPipe}, {"-Ft"}} {
		whole := readFile(t, source.dump(t, flags...))
		for way, deliver := range deliveries {
			if !fullRun() && way != "pipe" && choice(flags[0]+way, 3) > 0 {
				continue
			}
			t.Run(flags[0]+" "+way, func(t *testing.T) {
				bothRefuse(t, o, func() restore.Source { return deliver(t, whole[:len(whole)/2]) }, restore.ErrDamaged, "")
			})
		}
		live.want(t, "TABLE item", "1|live")
		o.Source = piped(t, whole)
		mustSucceed(t, o)
		live.want(t, "SELECT count(*) FROM item; DROP TABLE item; "+liveItems, "4000")
	}
}

// The test sets TMPDIR, so it runs beside no other.
func TestOnlyAPipeThatDropsIsSpooled(t *testing.T) {
	source, live := sourceOf(t, dumpedItems), sourceOf(t, liveItems)
	archive, clean := readFile(t, source.dump(t)), readFile(t, source.dump(t, "-Fp", "--clean"))
	harmless := "SELECT 'DROP TABLE item' AS drop;\n" + readFile(t, source.dump(t, "-Fp"))
	from := func(text string) func() restore.Source {
		return func() restore.Source { return restore.Source{Reader: bytes.NewBufferString(text)} }
	}
	run := func(text, flags string, noPrecheck bool) {
		t.Helper()
		o := flagged(t, live, "", flags)
		o.Source, o.Load.NoPrecheck = from(text)(), noPrecheck
		mustSucceed(t, o)
		live.want(t, "SELECT count(*) FROM item", "4000")
	}
	temp := filepath.Join(t.TempDir(), "missing")
	for _, variable := range []string{"TMPDIR", "TMP"} {
		t.Setenv(variable, temp)
	}

	const noRoom = "nothing was dropped…set TMPDIR…--no-precheck"
	bothRefuse(t, flagged(t, live, "", "-c"), from(archive), restore.ErrRefused, noRoom)
	bothRefuse(t, flagged(t, live, "", ""), from(clean), restore.ErrRefused, noRoom)
	live.want(t, "TABLE item", "1|live")
	run(archive, "-c", true)
	run(clean, "", true)
	for _, text := range []string{archive, harmless} {
		live.exec(t, "DROP TABLE item")
		run(text, "", false)
	}

	restoretest.Require(t, os.Mkdir(temp, 0o700))
	o, looked := flagged(t, live, "", "-c"), false
	o.Source = from(archive)()
	mustSucceed(t, onMessage(o, "checking the archive", func() {
		looked = true
		if left, err := os.ReadDir(temp); err != nil || len(left) > 0 && runtime.GOOS != "windows" {
			t.Errorf("a kill would leave %v, %v", left, err)
		}
	}))
	if !looked {
		t.Error("the archive was not checked")
	}
}

func TestAnArchiveTakesNoPrecheckOnlyWithClean(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, liveItems)
	o := flagged(t, db, db.dump(t), "")
	o.Load.NoPrecheck = true
	foreseen(t, o).stopped(t, "--no-precheck requires option -c")
}

func TestAScriptKeepsATableThatItCannotCreateAgain(t *testing.T) {
	t.Parallel()
	const (
		setUp = `DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TYPE mood AS ENUM ('ok'); CREATE EXTENSION citext;
			CREATE TABLE ticket (id bigserial PRIMARY KEY, title text); INSERT INTO ticket (title) VALUES ('live')`
		drop     = "DROP TABLE IF EXISTS ticket;\n"
		numbered = `CREATE TABLE "public"."ticket" ("id" int8 DEFAULT nextval('ticket_id_seq'::regclass));`
		wipe     = "DROP SCHEMA public CASCADE; CREATE SCHEMA public;\n"
	)
	db := sourceOf(t, setUp)
	for script, cause := range map[string]string{
		drop + numbered: `line 2: it needs sequence "public.ticket_id_seq", which is dropped with table…OWNED BY NONE`,
		"CREATE SEQUENCE IF NOT EXISTS ticket_id_seq;" + drop + numbered:                                         "OWNED BY NONE",
		"DROP SEQUENCE ticket_id_seq; CREATE SEQUENCE ticket_id_seq;" + drop + numbered:                          "OWNED BY NONE",
		"DO $$ BEGIN DROP TABLE ticket; END $$;" + numbered:                                                      "OWNED BY NONE",
		"SELECT 1;" + drop + "CREATE TABLE ticket (id int DEFAULT nextval('other'));":                            "CREATE SEQUENCE other",
		"SELECT 'create' AS execute, 'import'; CREATE SCHEMA nosuch;" + drop + "CREATE TABLE ticket (v nosuch);": `type "nosuch"`,
		drop + "CREATE TABLE ticket (v hstore);":                                                                 `type "hstore" is missing…CREATE EXTENSION hstore`,
		drop + "CREATE TABLE ticket (v text DEFAULT nosuch());":                                                  `function "nosuch"`,
		drop + `CREATE TABLE ticket (v text COLLATE "nosuch");`:                                                  `collation "nosuch"`,
		drop + "CREATE TABLE ticket (v int REFERENCES nosuch);":                                                  `table "nosuch"`,
		drop + "CREATE TABLE ticket () INHERITS (lib.nosuch);":                                                   `table "lib.nosuch"`,
		drop + "CREATE TABLE ticket (v int) TABLESPACE nosuch;":                                                  `tablespace "nosuch"`,
		drop + "CREATE DOMAIN d AS nosuch; CREATE TABLE ticket (v d);":                                           `type "nosuch"`,
		drop + "CREATE EXTENSION nosuch; CREATE TABLE ticket (v nosuch);":                                        `extension "nosuch" is missing on the server`,
		drop + "CREATE TABLE ticket (id int AUTO_INCREMENT);":                                                    "cannot read its definition",
		"DROP SCHEMA public CASCADE; CREATE TABLE ticket (id int);":                                              `needs schema "public"`,
		wipe + "CREATE EXTENSION citext; CREATE TABLE ticket (v mood);":                                          `needs type "public.mood"`,
		wipe + "CREATE TABLE ticket (v public.citext);":                                                          `needs type "public.citext"`,
		"TRUNCATE ticket; INSERT INTO ticket (id, note) VALUES (1, '');":                                         `no column "note"`,
		"SELECT 1; DELETE FROM ticket; COPY ticket (id, note) FROM stdin;\n1\tnone\n\\.\n":                       `no column "note"`,
	} {
		if !fullRun() && choice(script, 3) > 0 {
			continue
		}
		t.Run(script, func(t *testing.T) {
			bothRefuse(t, flagged(t, db, "", ""), func() restore.Source { return piped(t, script) }, restore.ErrRefused, `table "public.ticket" would be…`+cause)
		})
	}
	db.want(t, "TABLE ticket", "1|live")

	for _, script := range []string{
		drop + "CREATE SEQUENCE ticket_id_seq;" + numbered,
		"ALTER SEQUENCE ticket_id_seq OWNED BY NONE;" + drop + numbered,
		drop + `CREATE TABLE ticket (id serial PRIMARY KEY, up int REFERENCES ticket (id) ON DELETE SET DEFAULT, m mood[] DEFAULT ARRAY['ok'::mood, 'ok'], c citext,
			d double precision DEFAULT (1), t timestamp(3) with time zone DEFAULT CURRENT_TIMESTAMP(3), v character varying(5) COLLATE "C" DEFAULT upper('a'),
			n int GENERATED BY DEFAULT AS IDENTITY, o int DEFAULT nextval('ticket_id_seq'), late int DEFAULT nextval('late'::text), CHECK (id IN (1, 2)), UNIQUE (up, n));`,
		wipe + "CREATE EXTENSION citext; CREATE TABLE a (id serial); CREATE TABLE ticket (v citext, r a, id int DEFAULT nextval('a_id_seq'));",
		drop + "DO $$ BEGIN CREATE TYPE made AS ENUM (); END $$; CREATE TABLE ticket (v made);",
		drop + "CREATE FUNCTION f() RETURNS void AS 'CREATE TYPE made AS ENUM ()' LANGUAGE sql; SELECT f(); CREATE TABLE ticket (v made);",
		drop + "ALTER TYPE mood RENAME TO temper; CREATE TABLE ticket (v temper);",
		drop + "BEGIN; SET LOCAL search_path = public, information_schema; CREATE TABLE ticket (v yes_or_no); COMMIT;",
		"CREATE TABLE keeper (LIKE ticket);" + drop + "CREATE TABLE ticket (a, b) AS TABLE keeper;",
		"TRUNCATE ticket; ALTER TABLE ticket ADD note text; INSERT INTO ticket (id, note) VALUES (1, '');",
	} {
		if !fullRun() && choice(script, 2) > 0 {
			continue
		}
		t.Run(script, func(t *testing.T) {
			db.exec(t, setUp)
			mustSucceed(t, flagged(t, db, saveScript(t, script), ""))
		})
	}

	db.exec(t, setUp)
	o := flagged(t, db, saveScript(t, drop+"CREATE TABLE ticket (v hstore);"), "")
	o.Hooks.Before = saveScript(t, "CREATE EXTENSION hstore;")
	mustSucceed(t, o)
}

func TestADumpKeepsATableWhoseSequenceIsMissing(t *testing.T) {
	t.Parallel()
	source, live := sourceOf(t, "CREATE SEQUENCE shared; CREATE TABLE item (id int DEFAULT nextval('shared'))"), sourceOf(t, liveItems)
	for _, o := range []restore.Options{
		flagged(t, live, source.dump(t, "-t", "item", "--quote-all-identifiers"), "-c"),
		flagged(t, live, source.dump(t, "-t", "item", "-Fp", "--clean"), ""),
	} {
		foreseen(t, o).stopped(t, `table "public.item" would be dropped…CREATE SEQUENCE public.shared`)
	}
	live.want(t, "TABLE item", "1|live")
}

func TestAScriptKeepsADatabaseThatItCannotCreateAgain(t *testing.T) {
	t.Parallel()
	s, role := sharedServer(t, installed), plainRole(t)
	lobby, db := database{s, "postgres"}, database{s, uniqueName("workforce")}
	lobby.exec(t, "CREATE DATABASE "+db.name+" OWNER "+role)
	t.Cleanup(func() { db.drop(t) })
	db.exec(t, liveItems)
	dump := readFile(t, db.dump(t, "-Fp", "--create", "--clean"))
	edited := strings.Replace(dump, "DROP DATABASE", "SELECT 1; DROP DATABASE", 1)
	for _, script := range []string{dump, edited, withoutLines(edited, "--")} {
		o := flagged(t, lobby, saveScript(t, script), "")
		o.Statements.Role = role
		foreseen(t, o).stopped(t, "would be dropped…may not create databases")
		foreseen(t, flagged(t, db, saveScript(t, script), "")).stopped(t, "the restore is connected to it")
	}
	recreate := "drop database " + db.name + "; create database " + db.name
	for rest, cause := range map[string]string{
		" owner nosuch;": `role "nosuch"`,
		" template template0 lc_collate 'nosuch';":                                 `locale "nosuch"`,
		" template template0;\n\\c " + db.name + "\ncreate table item (v nosuch);": `type "nosuch"`,
	} {
		foreseen(t, flagged(t, lobby, saveScript(t, recreate+rest), "")).stopped(t, "would be dropped…"+cause)
	}
	db.want(t, "TABLE item", "1|live")
}

func TestACleanDumpOfAServerRestoresFromAnyDatabase(t *testing.T) {
	t.Parallel()
	s := ownServer(t, nil)
	lobby, app := database{s, "postgres"}, database{s, "shop"}
	lobby.exec(t, "CREATE DATABASE early; CREATE DATABASE shop; "+liveItems)
	app.exec(t, liveItems)
	dump := readFile(t, dumpAll(t, s, "--clean", "--if-exists"))
	edited := strings.NewReplacer("'search_path', '', false", "'search_path', 'public', true", "-- Drop databases", "SELECT 1;\n--").Replace(dump)
	for i, c := range []struct {
		database, script string
		noPrecheck       bool
	}{{"shop", dump, false}, {"template1", edited, false}, {"postgres", edited, false}, {"shop", edited, true}} {
		if i > 1 && !fullRun() {
			break
		}
		lobby.exec(t, "DELETE FROM item")
		app.exec(t, "DELETE FROM item")
		o := flagged(t, database{s, c.database}, "", "")
		o.Source, o.Load.NoPrecheck = piped(t, c.script), c.noPrecheck
		if _, err := restore.DryRun(t.Context(), o, true); err != nil {
			t.Errorf("the dry run into %s: %v", c.database, err)
		}
		o.Source = piped(t, c.script)
		mustSucceed(t, o)
		for _, db := range []database{lobby, app} {
			db.want(t, "SELECT v, to_regnamespace('pgrush_ledger') FROM item", "live|")
		}
	}
	app.exec(t, "DROP DATABASE postgres")
	foreseen(t, flagged(t, app, saveScript(t, dump), "")).stopped(t, `"postgres" cannot be connected to…nothing was dropped`)
	app.want(t, "TABLE item", "1|live")
}

func TestAPipeGivesATableWithItsDependents(t *testing.T) {
	t.Parallel()
	source, db := sourceOf(t, dumpedItems+"; CREATE INDEX by_id ON item (id); CREATE TABLE other ()"), sourceOf(t, "")
	o := flagged(t, db, "", "")
	o.Select.Tables = []string{"item"}
	o.Source, o.Select.WithDependents = piped(t, readFile(t, source.dump(t, "-Fp"))), true
	mustSucceed(t, o)
	db.want(t, "SELECT count(*), to_regclass('by_id'), to_regclass('other') FROM item", "4000|by_id|")
}
