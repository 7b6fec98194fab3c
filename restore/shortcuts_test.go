package restore_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Each test here is a trap that one of the engine's shortcuts could fall into.

// bigTable is many pieces long when split at 16 KiB.
const bigTable = `CREATE TABLE big (id int NOT NULL, n int, v text);
	INSERT INTO big SELECT g, g, md5(g::text) FROM generate_series(1, 20000) g;`

func sourceOf(t *testing.T, sql string) database {
	t.Helper()
	db := newDatabase(t, sharedServer(t, installed))
	db.exec(t, sql)
	return db
}

func optionsInto(db database, archive string, w way) restore.Options {
	o := restore.Options{Source: restore.Source{Path: archive}, Target: restore.Target{Database: db.url()}, Load: restore.Load{Jobs: w.jobs}}
	if w.split {
		o.Load.Split = 16 << 10
	}
	return o
}

func mustRun(t *testing.T, o restore.Options) *restore.Report {
	t.Helper()
	report, err := restore.Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func mustSucceed(t *testing.T, o restore.Options) *restore.Report {
	t.Helper()
	report := mustRun(t, o)
	if len(report.Errors) > 0 {
		t.Fatalf("errors: %+v", report.Errors)
	}
	return report
}

func wantMethod(t *testing.T, report *restore.Report, kind, name, want string) {
	t.Helper()
	i := slices.IndexFunc(report.Entries, func(e restore.EntryReport) bool { return e.Type == kind && e.Name == name })
	if i < 0 {
		t.Fatalf("the report lacks %s %s", kind, name)
	}
	if got := report.Entries[i].Method; got != want {
		t.Errorf("%s %s was restored by %q, want %q", kind, name, got, want)
	}
}

func (db database) want(t *testing.T, sql, want string) {
	t.Helper()
	if got := db.exec(t, sql); got != want {
		t.Errorf("%s\ngot  %q\nwant %q", sql, got, want)
	}
}

// edited returns a copy of an uncompressed archive in which text is replaced by other text of its length.
func edited(t *testing.T, path string, oldAndNew ...string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	restoretest.Require(t, err)
	changed := strings.NewReplacer(oldAndNew...).Replace(string(content))
	if changed == string(content) || len(changed) != len(content) {
		t.Fatalf("cannot make the edit %q", oldAndNew)
	}
	return saved(t, []byte(changed))
}

func saved(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "archive")
	restoretest.Require(t, os.WriteFile(path, content, 0o600))
	return path
}

// onMessage calls act, inside the run, at each event that contains text.
func onMessage(o restore.Options, text string, act func()) restore.Options {
	o.OnEvent = func(e restore.Event) {
		if strings.Contains(e.Message, text) {
			act()
		}
	}
	return o
}

func TestOnlyLargeTablesFreeze(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"CREATE TABLE tiny AS SELECT 1 AS n; CREATE TABLE twin AS TABLE tiny")
	db := newDatabase(t, source.server)
	report := mustSucceed(t, optionsInto(db, source.dump(t), way{jobs: 1, split: true}))
	wantMethod(t, report, "TABLE DATA", "big", "freeze")
	wantMethod(t, report, "TABLE DATA", "tiny", "batch")
	if majorVersion(t, db.server) >= 14 { // Before that, COPY FREEZE left the visibility map alone.
		db.want(t, "CREATE EXTENSION pg_visibility; SELECT all_frozen > 0 FROM pg_visibility_map_summary('big')", "t")
	}
	if report.Rows != 20002 {
		t.Errorf("the report counts %d rows", report.Rows)
	}
}

func TestFreezeNeverEmptiesATable(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	for name, setUp := range map[string]string{
		// Without a key, the restore would be refused.
		"it existed": "CREATE TABLE big (id int UNIQUE, n int, v text); INSERT INTO big VALUES (0)",
		"it was filled once created": `CREATE FUNCTION fill() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.big VALUES (0); END';
			CREATE EVENT TRIGGER fill ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION fill()`,
	} {
		parallel(t, name, func(t *testing.T) {
			db := newDatabase(t, source.server)
			db.exec(t, setUp)
			wantMethod(t, mustRun(t, optionsInto(db, source.dump(t), splitUp)), "TABLE DATA", "big", "copy")
			db.want(t, "SELECT count(*) FROM big", "20001")
		})
	}
}

