package restore_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Every table here counts as large when split at 16 KiB.
const (
	hubTable = `CREATE TABLE hub (id int PRIMARY KEY, code int UNIQUE, v text); CREATE INDEX hub_v ON hub (v);
		INSERT INTO hub SELECT g, -g, repeat(md5(g::text), 2) FROM generate_series(1, 1000) g;`
	starOfKeys = hubTable + `SELECT format('CREATE TABLE ray%1$s AS TABLE hub; CREATE INDEX ON ray%1$s (v);
		ALTER TABLE ray%1$s ADD CONSTRAINT to_hub FOREIGN KEY (id) REFERENCES hub;', g) FROM generate_series(1, 4) g \gexec
		`
	partitionsWithoutKey = `CREATE TABLE parted (LIKE hub) PARTITION BY RANGE (id);
		CREATE TABLE part1 PARTITION OF parted FOR VALUES FROM (1) TO (251);
		CREATE TABLE part2 (v text, code int, id int NOT NULL); ALTER TABLE parted ATTACH PARTITION part2 FOR VALUES FROM (251) TO (501);
		CREATE TABLE upper_half PARTITION OF parted DEFAULT PARTITION BY HASH (id);
		CREATE TABLE part3 PARTITION OF upper_half FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE part4 PARTITION OF upper_half FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO parted TABLE hub; ALTER TABLE parted ADD PRIMARY KEY (id); CREATE INDEX ON parted (v);`
	partedKey       = `ALTER TABLE parted ADD CONSTRAINT to_hub FOREIGN KEY (id) REFERENCES hub;`
	keyOnPartitions = hubTable + partitionsWithoutKey + partedKey
)

// keyCatalog is what pg_dump does not show of foreign keys.
const keyCatalog = `SELECT conrelid::regclass::text, conname, confrelid::regclass, convalidated, connoinherit, conislocal, coninhcount,
	(SELECT conrelid::regclass || ' ' || conname FROM pg_constraint WHERE oid = c.conparentid), obj_description(oid),
	ARRAY(SELECT concat_ws(' ', tgrelid::regclass, tgfoid::regproc, tgdeferrable, tgenabled) FROM pg_trigger WHERE tgconstraint = c.oid ORDER BY 1)
FROM pg_constraint c WHERE contype = 'f' ORDER BY 1, 2`

// keyCase is a database, and one of its foreign keys.
type keyCase struct {
	sql, key string
	since    int // the first version that takes the SQL
	// apartSince is the first version on which the key is validated apart from being added; 0 is none.
	apartSince int
}

