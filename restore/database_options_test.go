package restore_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

// startingState restores part of source with pg_restore and runs sql. It returns
// the clause that makes a new database start out the same.
func startingState(t *testing.T, source database, flags, sql string) string {
	t.Helper()
	db := newDatabase(t, source.server)
	if flags != empty {
		trial{archive: source.dump(t), flags: flags}.pgRestoreInto(t, db).clean(t)
	}
	if sql != "" {
		db.exec(t, sql)
	}
	return "TEMPLATE " + db.name
}

// What a target holds at the start, as flags for startingState.
const (
	empty      = "nothing"
	everything = ""
	schemaOnly = "-s"
)

func waysFor(flags string) []way {
	if slices.Contains(strings.Fields(flags), "-1") {
		return []way{oneJob, {jobs: 1, pipe: true}}
	}
	return []way{oneJob, splitUp}
}

func TestDatabaseOptions(t *testing.T) {
	t.Parallel()
	source := sourceDatabase(t, sharedServer(t, installed), storeScript)
	const (
		inTheWay = "CREATE SCHEMA store; CREATE TABLE store.scratch (v text UNIQUE); INSERT INTO store.scratch VALUES ('was here')"
		// One row in the middle of a large table cannot load.
		badRow    = "ALTER TABLE store.basket ADD CHECK (id <> 1500)"
		hasSchema = "CREATE SCHEMA store"
		preData   = "--section=pre-data"
	)
	for _, c := range []struct {
		name, flags, start, sql string
		fails                   bool
	}{
		{flags: "-c", start: empty, fails: true},
		{flags: "-c", start: everything, sql: "DELETE FROM store.basket WHERE id < 9; CREATE TABLE bystander AS SELECT 1"},
		{name: "undroppable", flags: "-c", start: everything, sql: "CREATE TABLE store.holder AS SELECT 1", fails: true},
		{flags: "-c --if-exists", start: empty},
		{flags: "-c --if-exists -1", start: everything},
		{flags: "-c --transaction-size=3", start: everything},
		{flags: "-c --table=scratch", start: everything},
		{flags: "-1", start: empty},
		{name: "bad row", flags: "-1 --section=data", start: preData, sql: badRow, fails: true},
		{flags: "--transaction-size=1", start: empty},
		{flags: "--transaction-size=1000", start: empty},
		{name: "late error", flags: "--transaction-size=2 --section=data", start: preData, sql: badRow, fails: true},
		// With all tables selected, pgrush follows the key where pg_restore breaks it.
		{name: "keys and triggers in force", flags: "-a --table=basket", start: schemaOnly, fails: true},
		{name: "triggers in force", flags: "-a", start: schemaOnly, sql: "ALTER TABLE store.basket DROP CONSTRAINT basket_customer_fkey"},
		{flags: "-a --disable-triggers", start: schemaOnly},
		{flags: "-a --disable-triggers --superuser=postgres", start: schemaOnly},
		{name: "no tables", flags: "-a", start: empty, fails: true},
		{name: "rows already there", flags: "-a --table=scratch --table=customer", start: everything, fails: true},
		{name: "bad row", flags: "--section=data --section=post-data", start: preData, sql: badRow, fails: true},
		{flags: "-s", start: empty},
		{flags: "--no-data --no-comments --no-policies", start: empty},
		{flags: "--section=pre-data; --section=data; --section=post-data", start: empty},
		{flags: "--table=note --table=scratch", start: empty, sql: hasSchema},
		{name: "no types", flags: "--table=basket", start: empty, sql: hasSchema, fails: true},
		{flags: "--index=basket_at", start: preData},
		{flags: "--schema=store", start: empty, sql: hasSchema},
		{flags: "--exclude-schema=store", start: empty},
		{flags: "-O", start: empty},
		{flags: "-x", start: empty},
		{name: "too few rights", flags: "--role=store_owner -O -x", start: empty, sql: hasSchema + " AUTHORIZATION store_owner", fails: true},
		{flags: "--role=store_owner --schema=store", start: empty, sql: hasSchema + " AUTHORIZATION store_owner"},
		{flags: "--role=store_owner --enable-row-security -a --table=scratch", start: schemaOnly},
		{flags: "--role=nobody_at_all", start: empty, fails: true},
		{flags: "--use-set-session-authorization --schema=store", start: empty, sql: hasSchema + " AUTHORIZATION store_owner"},
		{flags: "--use-set-session-authorization", start: empty, fails: true},
		{name: "table in the way", start: empty, sql: inTheWay, fails: true},
		{flags: "--no-data-for-failed-tables", start: empty, sql: inTheWay, fails: true},
		{flags: "-e", start: empty},
		{name: "early error", flags: "-e", start: empty, sql: inTheWay, fails: true},
		// Without the option, pg_restore doubles rows and pgrush refuses.
		{name: "twice", flags: "; --no-data-for-failed-tables", start: empty, fails: true},
	} {
		sampled(t, 2, strings.TrimSpace(c.flags+" "+c.name), func(t *testing.T) {
			tr := trial{server: source.server, archive: source.dump(t), flags: c.flags, create: startingState(t, source, c.start, c.sql)}
			want := tr.judge(t)
			if failed := want.exits[len(want.exits)-1] != (exit{}); failed != c.fails {
				t.Fatalf("the trial is not what it means to be; pg_restore ended with %+v:\n%s", want.exits, want.log)
			}
			ways := waysFor(c.flags)
			if c.name == "late error" {
				// With several jobs, later entries may be done before the error stops the run.
				ways = []way{oneJob}
			}
			tr.expect(t, want, ways...)
		})
	}
}

