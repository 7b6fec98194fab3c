package restore_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/archive"
)

const (
	hasLedger      = "SELECT to_regnamespace('pgrush_ledger') IS NOT NULL"
	startsLedger   = "keeping a ledger"
	twoSmallAndKey = `CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1), (2);
		CREATE TABLE b (id int REFERENCES a); INSERT INTO b VALUES (1), (1), (2);`
	countsOfBoth = "SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b), (SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated)"
)

func resumed(o restore.Options) restore.Options {
	o.Load.Resume = true
	return o
}

// refusedByBoth checks that a dry run refuses what the run does.
func refusedByBoth(t *testing.T, o restore.Options, words string) {
	t.Helper()
	if _, err := restore.DryRun(t.Context(), o, true); !errors.Is(err, restore.ErrRefused) || !strings.Contains(err.Error(), words) {
		t.Errorf("the dry run gave %v, want a refusal about %q", err, words)
	}
	wantRefusal(t, o, words)
}

// keepsLedger runs a restore, and reports whether it started a ledger.
func keepsLedger(t *testing.T, o restore.Options) (kept bool, report *restore.Report) {
	t.Helper()
	report = mustRun(t, onMessage(o, startsLedger, func() { kept = true }))
	return kept, report
}

func TestARunThatWasCutShortIsToldAndContinued(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey)
	for name, flags := range map[string][]string{"archive": nil, "plain": {"-Fp"}, "INSERTs": {"-Fp", "--inserts"}} {
		parallel(t, name, func(t *testing.T) {
			db := newDatabase(t, source.server)
			o := optionsInto(db, source.dump(t, flags...), oneJob)
			stopAt(t, o, "creating CONSTRAINT")
			db.want(t, hasLedger, "t")
			refusedByBoth(t, o, "--resume")
			mustSucceed(t, resumed(o))
			db.want(t, countsOfBoth, "2|3|1")
			db.want(t, hasLedger, "f")
		})
	}
}

func TestCleanStartsOverAfterARunThatWasCutShort(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey)
	for _, flags := range [][]string{nil, {"-Fp", "--clean", "--if-exists"}} {
		db := newDatabase(t, source.server)
		o := optionsInto(db, source.dump(t, flags...), oneJob)
		stopAt(t, o, "creating CONSTRAINT")
		o.Statements.Clean, o.Statements.IfExists = true, true
		if kept, report := keepsLedger(t, o); !kept || len(report.Errors) > 0 {
			t.Errorf("%q: a ledger of its own: %v; errors: %+v", flags, kept, report.Errors)
		}
		db.want(t, countsOfBoth, "2|3|1")
		db.want(t, hasLedger, "f")
	}
}

func TestCleanSaysThatItRemovesTheLedgerOfAnotherDump(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey)
	db := newDatabase(t, source.server)
	stopAt(t, optionsInto(db, source.dump(t), oneJob), "creating CONSTRAINT")
	o := optionsInto(db, source.dump(t, "-Fp", "--clean", "--if-exists"), splitUp)
	warnings := warningsOf(&o)
	mustSucceed(t, o)
	if len(*warnings) != 1 || !strings.Contains((*warnings)[0], "of another dump") {
		t.Errorf("got %q", *warnings)
	}
}

func TestCleanOfAnotherTableKeepsTheSignOfAHalfLoadedOne(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"CREATE TABLE other ()")
	db := newDatabase(t, source.server)
	o := resumable(db.url(), source.dump(t, "-Z0"), "")
	split := pauseASplit(t, db, o)
	split.cancel()
	_, _ = split.wait()
	o.Load.Resume, o.Statements.Clean, o.Select.Tables = false, true, []string{"other"}
	refusedByBoth(t, o, `"public.big" half done`)
}