var keyCases = map[string]keyCase{
	"a star": {sql: starOfKeys, key: "ray1 to_hub", apartSince: 9},
	"clauses, cycles and comments": {key: "t t_id_code_fkey", apartSince: 9, sql: hubTable + `CREATE TABLE t AS TABLE hub;
		ALTER TABLE t ADD PRIMARY KEY (id); CREATE UNIQUE INDEX ON hub (code, id); CREATE UNIQUE INDEX ON hub (id, code);
		ALTER TABLE t ADD FOREIGN KEY (id, code) REFERENCES hub (id, code) MATCH FULL ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
			ADD FOREIGN KEY (id) REFERENCES t, ADD FOREIGN KEY (code) REFERENCES hub (code);
		ALTER TABLE hub ADD FOREIGN KEY (id) REFERENCES t; COMMENT ON CONSTRAINT t_id_code_fkey ON t IS 'why'`},
	"hostile names": {key: `t"; :x k'; -- \q :y`, apartSince: 9, sql: hubTable + `CREATE SCHEMA U&"s\000A\005C! echo é"; SET search_path = U&"s\000A\005C! echo é";
		CREATE TABLE "t""; :x" AS TABLE public.hub; ALTER TABLE "t""; :x" ADD CONSTRAINT "k'; -- \q :y" FOREIGN KEY (id) REFERENCES public.hub`},
	"inheritance": {key: "t k", apartSince: 9, sql: hubTable + `CREATE TABLE t AS TABLE hub; CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES (0);
		CREATE TABLE hub_heir () INHERITS (hub); ALTER TABLE t ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES hub`},
	"not valid in the archive": {key: "t k", sql: hubTable + `CREATE TABLE t AS TABLE hub; INSERT INTO t VALUES (0);
		ALTER TABLE t ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES hub NOT VALID`},
	"not enforced": {key: "t k", since: 18, sql: hubTable + `CREATE TABLE t AS TABLE hub; INSERT INTO t VALUES (0);
		ALTER TABLE t ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES hub NOT ENFORCED`},
	"temporal": {key: "t k", since: 18, apartSince: 18, sql: `CREATE TABLE u (id int4range, during int4range, PRIMARY KEY (id, during WITHOUT OVERLAPS));
		INSERT INTO u SELECT int4range(g, g + 1), '[1,9)' FROM generate_series(1, 1500) g; CREATE TABLE t AS TABLE u;
		ALTER TABLE t ADD CONSTRAINT k FOREIGN KEY (id, PERIOD during) REFERENCES u`},
	"partitions on two levels": {key: "parted to_hub", apartSince: 18, sql: keyOnPartitions + `COMMENT ON CONSTRAINT to_hub ON parted IS 'why';
		ALTER TABLE parted ADD FOREIGN KEY (code) REFERENCES hub (code)`},
	"a middle level":               {key: "upper_half k", apartSince: 18, sql: hubTable + partitionsWithoutKey + `ALTER TABLE upper_half ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES hub`},
	"a partition's own key":        {key: "part1 own", apartSince: 9, sql: keyOnPartitions + `ALTER TABLE part1 ADD CONSTRAINT own FOREIGN KEY (id) REFERENCES hub`},
	"a name that a partition uses": {key: "parted to_hub", sql: hubTable + partitionsWithoutKey + `ALTER TABLE part1 ADD CONSTRAINT to_hub CHECK (true);` + partedKey},
	"a name that a partition will use": {key: "parted to_hub", sql: hubTable + partitionsWithoutKey +
		`ALTER TABLE part3 ADD CONSTRAINT to_hub CHECK (false) NOT VALID;` + partedKey},
	"a partitioned referenced table": {key: "hub k", sql: keyOnPartitions + `ALTER TABLE hub ADD CONSTRAINT k_1 FOREIGN KEY (id) REFERENCES hub,
		ADD CONSTRAINT k FOREIGN KEY (id) REFERENCES parted; ALTER TABLE parted ADD FOREIGN KEY (id) REFERENCES parted`},
}

func forEachKeyCase(t *testing.T, test func(*testing.T, keyCase, trial)) {
	for name, c := range keyCases {
		sampled(t, 2, name, func(t *testing.T) {
			needsVersion(t, c.since)
			source := sourceOf(t, c.sql)
			test(t, c, trial{server: source.server, archive: source.dump(t), probe: keyCatalog})
		})
	}
}

// mustHold fails unless a database is what pg_restore made.
func (tr trial) mustHold(t *testing.T, db database, want outcome) {
	t.Helper()
	want.mustEqual(t, outcome{exits: want.exits, snapshot: tr.observe(t, db)})
}

func TestForeignKeysEndAsPgRestoreLeavesThem(t *testing.T) {
	t.Parallel()
	forEachKeyCase(t, func(t *testing.T, c keyCase, tr trial) {
		want, db := tr.judge(t), newDatabase(t, tr.server)
		report := mustRun(t, optionsInto(db, tr.archive, splitUp))
		want.mustEqual(t, outcome{exits: []exit{{Errors: report.ErrorCount()}}, snapshot: tr.observe(t, db)})
		apart := slices.ContainsFunc(report.Entries, func(e restore.EntryReport) bool { return e.Name == c.key && e.Method == "add-validate" })
		if apart != (c.apartSince > 0 && majorVersion(t, tr.server) >= c.apartSince) {
			t.Errorf("%s was validated apart: %v", c.key, apart)
		}
		tr.expect(t, want, way{jobs: 4, split: true, pipe: true, seed: 1})
	})
}

// A script from a pipe comes in parts, and its keys are planned after its tables were filled.
func TestTablesFilledByAnEarlierPartCountAsLarge(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, starOfKeys+"UPDATE ray1 SET v = repeat(v, 20); UPDATE ray4 SET v = repeat(v, 20)")
	report := mustRun(t, plainOptions(t, newDatabase(t, source.server), source.dump(t, "-Fp"), "", fromPipe))
	if !slices.ContainsFunc(report.Entries, func(e restore.EntryReport) bool { return e.Name == "ray1 to_hub" && e.Method == "add-validate" }) {
		t.Errorf("the key of ray1 was not validated apart: %+v", report.Entries)
	}
}