func TestDatabaseOptionsOnCases(t *testing.T) {
	t.Parallel()
	forEachCase(t, func(t *testing.T, source database) {
		for _, c := range []struct {
			flags, start string
			way          way
		}{
			{"-c --if-exists", everything, splitUp},
			{"-1", empty, oneJob},
			{"--transaction-size=5", empty, splitUp},
			{"-a --disable-triggers", schemaOnly, splitUp},
			{"--section=pre-data; --section=data; --section=post-data", empty, splitUp},
			{"--no-data-for-failed-tables", everything, splitUp},
		} {
			tr := trial{server: source.server, archive: source.dump(t), flags: c.flags}
			sampled(t, 8, c.flags, func(t *testing.T) {
				if c.flags == "--no-data-for-failed-tables" && source.exec(t, "SELECT count(*) FROM pg_event_trigger") != "0" {
					needsVersion(t, 16) // An older pg_restore sets a view's owner with ALTER TABLE, which the triggers log.
				}
				if c.start != empty {
					tr.create = startingState(t, source, c.start, "")
				}
				want := tr.judge(t)
				if strings.Contains(c.flags, "--if-exists") {
					want = want.forgiving("cannot drop inherited constraint").forgiving("ERROR:  cannot drop index")
				}
				tr.expect(t, want, c.way)
			})
		}
	})
}

// Both programs create the database that the archive names, so they take turns.
func TestDatabaseCreate(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	store := sourceDatabase(t, s, storeScript)
	for _, c := range []struct {
		flags  string
		exists bool
	}{
		{"-C", false},
		{"-C", true},
		{"-c -C", true},
		{"-c -C", false},
		{"-c -C --if-exists --transaction-size=4", false},
	} {
		parallel(t, fmt.Sprintf("%s exists=%v", c.flags, c.exists), func(t *testing.T) {
			db, lobby := newDatabase(t, s, "TEMPLATE", store.name), newDatabase(t, s)
			db.exec(t, strings.ReplaceAll(`
				ALTER DATABASE @ OWNER TO store_owner;
				ALTER DATABASE @ SET work_mem = '5MB';
				ALTER DATABASE @ CONNECTION LIMIT 50;
				ALTER ROLE store_clerk IN DATABASE @ SET search_path = store;
				COMMENT ON DATABASE @ IS 'the store';
				REVOKE TEMPORARY ON DATABASE @ FROM PUBLIC`, "@", db.name))
			tr := trial{archive: db.dump(t), flags: c.flags}
			after := func(run func() outcome) outcome {
				db.drop(t)
				if c.exists {
					lobby.exec(t, "CREATE DATABASE "+db.name)
					db.exec(t, "CREATE TABLE bystander AS SELECT 1")
				}
				o := run()
				o.snapshot = db.snapshot(t) + lobby.snapshot(t)
				return o
			}
			want := after(func() outcome { return tr.pgRestoreInto(t, lobby) })
			for _, w := range oneOrAll(t, []way{oneJob, fromPipe}) {
				t.Run(w.String(), func(t *testing.T) {
					want.mustEqual(t, after(func() outcome { return tr.pgrushInto(t, lobby, w) }))
				})
			}
		})
	}
}

func TestDatabaseReorderedList(t *testing.T) {
	t.Parallel()
	source := sourceDatabase(t, sharedServer(t, installed), storeScript)
	for _, format := range []string{"-Fc", toPipe, "-Ft"} {
		parallel(t, format, func(t *testing.T) {
			path := source.dump(t, format)
			listing, err := source.server.Command("pg_restore", "-l", path).Output()
			restoretest.Require(t, err)
			lines := slices.DeleteFunc(strings.Split(string(listing), "\n"), func(line string) bool {
				return strings.Contains(line, "TABLE DATA store scratch")
			})
			isData := func(line string) bool { return strings.Contains(line, "TABLE DATA") }
			data := lines[slices.IndexFunc(lines, isData):]
			slices.Reverse(data[:slices.IndexFunc(data, func(line string) bool { return !isData(line) })])
			list := filepath.Join(t.TempDir(), "list")
			restoretest.Require(t, os.WriteFile(list, []byte(strings.Join(lines, "\n")), 0o600))

			// pg_restore needs offsets to go backwards.
			tr := trial{server: source.server, archive: source.dump(t), flags: "--use-list=" + list}
			want := tr.judge(t).clean(t)
			tr.archive = path
			tr.expect(t, want, oneJob, splitUp, fromPipe)
		})
	}
}

func TestDatabaseStatistics(t *testing.T) {
	t.Parallel()
	source := sourceDatabase(t, sharedServer(t, installed), storeScript)
	const probe = `
		SELECT * FROM pg_stats WHERE schemaname = 'store' ORDER BY tablename, attname, inherited;
		SELECT relname, reltuples FROM pg_class WHERE relnamespace = 'store'::regnamespace ORDER BY 1`
	for _, c := range []struct {
		flags, start string
		restored     bool
	}{
		{"", empty, true},
		{"--no-statistics", empty, false},
		{"--no-data", empty, true},
		{"--statistics-only", schemaOnly, true},
	} {
		parallel(t, cmp.Or(c.flags, "defaults"), func(t *testing.T) {
			tr := trial{
				server: source.server, archive: source.dump(t, "--statistics"), flags: c.flags,
				create: startingState(t, source, c.start, ""), probe: probe,
			}
			want := tr.judge(t).clean(t)
			if strings.Contains(want.snapshot, "store|basket|weight|") != c.restored {
				t.Fatalf("pg_restore's statistics are not as expected:\n%s", want.snapshot)
			}
			tr.expect(t, want, oneJob, splitUp, way{jobs: 4, seed: 1})
		})
	}
}