func TestACreatedDatabaseHoldsTheOnlyLedger(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"-Fp", "-C"}} {
		db := sourceOf(t, twoSmallAndKey)
		lobby := newDatabase(t, db.server)
		lobby.exec(t, "ALTER DATABASE "+db.name+" SET work_mem = '5MB'")
		o := optionsInto(lobby, db.dump(t, flags...), oneJob)
		o.Statements.Create = true
		db.drop(t)
		stopAt(t, o, "creating CONSTRAINT")
		lobby.want(t, hasLedger, "f")
		refusedByBoth(t, o, `database "`+db.name+`" holds the ledger`)
		mustSucceed(t, resumed(o))
		db.want(t, countsOfBoth, "2|3|1")
		db.want(t, hasLedger, "f")
		lobby.want(t, hasLedger, "f")
	}
}

func TestASwapThatWasCutShortIsContinued(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey)
	db := newDatabase(t, source.server)
	t.Cleanup(func() { database{db.server, db.name + "_previous"}.drop(t) })
	o := optionsInto(db, source.dump(t), oneJob)
	o.Load.Swap = true
	stopAt(t, o, "creating CONSTRAINT")
	wantMethod(t, mustSucceed(t, resumed(o)), "TABLE", "b", "resumed")
	db.want(t, countsOfBoth, "2|3|1")
	db.want(t, hasLedger, "f")
}

func TestTheAdviceNamesResumeOnlyIfALedgerIsLeft(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey)
	for _, noLedger := range []bool{false, true} {
		o := optionsInto(newDatabase(t, source.server), source.dump(t), oneJob)
		o.Load.NoLedger = noLedger
		ctx, cancel := context.WithCancel(t.Context())
		report, _ := restore.Run(ctx, onMessage(o, "creating CONSTRAINT", cancel))
		cancel()
		if strings.Contains(report.Advice, "with --resume to continue") == noLedger {
			t.Errorf("NoLedger is %v, and the advice is %q", noLedger, report.Advice)
		}
	}
}

func TestWithoutALedgerNothingIsCommittedHalfDone(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable)
	for name, prepare := range map[string]func(database, *restore.Options){
		"asked for none": func(_ database, o *restore.Options) { o.Load.NoLedger = true },
		"in use":         func(db database, _ *restore.Options) { db.exec(t, "CREATE TABLE theirs ()") },
		"no right": func(db database, o *restore.Options) {
			o.Statements.Role, o.Statements.NoOwner = uniqueName("role"), true
			db.exec(t, "CREATE ROLE "+o.Statements.Role+"; GRANT CREATE ON SCHEMA public TO "+o.Statements.Role)
		},
	} {
		db := newDatabase(t, source.server)
		o := optionsInto(db, source.dump(t), splitUp)
		prepare(db, &o)
		plan, err := restore.DryRun(t.Context(), o, true)
		if err != nil || plan.Tables[0].Method == "split" {
			t.Errorf("%s: the dry run gave %+v, %v", name, plan, err)
		}
		kept, report := keepsLedger(t, o)
		if kept || len(report.Errors) > 0 {
			t.Errorf("%s: a ledger: %v; errors: %+v", name, kept, report.Errors)
		}
		for _, e := range report.Entries {
			if e.Method == "split" || e.Method == "build-attach" || e.Method == "add-validate" {
				t.Errorf("%s: %s %s was restored by %s", name, e.Type, e.Name, e.Method)
			}
		}
	}
}

func TestEachSectionKeepsALedger(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey)
	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t), oneJob)
	for _, section := range []archive.Section{archive.PreData, archive.Data, archive.PostData} {
		o.Select.Sections = []archive.Section{section}
		if kept, report := keepsLedger(t, o); !kept || len(report.Errors) > 0 {
			t.Errorf("section %v: a ledger: %v; errors: %+v", section, kept, report.Errors)
		}
	}
	if kept, _ := keepsLedger(t, o); kept {
		t.Error("a finished database passed for one that is not in use")
	}
}