func TestAForeignKeyThatFailsLeavesWhatPgRestoreLeaves(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, starOfKeys+partitionsWithoutKey+partedKey)
	for name, sql := range map[string]string{
		"a row has no match":         "INSERT INTO ray2 VALUES (0); INSERT INTO parted VALUES (5000)",
		"the name is taken":          "ALTER TABLE ray2 ADD CONSTRAINT to_hub CHECK (false) NOT VALID; ALTER TABLE parted ADD CONSTRAINT to_hub CHECK (false) NOT VALID",
		"a partition's key is there": "CREATE UNIQUE INDEX ON hub (id); ALTER TABLE part1 ADD CONSTRAINT own FOREIGN KEY (id) REFERENCES hub (id); INSERT INTO parted VALUES (5000)",
	} {
		parallel(t, name, func(t *testing.T) {
			tr := trial{server: source.server, archive: source.dump(t), flags: "--section=post-data", probe: keyCatalog,
				create: startingState(t, source, "--section=pre-data --section=data", sql)}
			want := tr.judge(t)
			for _, resume := range []bool{false, true} {
				db := newDatabase(t, tr.server, tr.create)
				o := optionsInto(db, tr.archive, splitUp)
				o.Select, o.Load.Resume = optionsFor(t, tr.flags).Select, resume
				report := mustRun(t, o)
				want.mustEqual(t, outcome{exits: []exit{{Errors: report.ErrorCount()}}, snapshot: tr.observe(t, db)})
				if len(report.Errors) == 0 {
					t.Error("nothing failed")
				}
				for _, f := range report.Errors {
					if !strings.Contains(want.log, f.Message) || !strings.Contains(want.log, f.Detail) || !strings.Contains(want.log, strings.TrimSpace(f.Command)) {
						t.Errorf("pg_restore does not say %+v:\n%s", f, want.log)
					}
				}
			}
		})
	}
}

// holdValidations returns a target that gets the hub from another session, and the options that
// restore the rest of source into it. Until release, every validation waits to
// plan its query, because one of the hub's indexes is locked.
func holdValidations(t *testing.T, source database) (db database, o restore.Options, release func()) {
	t.Helper()
	db = newDatabase(t, source.server)
	holder, err := pgconn.Connect(t.Context(), db.url())
	restoretest.Require(t, err)
	release = func() { _ = holder.Close(context.Background()) }
	t.Cleanup(release)
	// With a table there from the start, the run would keep no ledger, and add each key whole.
	return db, onMessage(optionsInto(db, source.dump(t, "--exclude-table=hub"), splitUp), "creating TABLE", sync.OnceFunc(func() {
		if _, err := holder.Exec(t.Context(), "BEGIN;"+hubTable+"; COMMIT; BEGIN; ALTER INDEX hub_v SET TABLESPACE pg_default").ReadAll(); err != nil {
			t.Error(err)
		}
	})), release
}

// untilValidating starts a restore, and returns when so many validations are held at once.
// end waits for the restore, which it interrupts first if asked to.
func untilValidating(t *testing.T, db database, o restore.Options, count int) (end func(interrupt bool) restore.Status) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	status := make(chan restore.Status, 1)
	go func() {
		report, _ := restore.Run(ctx, o)
		status <- report.Status
	}()
	const held = `SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE datname = current_database() AND relation = to_regclass('hub_v') AND NOT granted AND query LIKE '%VALIDATE CONSTRAINT%'`
	await(t, func() bool { return len(status) > 0 || db.exec(t, held) == fmt.Sprint(count) })
	db.want(t, held, fmt.Sprint(count))
	return func(interrupt bool) restore.Status {
		defer cancel()
		if interrupt {
			cancel()
		}
		return <-status
	}
}

func forStarAndPartitions(t *testing.T, test func(*testing.T, database)) {
	parallel(t, "a star", func(t *testing.T) { test(t, sourceOf(t, starOfKeys)) })
	parallel(t, "one partitioned table", func(t *testing.T) {
		needsVersion(t, 18)
		test(t, sourceOf(t, keyOnPartitions))
	})
}

