package restore_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

func TestCleanStopsBeforeATableThatCannotComeBack(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE EXTENSION citext; CREATE DOMAIN handle AS citext; CREATE TABLE item (id int, v handle); CREATE TABLE other AS SELECT 1")
	archive := edited(t, source.dump(t, "-Z0"), "citext", "nosuch")
	const missing = `extension "nosuch" is missing on the server`
	db := sourceOf(t, "CREATE TABLE item AS SELECT 1 AS id; CREATE TABLE other AS SELECT 2")
	before := db.snapshot(t)
	o := flagged(t, db, archive, "-c --if-exists")
	foreseen(t, o).warned(t, missing).stopped(t, `table "public.item" would be dropped…`+missing+"…nothing was dropped…--no-precheck")
	foreseen(t, flagged(t, database{db.server, "postgres"}, archive, "-C -c")).stopped(t, `table "public.item" would be dropped`)
	if db.snapshot(t) != before {
		t.Error("the target changed")
	}

	o.Load.NoPrecheck = true
	if r := foreseen(t, o).warned(t, missing, `table "public.item" would be dropped`).ended(t, true); strings.Contains(r.warnings[1], "--no-precheck") {
		t.Errorf("it names an option that is given: %s", r.warnings[1])
	}
	db.want(t, "SELECT to_regclass('item') IS NULL", "t")
	// With no such table to lose, there is no reason to stop.
	foreseen(t, flagged(t, db, archive, "-c --if-exists")).warned(t, missing).ended(t, true)
}

func TestCleanStopsBeforeADatabaseWhoseLocaleIsMissing(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed), "TEMPLATE template0 LOCALE 'C'")
	db.exec(t, "CREATE TABLE item AS SELECT 1 AS id")
	archive, lobby := edited(t, db.dump(t), "LOCALE = 'C'", "LOCALE = 'X'"), database{db.server, "postgres"}
	const missing = `locale "X" is missing on the server => create the database yourself and leave out -C`
	foreseen(t, flagged(t, lobby, archive, "-C -c --if-exists")).warned(t, missing).stopped(t, `database "`+db.name+`" would be dropped`)
	db.want(t, "TABLE item", "1")
	db.drop(t)
	foreseen(t, flagged(t, lobby, archive, "-C")).warned(t, missing)
}

func TestCreateAndCleanStopIfTheDatabaseStays(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(t *testing.T, db, lobby database, archive string){
		"connected to it": func(t *testing.T, db, _ database, archive string) {
			foreseen(t, flagged(t, db, archive, "-C -c --if-exists")).stopped(t, "the restore is connected to it…-d postgres")
		},
		"a template": func(t *testing.T, db, lobby database, archive string) {
			lobby.exec(t, "ALTER DATABASE "+db.name+" IS_TEMPLATE true")
			defer lobby.exec(t, "ALTER DATABASE "+db.name+" IS_TEMPLATE false")
			foreseen(t, flagged(t, lobby, archive, "-C -c")).stopped(t, "IS_TEMPLATE false")
		},
		"in use": func(t *testing.T, db, lobby database, archive string) {
			pid := holdOpen(t, db, "SET application_name = shop").PID()
			var r checkedRun
			r.report, r.err = restore.Run(t.Context(), flagged(t, lobby, archive, "-C -c"))
			r.stopped(t, fmt.Sprintf("process %d of postgres (shop)…pg_terminate_backend", pid))
		},
		"made a template after the checks": func(t *testing.T, db, lobby database, archive string) {
			defer lobby.exec(t, "ALTER DATABASE "+db.name+" IS_TEMPLATE false")
			o := onMessage(flagged(t, lobby, archive, "-C -c"), "dropping DATABASE", func() { _, _ = db.server.Exec(lobby.name, "ALTER DATABASE "+db.name+" IS_TEMPLATE true") })
			if _, err := restore.Run(t.Context(), o); !errors.Is(err, restore.ErrRefused) || !holds(err.Error(), "could not be dropped…template") {
				t.Errorf("got %v", err)
			}
		},
	} {
		parallel(t, name, func(t *testing.T) {
			db := sourceOf(t, "CREATE TABLE log AS SELECT 'once' AS line")
			test(t, db, database{db.server, "postgres"}, db.dump(t))
			db.want(t, "TABLE log", "once")
		})
	}
}