func TestAForeignTableKeepsItsRemoteRows(t *testing.T) {
	t.Parallel()
	remote := sourceOf(t, bigTable)
	source := sourceOf(t, fmt.Sprintf(`CREATE EXTENSION postgres_fdw;
		SELECT format('CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (dbname %%L, host %%L, port %%L)',
			'%s', trim('"' FROM current_setting('unix_socket_directories')), current_setting('port')) \gexec
		CREATE USER MAPPING FOR postgres SERVER far OPTIONS (user 'postgres');
		CREATE FOREIGN TABLE big (id int, n int, v text) SERVER far;`, remote.name))
	remote.exec(t, "DELETE FROM big WHERE id > 1000")
	mustSucceed(t, optionsInto(newDatabase(t, source.server), source.dump(t, "--include-foreign-data=far"), splitUp))
	remote.want(t, "SELECT count(*) FROM big", "2000")
}

func TestARefusedTruncateFallsBackToPlainCopy(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	db := newDatabase(t, source.server)
	o := onMessage(optionsInto(db, source.dump(t), splitUp), "processing data", func() {
		db.exec(t, "CREATE UNIQUE INDEX ON big (id); CREATE TABLE late (id int REFERENCES big (id))")
	})
	wantMethod(t, mustSucceed(t, o), "TABLE DATA", "big", "copy")
	db.want(t, "SELECT count(*) FROM big", "20000")
}

func TestSplitUsesSeveralTransactions(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"INSERT INTO big SELECT g, g, repeat('x', g % 99) FROM generate_series(1, 200000) g")
	for _, w := range []way{splitUp, fromPipe} {
		db := newDatabase(t, source.server)
		o := optionsInto(db, source.dump(t, toPipe), w)
		// The frozen part is committed first, or the other streams would wait for ever.
		o.Load.Split = 200 << 10
		if w.pipe {
			o.Source = restore.Source{Reader: pipeFrom(t, o.Source.Path)}
		}
		o.Source.IO.Memory = 4 << 20
		// One row waits until another stream has written, so that a helper cannot come too late.
		o = onMessage(o, "processing data", func() {
			db.exec(t, `CREATE FUNCTION joined() RETURNS bool LANGUAGE plpgsql AS $$BEGIN FOR i IN 1..600 LOOP
				EXIT WHEN EXISTS (SELECT FROM pg_locks r JOIN pg_locks x USING (pid)
					WHERE r.relation = 'public.big'::regclass AND x.locktype = 'transactionid' AND pid <> pg_backend_pid());
				PERFORM pg_sleep(0.05); END LOOP; RETURN true; END$$;
				ALTER TABLE big ADD CHECK (id <> 20000 OR joined())`)
		})
		wantMethod(t, mustSucceed(t, o), "TABLE DATA", "big", "split")
		db.want(t, "SELECT count(*), count(DISTINCT xmin::text) > 2 FROM big", "220000|t")
	}
}

func TestAFailedSplitLeavesTheTableEmptyAndNamesTheFirstBadLine(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"CREATE TABLE other AS SELECT 1")
	archive := edited(t, source.dump(t, "-Z0"), "15000\t15000\t", "15000\t1500x\t", "15400\t15400\t", "15400\t1540x\t")
	db := newDatabase(t, source.server)
	report := mustRun(t, optionsInto(db, archive, splitUp))
	if len(report.Errors) != 1 || !report.Errors[0].DataLost || !strings.HasPrefix(report.Errors[0].Context, "COPY big, line 15000, column n") || report.Rows != 1 {
		t.Errorf("%d rows, errors: %+v", report.Rows, report.Errors)
	}
	db.want(t, "SELECT (SELECT count(*) FROM big), (SELECT count(*) FROM other)", "0|1")
}

