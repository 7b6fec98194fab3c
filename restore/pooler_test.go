package restore_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/internal/testkit/pgbouncertest"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func poolerFor(t *testing.T, db database, mode pgbouncertest.Mode, size int) *pgbouncertest.Pooler {
	t.Helper()
	return pgbouncertest.Start(t, db.server, pgbouncertest.Config{Mode: mode, Size: size})
}

func optionsThrough(p *pgbouncertest.Pooler, db database, archive string, w way) restore.Options {
	o := optionsInto(db, archive, w)
	o.Target.Database = p.URL(db.name)
	return o
}

// sessionStateSQL shows whatever a restore could leave in a server process.
const sessionStateSQL = `SELECT current_user, session_user, (SELECT count(*) FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid()),
	(SELECT pg_catalog.string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_catalog.pg_settings WHERE name <> 'application_name' AND name NOT LIKE 'plpgsql.%')`

// otherClient queries through the pooler until stop is called, and fails the test if it ever sees another state than its own.
func otherClient(t *testing.T, url string) (stop func()) {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	restoretest.Require(t, err)
	state := func() string {
		results, err := conn.Exec(t.Context(), sessionStateSQL).ReadAll()
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%s", results[0].Rows)
	}
	own := state()
	working, cancel := context.WithCancel(t.Context())
	var client sync.WaitGroup
	client.Go(func() {
		// The last queries come after the restore.
		for extra := 4; extra > 0; {
			if now := state(); now != own {
				t.Errorf("the other client began with\n%s\nand now sees\n%s", own, now)
				return
			}
			if working.Err() != nil {
				extra--
			}
			pause(working)
		}
	})
	return func() {
		cancel()
		client.Wait()
		_ = conn.Close(t.Context())
	}
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(10 * time.Millisecond):
	}
}

func expectThroughPooler(t *testing.T, tr trial) {
	t.Helper()
	want := tr.judge(t)
	db := newDatabase(t, tr.server, tr.create)
	pooler := poolerFor(t, db, pgbouncertest.Transaction, 2)
	o := optionsFor(t, tr.flags)
	o.Source.Path, o.Target.Database, o.Load.Jobs = tr.archive, pooler.URL(db.name), 4
	if o.Statements.SingleTransaction {
		o.Load.Jobs = 1
	}
	stop := otherClient(t, pooler.URL(db.name))
	report := mustRun(t, o)
	stop()
	want.mustEqual(t, outcome{exits: []exit{{Errors: report.ErrorCount()}}, snapshot: db.snapshot(t), log: fmt.Sprint(report.Errors)})
}

func TestCasesThroughATransactionPooler(t *testing.T) {
	t.Parallel()
	forSomeCases(t, 3, func(t *testing.T, source database) {
		expectThroughPooler(t, trial{server: source.server, archive: source.dump(t)})
	})
}

func TestOptionsThroughATransactionPooler(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	for _, c := range []struct{ script, dump, flags string }{
		{hardCase(t, "09"), "-Fc", "--use-set-session-authorization"},
		{hardCase(t, "09"), "-Fc", "--role=case_owner"},
		{hardCase(t, "08"), "--encoding=GB18030", "-1"},
		{hardCase(t, "10"), "--inserts", ""},
		{storeScript, "-Fc", "-c --transaction-size=5 --if-exists"},
		{storeScript, "-Fc", "-c"},
	} {
		parallel(t, filepath.Base(c.script)+" "+c.dump+" "+c.flags, func(t *testing.T) {
			expectThroughPooler(t, trial{server: s, archive: sourceDatabase(t, s, c.script).dump(t, c.dump), flags: c.flags})
		})
	}
}

func TestIndexesKeepTheirTablespaceThroughATransactionPooler(t *testing.T) {
	t.Parallel()
	needsVersion(t, 15)
	source := sourceOf(t, strings.ReplaceAll(bigTable+`SET allow_in_place_tablespaces = on; CREATE TABLESPACE @ LOCATION '';
		SELECT format('CREATE INDEX ON big (v) TABLESPACE %s', CASE g % 3 WHEN 0 THEN 'pg_default' ELSE '@' END) FROM generate_series(1, 9) g \gexec`,
		"@", uniqueName("space")))
	expectThroughPooler(t, trial{server: source.server, archive: source.dump(t)})
}

func TestATransactionPoolerSwitchesOffWhatItMakesUnsafe(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"CREATE MATERIALIZED VIEW m AS SELECT current_setting('synchronous_commit')")
	db := newDatabase(t, source.server)
	// Taking turns must not hide the pooler.
	pooler := pgbouncertest.Start(t, db.server, pgbouncertest.Config{
		Mode: pgbouncertest.Transaction, Size: 2, Settings: map[string]string{"server_round_robin": "1", "min_pool_size": "2"},
	})
	o := optionsThrough(pooler, db, source.dump(t), splitUp)
	o.Load.Resume = true
	if _, err := restore.Run(t.Context(), o); !errors.Is(err, restore.ErrRefused) || !strings.Contains(err.Error(), "transaction pooler") {
		t.Errorf("--resume: got %v", err)
	}
	if _, err := restore.DryRun(t.Context(), o, true); !errors.Is(err, restore.ErrRefused) {
		t.Errorf("--resume --dry-run: got %v", err)
	}
	db.want(t, "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE locktype = 'advisory' AND datname = current_database()", "0")
	o.Load.Resume = false
	wantMethod(t, mustSucceed(t, o), "TABLE DATA", "big", "copy")
	// The pooler would hide a crash between two transactions.
	db.want(t, "TABLE m", "on")
}