func (db database) mustEqualSource(t *testing.T, source database) {
	t.Helper()
	tr := trial{probe: keyCatalog}
	tr.mustHold(t, db, outcome{snapshot: tr.observe(t, source)})
}

func TestFourValidationsRunAtOnce(t *testing.T) {
	t.Parallel()
	forStarAndPartitions(t, func(t *testing.T, source database) {
		db, o, release := holdValidations(t, source)
		end := untilValidating(t, db, o, 4)
		release()
		if status := end(false); status != restore.StatusOK {
			t.Fatalf("the status is %q", status)
		}
		db.mustEqualSource(t, source)
	})
}

func TestAnInterruptionLeavesNoKeyThatIsNotValid(t *testing.T) {
	t.Parallel()
	forStarAndPartitions(t, func(t *testing.T, source database) {
		db, o, _ := holdValidations(t, source)
		hold := o.OnEvent
		warnings := warningsOf(&o)
		note := o.OnEvent
		o.OnEvent = func(e restore.Event) { hold(e); note(e) }
		if status := untilValidating(t, db, o, 4)(true); status != restore.StatusInterrupted {
			t.Fatalf("the status is %q", status)
		}
		// On a loaded machine the undo can run out of time, and must then say so.
		if !strings.Contains(strings.Join(*warnings, "\n"), "may exist as NOT VALID") {
			db.want(t, "SELECT count(*) FROM pg_constraint WHERE contype = 'f'", "0")
		}
	})
}

func TestResumeFinishesKeysThatAreNotYetValid(t *testing.T) {
	t.Parallel()
	forStarAndPartitions(t, func(t *testing.T, source database) {
		for _, jobs := range []int{1, 3} {
			db, o, release := holdValidations(t, source)
			o.Load.Resume = true
			untilValidating(t, db, o, 4)(true)
			release()
			const keys = "SELECT oid FROM pg_constraint WHERE contype = 'f' ORDER BY 1"
			before := db.exec(t, keys)
			o.Load.Jobs = jobs
			mustSucceed(t, o)
			db.mustEqualSource(t, source)
			if jobs > 1 {
				db.want(t, keys, before)
			}
		}
	})
}

func TestResumeAfterACrashRemovesAKeyThatIsNotYetValid(t *testing.T) {
	t.Parallel()
	// The key would refuse the rows of "early", which are loaded again before those that they refer to.
	source := sourceOf(t, hubTable+`CREATE UNLOGGED TABLE late AS TABLE hub; ALTER TABLE late ADD PRIMARY KEY (id);
		CREATE UNLOGGED TABLE early AS TABLE hub; ALTER TABLE early ADD FOREIGN KEY (id) REFERENCES late`)
	s := ownServer(t, nil)
	db := newDatabase(t, s)
	o := resumable(db.url(), source.dump(t), "")
	stopAt(t, o, "validating FK CONSTRAINT")
	db.exec(t, "CHECKPOINT")
	crash(t, s)
	db.want(t, "SELECT count(*), (SELECT count(*) FROM early) FROM pg_constraint WHERE contype = 'f'", "1|0")
	mustSucceed(t, o)
	db.mustEqualSource(t, source)
}

func TestEventTriggersSeeAForeignKeyAsOneStatement(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, starOfKeys)
	tr := trial{server: source.server, archive: source.dump(t), flags: "--section=post-data",
		create: startingState(t, source, "--section=pre-data --section=data", `CREATE TABLE seen (query text);
		CREATE FUNCTION see() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.seen VALUES (tg_tag); END';
		CREATE EVENT TRIGGER see ON ddl_command_start EXECUTE FUNCTION see()`)}
	tr.expect(t, tr.judge(t).clean(t), splitUp)
}

func TestPlainSQLValidatesKeysApartToo(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, starOfKeys)
	for _, piped := range []bool{false, true} {
		db := newDatabase(t, source.server)
		o := optionsInto(db, source.dump(t, "-Fp"), splitUp)
		if piped {
			o.Source = restore.Source{Reader: pipeFrom(t, o.Source.Path)}
		}
		wantMethod(t, mustSucceed(t, o), "FK CONSTRAINT", "ray1 to_hub", "add-validate")
		db.mustEqualSource(t, source)
	}
}
