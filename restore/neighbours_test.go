package restore_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Each test here has another user of the target, whom a restore must cost nothing.

// pausedSplit is a split of bigTable from a pipe that has stalled, after some rows were committed.
type pausedSplit struct {
	cancel func()
	// proceed sends the rest of the archive.
	proceed func()
	wait    func() (*restore.Report, error)
}

func pauseASplit(t *testing.T, db database, o restore.Options) pausedSplit {
	t.Helper()
	content, err := os.ReadFile(o.Source.Path)
	restoretest.Require(t, err)
	r, w := io.Pipe()
	t.Cleanup(func() { _ = r.Close() })
	rest := make(chan struct{})
	proceed := sync.OnceFunc(func() { close(rest) })
	t.Cleanup(proceed)
	go func() {
		_, _ = w.Write(content[:len(content)*9/10])
		<-rest
		_, _ = w.Write(content[len(content)*9/10:])
		_ = w.Close()
	}()
	o.Source = restore.Source{Reader: r}
	o.Source.IO.Memory, o.Load.Split = 4<<20, 200<<10
	ctx, cancel := context.WithCancel(t.Context())
	var run sync.WaitGroup
	var report *restore.Report
	run.Go(func() { report, err = restore.Run(ctx, o) })
	t.Cleanup(func() {
		cancel()
		run.Wait()
	})
	db.await(t, "SET lock_timeout = 10; SELECT count(*) > 0 FROM big", "t")
	return pausedSplit{cancel, proceed, func() (*restore.Report, error) {
		run.Wait()
		return report, err
	}}
}

// await polls a query until it has an answer, and fails the test if it never does.
func (db database) await(t *testing.T, sql, want string) {
	t.Helper()
	got := ""
	if !eventually(func() bool {
		got, _ = db.server.Exec(db.name, sql)
		return got == want
	}) {
		t.Fatalf("%s\ngot  %q\nwant %q", sql, got, want)
	}
}

func TestUndoingASplitKeepsTheRowsOfOthers(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	archive := source.dump(t, "-Z0")
	const counts = "SELECT count(*) FILTER (WHERE id = -1), count(*) FROM big"
	start := func(t *testing.T, o func(database) restore.Options) (database, pausedSplit) {
		db := newDatabase(t, source.server)
		split := pauseASplit(t, db, o(db))
		db.exec(t, "INSERT INTO big VALUES (-1)")
		return db, split
	}
	parallel(t, "after an interrupt", func(t *testing.T) {
		db, split := start(t, func(db database) restore.Options { return optionsInto(db, archive, splitUp) })
		split.cancel()
		if _, err := split.wait(); err == nil {
			t.Fatal("the run was not interrupted")
		}
		// On a busy machine the second may pass before the undo has a connection.
		if rows := db.exec(t, counts); !strings.HasPrefix(rows, "1|") {
			t.Errorf("the application's rows and all rows: %s", rows)
		}
	})
	parallel(t, "after a bad row", func(t *testing.T) {
		bad := edited(t, archive, "19990\t19990\t", "19990\t1999x\t")
		db, split := start(t, func(db database) restore.Options { return optionsInto(db, bad, splitUp) })
		split.proceed()
		if report, err := split.wait(); err != nil || len(report.Errors) != 1 {
			t.Errorf("got %v, %+v", err, report.Errors)
		}
		db.want(t, counts, "1|1")
	})
	parallel(t, "under --resume", func(t *testing.T) {
		db, split := start(t, func(db database) restore.Options { return resumable(db.url(), archive, "") })
		split.cancel()
		_, _ = split.wait()
		mustSucceed(t, resumable(db.url(), archive, ""))
		db.want(t, counts, "1|20001")
	})
}