func TestCreateThroughATransactionPooler(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, bigTable)
	archive, want := db.dump(t), db.snapshot(t)
	db.drop(t)
	lobby := database{db.server, "postgres"}
	o := optionsThrough(poolerFor(t, lobby, pgbouncertest.Transaction, 2), lobby, archive, fourJobs)
	o.Statements.Create, o.Load.Resume = true, true
	wantRefusal(t, o, "transaction pooler")
	lobby.want(t, "SELECT count(*) FROM pg_database WHERE datname = '"+db.name+"'", "0")
	o.Load.Resume = false
	mustSucceed(t, o)
	outcome{snapshot: want}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
}

func TestASessionPoolerLosesNoFeature(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"CREATE MATERIALIZED VIEW m AS SELECT current_setting('synchronous_commit')")
	// With one server process, the other workers wait for theirs in vain.
	for size, resume := range map[int]bool{1: false, 6: true} {
		parallel(t, fmt.Sprint(size), func(t *testing.T) {
			db := newDatabase(t, source.server)
			o := optionsThrough(poolerFor(t, db, pgbouncertest.Session, size), db, source.dump(t), splitUp)
			o.Load.Resume = resume
			wantMethod(t, mustSucceed(t, o), "TABLE DATA", "big", "split")
			db.want(t, "SELECT count(*), (TABLE m) FROM big", "20000|off")
		})
	}
}

func TestCreateAndResumeThroughASessionPooler(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, keyedTable)
	archive, want := db.dump(t), db.snapshot(t)
	db.drop(t)
	lobby := database{db.server, "postgres"}
	o := resumable(poolerFor(t, lobby, pgbouncertest.Session, 6).URL(lobby.name), archive, "C")
	stopAt(t, o, "creating FK CONSTRAINT")
	mustSucceed(t, o)
	outcome{snapshot: want}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
}

func TestAStatementPoolerIsRefused(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	db := newDatabase(t, source.server)
	wantRefusal(t, optionsThrough(poolerFor(t, db, pgbouncertest.Statement, 2), db, source.dump(t), oneJob), "transaction or session mode")
}

func TestPlainSQLThroughATransactionPooler(t *testing.T) {
	t.Parallel()
	source := sourceDatabase(t, sharedServer(t, installed), storeScript)
	db := newDatabase(t, source.server)
	pooler := poolerFor(t, db, pgbouncertest.Transaction, 2)
	stop := otherClient(t, pooler.URL(db.name))
	defer stop()

	ownSession := saveScript(t, "CREATE TABLE first ();\nCREATE TEMP TABLE scratch ();\n")
	wantRefusal(t, optionsThrough(pooler, db, ownSession, fourJobs), "line 2: from here on the script may rely on its session")
	mustSucceed(t, optionsThrough(pooler, db, source.dump(t, "-Fp"), fourJobs))
	outcome{snapshot: source.snapshot(t)}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
}

func TestPartsAndHooksThroughATransactionPooler(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	db := newDatabase(t, source.server)
	pooler := poolerFor(t, db, pgbouncertest.Transaction, 2)
	stop := otherClient(t, pooler.URL(db.name))
	defer stop()

	wantRefusal(t, swapOptions(pooler.URL(db.name), source.dump(t)), "transaction pooler")
	o := optionsThrough(pooler, db, source.dump(t), fourJobs)
	o.Select.Tables, o.Load.Where = []string{"big"}, "id <= 7"
	o.Hooks.After = saveScript(t, "SET work_mem = '7MB';")
	wantRefusal(t, o, "transaction pooler")
	o.Hooks.After = ""
	mustSucceed(t, o)
	db.want(t, "SELECT count(*) FROM big", "7")
}

// The process that the restore began on may be another client's by now, and so would its blockers be.
func TestNoBlockerIsNamedThroughATransactionPooler(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, "CREATE TABLE item AS SELECT 1 AS id")
	o := optionsThrough(poolerFor(t, db, pgbouncertest.Transaction, 2), db, db.dump(t), oneJob)
	o.Statements.Clean, o.OnProgress = true, func(restore.Progress) {}
	warnings := warningsOf(&o)
	holder := holdOpen(t, db, "BEGIN; TABLE item")
	release := holder.Exec(t.Context(), "SELECT pg_sleep(3); ROLLBACK")
	mustSucceed(t, o)
	restoretest.Require(t, release.Close())
	if len(*warnings) > 0 {
		t.Errorf("warnings: %q", *warnings)
	}
}