func TestALedgerThatNobodyAskedForChangesNoResult(t *testing.T) {
	t.Parallel()
	const listing = "SELECT count(*) FROM pg_catalog.pg_tables WHERE schemaname !~ '^pg_|^information_schema$' AND tablename !~ '^pg_temp'"
	s := sharedServer(t, installed)
	for name, script := range map[string]string{
		"a look at the tables":  "CREATE TABLE t (n int); INSERT INTO t " + listing + ";",
		"a look through a view": "CREATE TABLE t (n int); CREATE VIEW v AS " + listing + "; INSERT INTO t TABLE v;",
		"a block of code":       "CREATE TABLE t (n int);\n\\echo next\nDO $$BEGIN INSERT INTO t " + listing + "; END$$;",
		"a later look":          "CREATE TABLE t (n int);\n\\echo next\nINSERT INTO t " + listing + ";",
		"a deferred check":      "CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO t VALUES (1), (2); UPDATE t SET n = 3; CREATE TABLE u ();",
		"no more writing":       "CREATE TABLE t (n int); SET default_transaction_read_only = on; CREATE TABLE u (); RESET default_transaction_read_only; CREATE TABLE w ();",
		"no transaction":        "CREATE TABLE t (n int); VACUUM t; CREATE INDEX CONCURRENTLY ON t (n);",
		"a publication":         "CREATE TABLE t (n int);\n\\echo next\nCREATE PUBLICATION p FOR ALL TABLES; INSERT INTO t VALUES (1);",
	} {
		sampled(t, 3, name, func(t *testing.T) {
			peer, db, path := newDatabase(t, s), newDatabase(t, s), saveScript(t, script+"\n")
			want := runPsql(t, peer, path)
			if report := mustRun(t, optionsInto(db, path, oneJob)); len(report.Errors) != len(want) {
				t.Errorf("errors: %+v, want %q", report.Errors, want)
			}
			outcome{snapshot: peer.snapshot(t)}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
			db.want(t, hasLedger, "f")
		})
	}
	sampled(t, 2, "a materialized view", func(t *testing.T) {
		source := sourceOf(t, "CREATE TABLE t (); CREATE VIEW v AS "+listing+"; CREATE MATERIALIZED VIEW m AS TABLE v")
		db := newDatabase(t, s)
		mustSucceed(t, optionsInto(db, source.dump(t), oneJob))
		db.want(t, "TABLE m", "1")
	})
	sampled(t, 2, "a file of the user's", func(t *testing.T) {
		db := newDatabase(t, s)
		o := optionsInto(db, sourceOf(t, "CREATE TABLE t (n int)").dump(t), oneJob)
		o.Hooks.After = saveScript(t, "DO $$BEGIN INSERT INTO t "+listing+"; END$$;")
		mustSucceed(t, o)
		db.want(t, "TABLE t", "1")
	})
	sampled(t, 2, "a file that may not write", func(t *testing.T) {
		o := optionsInto(newDatabase(t, s), sourceOf(t, "CREATE TABLE t (n int)").dump(t), oneJob)
		o.Hooks.BeforeData = saveScript(t, "BEGIN READ ONLY; TABLE t; COMMIT;")
		mustSucceed(t, o)
	})
	sampled(t, 2, "its removal by hand", func(t *testing.T) {
		db := newDatabase(t, s)
		o := optionsInto(db, sourceOf(t, twoSmallAndKey).dump(t), oneJob)
		mustSucceed(t, onMessage(o, startsLedger, func() { db.exec(t, "DROP SCHEMA pgrush_ledger CASCADE") }))
		db.want(t, countsOfBoth, "2|3|1")
	})
	sampled(t, 2, "one connection", func(t *testing.T) {
		role := uniqueName("role")
		db := sourceOf(t, "CREATE ROLE "+role+" LOGIN CONNECTION LIMIT 1; GRANT CREATE ON SCHEMA public TO "+role)
		db.exec(t, "GRANT CREATE ON DATABASE "+db.name+" TO "+role)
		o := optionsInto(db, sourceOf(t, twoSmallAndKey).dump(t), oneJob)
		o.Target.Database, o.Statements.NoOwner = strings.Replace(db.url(), "postgres@", role+"@", 1), true
		if kept, report := keepsLedger(t, o); !kept || len(report.Errors) > 0 {
			t.Errorf("a ledger: %v; errors: %+v", kept, report.Errors)
		}
		db.want(t, "SELECT tableowner FROM pg_tables WHERE tablename = 'a'", role)
	})
}