func TestTheLedgerNeverReachesASubscriber(t *testing.T) {
	t.Parallel()
	s := ownServer(t, map[string]string{"wal_level": "logical"})
	// What pgoutput would send names each table, so a slot shows what a subscriber would get.
	published := func(t *testing.T, db database) (ledger, rows bool) {
		changes := db.exec(t, fmt.Sprintf(`SELECT encode(data, 'escape') FROM pg_logical_slot_get_binary_changes('%s', NULL, NULL,
			'proto_version', '1', 'publication_names', 'everything')`, db.name))
		db.exec(t, "SELECT pg_drop_replication_slot('"+db.name+"')")
		return strings.Contains(changes, "pgrush_ledger"), strings.Contains(changes, "big")
	}
	subscribe := func(t *testing.T, db database) {
		db.exec(t, "SELECT pg_create_logical_replication_slot('"+db.name+"', 'pgoutput')")
	}
	const publish = "CREATE PUBLICATION everything FOR ALL TABLES;"
	archive := sourceOf(t, keyedTable).dump(t)

	t.Run("a publication from before", func(t *testing.T) {
		db := newDatabase(t, s)
		db.exec(t, publish)
		subscribe(t, db)
		o := resumable(db.url(), archive, "")
		stopAt(t, o, "creating FK CONSTRAINT")
		mustSucceed(t, o)
		if ledger, rows := published(t, db); ledger || !rows {
			t.Errorf("the ledger is published: %v; the rows are: %v", ledger, rows)
		}
	})
	t.Run("a publication from between two runs", func(t *testing.T) {
		db := newDatabase(t, s)
		o := resumable(db.url(), archive, "")
		stopAt(t, o, "creating FK CONSTRAINT")
		db.exec(t, publish)
		subscribe(t, db)
		mustSucceed(t, o)
		if ledger, _ := published(t, db); ledger {
			t.Error("the ledger is published")
		}
	})
	t.Run("the archive's own publication", func(t *testing.T) {
		source, db := newDatabase(t, s), newDatabase(t, s)
		source.exec(t, bigTable+publish+"CREATE MATERIALIZED VIEW m AS SELECT 1")
		o := resumable(db.url(), source.dump(t), "")
		stopAt(t, o, "creating MATERIALIZED VIEW DATA")
		db.want(t, "SELECT string_agg(tablename, ' ') FROM pg_publication_tables", "big")
		mustSucceed(t, o)
	})
}

func TestTheSidecarTakesNoWorkersConnection(t *testing.T) {
	t.Parallel()
	// The first build waits for a while, and the work for a second job comes only after it.
	source := sourceOf(t, bigTable+`CREATE FUNCTION slow(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN IF $1 = 1 THEN PERFORM pg_sleep(1); END IF; RETURN $1; END';
		CREATE UNIQUE INDEX a ON big (slow(id)); CREATE UNIQUE INDEX b ON big (slow(n));
		CREATE MATERIALIZED VIEW m AS TABLE big; CREATE MATERIALIZED VIEW n AS TABLE big`)
	role := uniqueName("role")
	db := newDatabase(t, source.server)
	db.exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN CONNECTION LIMIT 2; ALTER DATABASE %s OWNER TO %[1]s", role, db.name))
	o := optionsInto(db, source.dump(t), way{jobs: 2})
	o.Target.Database = db.urlAs(t, role)
	o.Load.Split, o.Statements.NoOwner, o.OnProgress = restore.NoSplit, true, func(restore.Progress) {}
	warnings := warningsOf(&o)
	if report := mustSucceed(t, o); report.Jobs != 2 || len(*warnings) > 0 {
		t.Errorf("%d jobs, warnings: %q", report.Jobs, *warnings)
	}
}

func TestInsertsNeverOverflowTheSubtransactionCache(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT generate_series(1, 500) AS id")
	archive := source.dump(t, "-a", "--inserts")
	for name, change := range map[string]func(*restore.Options){
		"by default":         func(*restore.Options) {},
		"--resume":           func(o *restore.Options) { o.Load.Resume = true },
		"-e":                 func(o *restore.Options) { o.Load.ExitOnError = true },
		"--disable-triggers": func(o *restore.Options) { o.Statements.DisableTriggers = true },
	} {
		parallel(t, name, func(t *testing.T) {
			// Each row notes its transaction, while xmin names its subtransaction. A short
			// transaction also keeps a trigger that updates one row from getting slower with each.
			db := sourceOf(t, `CREATE TABLE t (id int, transaction bigint DEFAULT txid_current());
				CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
				CREATE TRIGGER idle AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()`)
			o := optionsInto(db, archive, oneJob)
			change(&o)
			mustSucceed(t, o)
			db.want(t, `SELECT sum(rows), max(subtransactions) <= 64, (SELECT tgenabled FROM pg_trigger WHERE tgname = 'idle')
				FROM (SELECT count(*) AS rows, count(DISTINCT xmin::text) AS subtransactions FROM t GROUP BY transaction) each`, "500|t|O")
		})
	}
}