func TestATableWhoseDropFailedGetsNoRows(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE item (id int PRIMARY KEY, v text); INSERT INTO item VALUES (1, 'dumped'); CREATE TABLE other AS SELECT 'dumped' AS v")
	const cannot = `table "public.item" cannot be dropped, because it is needed by `
	for _, c := range []struct {
		name, outside, want, dump string
		resume                    bool
	}{
		{"view", "CREATE VIEW later AS TABLE item", "view public.later…run DROP VIEW public.later,", "-Fc", false},
		{"resumable", "CREATE VIEW later AS TABLE item", "view public.later…run DROP VIEW public.later,", "-Fc", true},
		{"key", `CREATE TABLE later (id int CONSTRAINT "its key" REFERENCES item)`, `run ALTER TABLE public.later DROP CONSTRAINT "its key",`, "--inserts", false},
		{"row type", "CREATE FUNCTION f(item[]) RETURNS int LANGUAGE sql AS 'SELECT 1'", "run DROP FUNCTION public.f(public.item[]),", "-Fc", false},
	} {
		parallel(t, c.name, func(t *testing.T) {
			archive := source.dump(t, c.dump)
			db := newDatabase(t, source.server)
			mustSucceed(t, flagged(t, db, archive, ""))
			db.exec(t, c.outside+"; UPDATE item SET v = 'stale'; UPDATE other SET v = 'stale'")
			o := flagged(t, db, archive, "-c --if-exists")
			o.Load.Resume = c.resume
			r := foreseen(t, o).warned(t, cannot+"…"+c.want).ended(t, true)
			db.want(t, "SELECT v FROM item UNION ALL TABLE other", "stale\ndumped")
			if !slices.ContainsFunc(r.report.Errors, func(f restore.Failure) bool { return f.DataLost && f.Entry.Name == "item" }) {
				t.Errorf("errors: %+v", r.report.Errors)
			}
			_, sql, _ := strings.Cut(r.warnings[0], " run ")
			sql, _, _ = strings.Cut(sql, ", and create")
			db.exec(t, sql)
			foreseen(t, o).warned(t).ended(t, false)
			db.want(t, "SELECT v FROM item", "dumped")
		})
	}
}

func TestResumeWithCleanAddsToNoTableThatIsNotDropped(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, "CREATE TABLE log AS SELECT 'once' AS line")
	o := flagged(t, db, db.dump(t), "-c --section=data")
	o.Load.Resume = true
	wantRefusal(t, o, "pass --on-conflict-do-nothing")
	db.want(t, "TABLE log", "once")
}

func TestCleanNamesWhatWillNotComeBack(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE orders (id serial PRIMARY KEY, n int CHECK (n > 0) DEFAULT 1); INSERT INTO orders DEFAULT VALUES;
		CREATE TABLE parted (n int) PARTITION BY LIST (n); CREATE TABLE one PARTITION OF parted FOR VALUES IN (1)`)
	archive := source.dump(t)
	for _, c := range []struct {
		flags, sql string
		want       []string
	}{
		{"-c --table=orders", "CREATE INDEX newer ON orders (n)", []string{`table "public.orders" will be dropped, and these will not come back: the default of column id, ` +
			"constraint orders_pkey on public.orders, index public.newer and sequence public.orders_id_seq => …--data-only"}},
		{"-c --table=parted", "", []string{`table "public.parted"…: partition public.one with its rows =>`}},
		{"-c -s", "", []string{`table "public.orders"…: its rows =>`}},
		{"-c", "CREATE INDEX newer ON orders (n); CREATE TABLE two PARTITION OF parted FOR VALUES IN (2)", []string{`table "public.parted"…: partition public.two with its rows =>`}},
	} {
		parallel(t, c.flags, func(t *testing.T) {
			db := newDatabase(t, source.server, "TEMPLATE", source.name)
			db.exec(t, c.sql)
			foreseen(t, flagged(t, db, archive, c.flags)).warned(t, c.want...).ended(t, false)
		})
	}
}

func TestCleanDropsKeysThatAreAttachedToAPlainIndex(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, `CREATE TABLE p (a int) PARTITION BY LIST (a); CREATE TABLE c PARTITION OF p FOR VALUES IN (1); ALTER TABLE c ADD PRIMARY KEY (a);
		CREATE SCHEMA s; CREATE TABLE s.mid PARTITION OF p DEFAULT PARTITION BY LIST (a); CREATE TABLE s.leaf PARTITION OF s.mid DEFAULT;
		ALTER TABLE s.leaf ADD UNIQUE (a); CREATE UNIQUE INDEX ON p (a); CREATE INDEX ON p (a DESC); INSERT INTO p VALUES (1), (2)`)
	want := db.snapshot(t)
	foreseen(t, flagged(t, db, db.dump(t), "-c --if-exists")).warned(t).ended(t, false)
	if db.snapshot(t) != want {
		t.Error("the database changed")
	}
}

func TestAPlainDumpAddsNoRowsToATableThatItFailedToDrop(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, "CREATE TABLE item AS SELECT 'dumped' AS v; CREATE TABLE other AS TABLE item")
	script := db.dump(t, "-Fp", "--clean")
	db.exec(t, "CREATE VIEW later AS TABLE item; UPDATE item SET v = 'stale'; UPDATE other SET v = 'stale'")
	foreseen(t, flagged(t, db, script, "")).warned(t, `table "public.item" cannot be dropped…view public.later`).ended(t, true)
	db.want(t, "TABLE item UNION ALL TABLE other", "stale\ndumped")
}