func TestRowsAreCounted(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT CASE g WHEN 5 THEN 'QQ' ELSE md5(g::text) END FROM generate_series(1, 2000) g")
	archive := edited(t, source.dump(t, "-Z0"), "QQ\n", "\\.\n")
	for _, w := range []way{oneJob, {jobs: 1, split: true}, splitUp} {
		db := newDatabase(t, source.server)
		report, _ := restore.Run(t.Context(), optionsInto(db, archive, w))
		if len(report.Errors) != 1 || !report.Errors[0].DataLost {
			t.Errorf("%v: errors: %+v", w, report.Errors)
		}
		db.want(t, "SELECT count(*) FROM t", "0")
	}
}

func TestATriggerMayDropRows(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+`CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN CASE WHEN NEW.id % 2 = 1 THEN NEW END; END';
		CREATE TRIGGER odd BEFORE INSERT ON big FOR EACH ROW EXECUTE FUNCTION odd()`)
	tr := trial{server: source.server, archive: source.dump(t), flags: "-s; -a"}
	tr.expect(t, tr.judge(t).clean(t), oneJob, splitUp)
}

func TestADamagedStreamCommitsNothing(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	for _, flag := range []string{"-Z0", "-Z1", "--rows-per-insert=10"} {
		content, err := os.ReadFile(source.dump(t, flag))
		restoretest.Require(t, err)
		damaged := [][]byte{content[:len(content)*3/4]}
		if flag == "-Z1" {
			badChecksum := slices.Clone(content)
			badChecksum[len(content)-6] ^= 1
			damaged = append(damaged, badChecksum)
		}
		for i, content := range damaged {
			for _, w := range []way{oneJob, splitUp, fromPipe} {
				sampled(t, 3, fmt.Sprint(flag, " ", i, " ", w), func(t *testing.T) {
					db := newDatabase(t, source.server)
					o := optionsInto(db, saved(t, content), w)
					if w.pipe {
						o.Source = restore.Source{Reader: pipeFrom(t, o.Source.Path)}
					}
					report, err := restore.Run(t.Context(), o)
					if err == nil || !strings.Contains(err.Error(), "big") || len(report.Errors) != 1 || !report.Errors[0].DataLost {
						t.Errorf("got %v, %+v", err, report.Errors)
					}
					db.want(t, "SELECT count(*) FROM big", "0")
				})
			}
		}
	}
}

func TestAnInterruptedSplitIsEmptied(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	content, err := os.ReadFile(source.dump(t, "-Z0"))
	restoretest.Require(t, err)
	// On a busy machine, the second that an interrupt allows may not be enough.
	for range 20 {
		db := newDatabase(t, source.server)
		if warned := interruptASplit(t, db, content[:len(content)-100]); !warned {
			db.want(t, "SELECT count(*) FROM big", "0")
			return
		}
	}
	t.Error("the table was never emptied")
}

// interruptASplit cancels a restore from a stalled pipe once some rows are committed.
func interruptASplit(t *testing.T, db database, content []byte) (warned bool) {
	t.Helper()
	r, w, err := os.Pipe()
	restoretest.Require(t, err)
	defer func() { _, _ = r.Close(), w.Close() }()
	go func() { _, _ = w.Write(content) }()

	o := optionsInto(db, "", splitUp)
	o.Source.Reader, o.Source.IO.Memory, o.Load.Split = r, 4<<20, 200<<10
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o = onMessage(o, "may hold part of its rows", func() { warned = true })
	o.OnProgress = func(restore.Progress) {
		if out, _ := db.server.Exec(db.name, "SET lock_timeout = 10; SELECT count(*) > 0 FROM big"); out == "t" {
			cancel()
		}
	}
	if report, _ := restore.Run(ctx, o); report.Status != restore.StatusInterrupted {
		t.Fatalf("the status is %s", report.Status)
	}
	return warned
}

const keyedTable = bigTable + `ALTER TABLE big ADD CONSTRAINT z_key PRIMARY KEY (id), ADD CONSTRAINT zz_again UNIQUE (n);
	CREATE UNIQUE INDEX a_index ON big (id); CREATE INDEX ON big (v);
	CREATE TABLE child (id int REFERENCES big (id));`