func TestRefreshesKeepTheirOrderAroundBuiltInFunctions(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE docs AS SELECT 'word' || g % 50 AS body FROM generate_series(1, 5000) g;
		CREATE SEQUENCE counter;
		CREATE MATERIALIZED VIEW a_search AS SELECT to_tsvector('simple', body) FROM docs;
		CREATE MATERIALIZED VIEW b_words AS SELECT word FROM ts_stat('TABLE public.a_search');
		CREATE VIEW through AS SELECT length(table_to_xml(('public.' || 'b_words')::regclass, false, false, '')::text);
		CREATE MATERIALIZED VIEW c_through_a_view AS TABLE through;
		CREATE MATERIALIZED VIEW d_first AS SELECT nextval('counter') FROM docs;
		CREATE MATERIALIZED VIEW e_second AS SELECT nextval('counter');
		CREATE MATERIALIZED VIEW f_catalog AS SELECT count(*) FROM pg_class WHERE relkind = 'm' AND relispopulated`)
	tr := trial{server: source.server, archive: source.dump(t)}
	tr.expect(t, tr.judge(t).clean(t), fourJobs, way{jobs: 4, seed: 1}, way{jobs: 4, seed: 2}, way{jobs: 4, seed: 3})
}

// A snapshot from before its lock would hide the rows of others from the undo, which would then truncate them.
func TestUndoingASplitReadsWhatIsCommittedWhateverTheDefault(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	bad := edited(t, source.dump(t, "-Z0"), "19990\t19990\t", "19990\t1999x\t")
	db := sourceOf(t, `CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO public.seen VALUES (current_setting('transaction_isolation')); RETURN NULL; END$$`)
	db.exec(t, "ALTER DATABASE "+db.name+" SET default_transaction_isolation = 'repeatable read'")
	split := pauseASplit(t, db, optionsInto(db, bad, splitUp))
	db.exec(t, "CREATE TABLE seen (isolation text)")
	// The trigger gets its lock once the streams have ended, so it is there before the undo has its own.
	trigger := connectTo(t, db.url()).Exec(t.Context(), "CREATE TRIGGER note AFTER DELETE OR TRUNCATE ON big EXECUTE FUNCTION note()")
	db.await(t, backendsSQL+"wait_event_type = 'Lock' AND query LIKE 'CREATE TRIGGER%'", "1")
	split.proceed()
	_, err := split.wait()
	restoretest.Require(t, err)
	restoretest.Require(t, trigger.Close())
	db.want(t, "SELECT isolation, (SELECT count(*) FROM big) FROM seen", "read committed|0")
}

func TestASlotWithoutAPublicationSeesOnlyWhatIsDocumented(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, ownServer(t, map[string]string{"wal_level": "logical"}))
	db.exec(t, "SELECT pg_create_logical_replication_slot('slot', 'test_decoding')")
	archive := sourceOf(t, bigTable).dump(t)
	const changes = `SELECT string_agg(DISTINCT substring(data FROM '^table \S+ \w+|prefix: \w+'), ', ') FROM pg_logical_slot_get_changes('slot', NULL, NULL)`
	unrecorded := optionsInto(db, archive, splitUp)
	unrecorded.Load.NoLedger = true
	mustSucceed(t, unrecorded)
	db.want(t, changes, "prefix: pgrush, table public.big: INSERT, table public.big: TRUNCATE")
	mustSucceed(t, resumable(db.url(), archive, "c"))
	db.want(t, changes, "table public.big: INSERT, table public.big: TRUNCATE")
	db.exec(t, "SELECT pg_drop_replication_slot('slot')")
}