func TestASecondRunGoesOnBesideOneThatIsAtWork(t *testing.T) {
	t.Parallel()
	source, other := sourceOf(t, twoSmallAndKey), sourceOf(t, "CREATE TABLE c AS SELECT 1")
	db := newDatabase(t, source.server)
	second := optionsInto(db, other.dump(t), oneJob)
	second.Statements.Clean, second.Statements.IfExists = true, true
	mustSucceed(t, onMessage(optionsInto(db, source.dump(t), oneJob), startsLedger, func() {
		mustSucceed(t, second)
		db.want(t, hasLedger, "t")
	}))
	db.want(t, "TABLE c", "1")
	db.want(t, hasLedger, "f")
}

func TestAScriptThatReliesOnItsSessionIsContinuedUpToThere(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey)
	db := newDatabase(t, source.server)
	o := optionsInto(db, saveScript(t, readFile(t, source.dump(t, "-Fp"))+"BEGIN; INSERT INTO public.a VALUES (3); COMMIT;\n"), oneJob)
	refusedByBoth(t, resumed(o), "state of its session")
	db.want(t, hasLedger, "f")
	stopAt(t, o, "creating CONSTRAINT")
	mustSucceed(t, resumed(o))
	db.want(t, countsOfBoth, "3|3|1")
	db.want(t, hasLedger, "f")
}

func TestAClusterThatWasCutShortIsToldAndContinued(t *testing.T) {
	t.Parallel()
	s := ownServer(t, nil)
	lobby, first, second := database{s, "postgres"}, database{s, "first"}, database{s, "second"}
	lobby.exec(t, "CREATE ROLE reader; CREATE DATABASE first; CREATE DATABASE second")
	first.exec(t, "CREATE TABLE t AS SELECT 1")
	second.exec(t, twoSmallAndKey)
	o := optionsInto(lobby, dumpAll(t, s), oneJob)
	lobby.exec(t, "DROP DATABASE first; DROP DATABASE second; DROP ROLE reader")
	stopAt(t, o, "creating CONSTRAINT")
	refusedByBoth(t, o, "--resume")
	mustSucceed(t, resumed(o))
	first.want(t, "TABLE t", "1")
	second.want(t, countsOfBoth, "2|3|1")
	for _, db := range []database{lobby, first, second} {
		db.want(t, hasLedger, "f")
	}

	lobby.exec(t, "DROP DATABASE first; DROP DATABASE second; DROP ROLE reader")
	mustSucceed(t, o)
	for _, db := range []database{lobby, first, second, {s, "template1"}} {
		db.want(t, hasLedger, "f")
	}
}

func TestWhatAnInterruptedRunTookBackIsDoneAgain(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable+starOfKeys)
	for _, moment := range []string{`creating CONSTRAINT "public.big z_key"`, "validating FK CONSTRAINT"} {
		db := newDatabase(t, source.server)
		o := optionsInto(db, source.dump(t), splitUp)
		o.Hooks.Before = saveScript(t, "CREATE TABLE once AS SELECT 1;")
		stopAt(t, o, moment)
		mustSucceed(t, resumed(o))
		db.exec(t, "DROP TABLE once")
		db.mustEqualSource(t, source)
	}
}

func TestNoTriggerOnLoginFiresForALedger(t *testing.T) {
	t.Parallel()
	needsVersion(t, 17)
	db := sourceOf(t, `CREATE TABLE logins (name text);
		CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN
			INSERT INTO public.logins SELECT name FROM current_setting('application_name') name WHERE name = 'pgrush'; END$$;
		CREATE EVENT TRIGGER note ON login EXECUTE FUNCTION note()`)
	lobby := newDatabase(t, db.server)
	lobby.exec(t, "ALTER DATABASE "+db.name+" SET work_mem = '5MB'")
	o := optionsInto(lobby, db.dump(t, "-Fp", "-C"), oneJob)
	db.drop(t)
	mustSucceed(t, o)
	db.want(t, "SELECT count(*) FROM logins", "0")
	db.want(t, hasLedger, "f")
}