func TestKeysAreBuiltBesideIndexes(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable)
	tr := trial{server: source.server, archive: source.dump(t)}
	// The snapshot says which index the foreign key is bound to.
	tr.expect(t, tr.judge(t).clean(t), way{jobs: 4, split: true, seed: 1}, way{jobs: 4, split: true, seed: 2}, way{jobs: 4, split: true, seed: 3})
	wantMethod(t, mustSucceed(t, optionsInto(newDatabase(t, source.server), tr.archive, splitUp)), "CONSTRAINT", "big z_key", "build-attach")
}

func TestAKeyThatFailsLeavesNoIndex(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable)
	for name, sql := range map[string]string{
		"the build fails":  "INSERT INTO big VALUES (0, 7)",
		"the attach fails": "ALTER TABLE big ADD CONSTRAINT zz_again CHECK (true)",
		"the name is used": "CREATE INDEX zz_again ON big (v)",
	} {
		parallel(t, name, func(t *testing.T) {
			tr := trial{server: source.server, archive: source.dump(t), flags: "--section=data --section=post-data",
				create: startingState(t, source, "--section=pre-data", sql)}
			want := tr.judge(t)
			if want.exits[0].Errors != 1 {
				t.Fatalf("pg_restore was meant to fail once:\n%s", want.log)
			}
			tr.expect(t, want, splitUp)
		})
	}
}

func TestEventTriggersSeeTheArchivesOwnStatements(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable)
	tr := trial{server: source.server, archive: source.dump(t), create: startingState(t, source, empty, `CREATE TABLE seen (n serial, query text);
		CREATE FUNCTION see() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.seen (query) VALUES (tg_tag); END';
		CREATE EVENT TRIGGER see ON ddl_command_start EXECUTE FUNCTION see()`)}
	tr.expect(t, tr.judge(t).clean(t), oneJob, splitUp)
}

func TestInsertsFailAloneAndOnce(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT g AS id, g + 1 AS next FROM generate_series(1, 50) g")
	archive := source.dump(t, "--column-inserts")
	for name, target := range map[string]string{
		"a replay would use up the sequence":   "CREATE TABLE t (id int CHECK (id <> 20), next int, n serial)",
		"a batch would satisfy a deferred key": "CREATE TABLE t (id int PRIMARY KEY, next int REFERENCES t DEFERRABLE INITIALLY DEFERRED); INSERT INTO t VALUES (51)",
	} {
		parallel(t, name, func(t *testing.T) {
			tr := trial{server: source.server, archive: archive, flags: "-a", create: startingState(t, source, empty, target)}
			tr.expect(t, tr.judge(t), oneJob)
		})
	}
	for _, flags := range []string{"", "-e"} {
		parallel(t, "a batch with a bad row "+flags, func(t *testing.T) {
			tr := trial{server: source.server, archive: edited(t, source.dump(t, "--inserts", "-Z0"), "\x0020\x00", "\x002x\x00"), flags: flags}
			tr.expect(t, tr.judge(t), oneJob)
		})
	}
}

func TestEveryFailedInsertIsCountedButFewAreKept(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT generate_series(1, 600) AS id")
	db := sourceOf(t, "CREATE TABLE t (id int CHECK (id % 4 <> 0))")
	report := mustRun(t, optionsInto(db, source.dump(t, "-a", "--inserts"), oneJob))
	if report.ErrorCount() != 150 || len(report.Errors) != 100 || report.Rows != 450 {
		t.Errorf("%d errors, %d of them kept, and %d rows", report.ErrorCount(), len(report.Errors), report.Rows)
	}
	db.want(t, "SELECT count(*) FROM t", "450")
}

func TestADeadlockIsRetried(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable)
	// The server raises the same error for a real one.
	db := sourceOf(t, `CREATE SEQUENCE calls;
		CREATE FUNCTION collide() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN IF nextval(''public.calls'') % 4 = 1 THEN RAISE deadlock_detected; END IF; END';
		CREATE EVENT TRIGGER collide ON ddl_command_end EXECUTE FUNCTION collide()`)
	mustSucceed(t, optionsInto(db, source.dump(t), splitUp))
	db.want(t, "SELECT count(*) FROM pg_index WHERE indrelid = 'big'::regclass", "4")
}

func TestSettingsSurviveAFailedBatch(t *testing.T) {
	t.Parallel()
	// A dump this old sets the search path for each entry.
	source := newDatabase(t, sharedServer(t, "9.6"))
	source.exec(t, "CREATE SCHEMA a; CREATE TABLE a.t (); CREATE TABLE a.u (); CREATE SCHEMA b; CREATE TABLE b.t (); CREATE TABLE b.u ()")
	target := sourceOf(t, "CREATE SCHEMA b; CREATE TABLE b.t (n int)")
	tr := trial{server: target.server, archive: source.dump(t), create: "TEMPLATE " + target.name}
	tr.expect(t, tr.judge(t), oneJob)
}

func TestAMissingTablespaceFailsAsItWouldSerially(t *testing.T) {
	t.Parallel()
	space := uniqueName("space")
	source := sourceOf(t, strings.ReplaceAll(bigTable+`SET allow_in_place_tablespaces = on; CREATE TABLESPACE @a LOCATION ''; CREATE TABLESPACE @b LOCATION '';
		CREATE INDEX i1 ON big (id) TABLESPACE @a; CREATE INDEX i2 ON big (id) TABLESPACE @b; CREATE INDEX i3 ON big (id) TABLESPACE @b;
		CREATE INDEX i4 ON big (id); CREATE INDEX i5 ON big (id) TABLESPACE @b`, "@", space))
	tr := trial{server: source.server, archive: edited(t, source.dump(t, "-Z0"), space+"b", space+"x")}
	tr.expect(t, tr.judge(t), oneJob, splitUp, way{jobs: 4, split: true, seed: 5})
}

func TestUserCodeSeesTheTablesThatItWouldSerially(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE a AS SELECT generate_series(1, 10) n; CREATE TABLE z AS SELECT generate_series(1, 30000) n;
		CREATE FUNCTION seen(int) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM public.a) + (SELECT count(*) FROM public.z); END';
		CREATE TABLE generated (n int, seen bigint GENERATED ALWAYS AS (seen(n)) STORED); INSERT INTO generated VALUES (1);
		CREATE DOMAIN early AS int CHECK (seen(VALUE) = 10 OR current_setting('search_path') <> '');
		CREATE TYPE pair AS (n early); CREATE TABLE nested (v pair[]); INSERT INTO nested VALUES ('{(1)}');
		CREATE TABLE b AS SELECT 1 n; CREATE INDEX ON b ((n / (seen(n) / 30010)))`)
	tr := trial{server: source.server, archive: source.dump(t)}
	tr.expect(t, tr.judge(t).clean(t), fourJobs, way{jobs: 4, seed: 1}, way{jobs: 4, seed: 2}, way{jobs: 4, seed: 3})
}

func TestAnalyze(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+`CREATE INDEX lowered ON big (lower(v)); CREATE TABLE root (n int) PARTITION BY LIST (n);
		CREATE TABLE leaf PARTITION OF root DEFAULT; INSERT INTO root VALUES (1); ANALYZE`)
	for flag, want := range map[string]string{"-Fc": "3", "--statistics": "0"} {
		t.Run(flag, func(t *testing.T) {
			db := newDatabase(t, source.server)
			o := optionsInto(db, source.dump(t, flag), splitUp)
			o.Load.Analyze = true
			mustSucceed(t, o)
			db.want(t, "SELECT string_agg(DISTINCT tablename, ' ') FROM pg_stats WHERE schemaname = 'public'", "big leaf lowered root")
			if majorVersion(t, db.server) >= 18 { // Before that, analyzing a root analyzed its partitions again.
				db.want(t, "SELECT sum(analyze_count) FROM pg_stat_user_tables", want)
			}
		})
	}
}
