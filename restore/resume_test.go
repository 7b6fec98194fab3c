package restore_test

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// guardedUnlogged has everything that would act on rows loaded a second time.
const guardedUnlogged = `CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY, parent int REFERENCES fleeting, v text);
	INSERT INTO fleeting SELECT g, NULLIF(g - 1, 0), md5(g::text) FROM generate_series(1, 3000) g;
	CREATE UNLOGGED TABLE early (id int REFERENCES fleeting); INSERT INTO early VALUES (1);
	ALTER TABLE fleeting ADD CONSTRAINT small CHECK (id < 10) NOT VALID; COMMENT ON CONSTRAINT small ON fleeting IS 'too late';
	CREATE FUNCTION blank() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.v := NULL; RETURN NEW; END';
	CREATE TRIGGER blank BEFORE INSERT ON fleeting FOR EACH ROW EXECUTE FUNCTION blank();
	ALTER TABLE fleeting ENABLE ROW LEVEL SECURITY;
	CREATE DOMAIN positive AS int; CREATE UNLOGGED TABLE negative AS SELECT (-1)::positive;
	ALTER DOMAIN positive ADD CHECK (VALUE > 0) NOT VALID;
	ALTER TABLE stock_new_0 SET UNLOGGED;`

func script(t *testing.T, prefixes ...string) (sql string) {
	t.Helper()
	for _, prefix := range prefixes {
		text, err := os.ReadFile(hardCase(t, prefix))
		restoretest.Require(t, err)
		sql += string(text)
	}
	return sql
}

func resumable(url, archive, flags string) restore.Options {
	return restore.Options{
		Source: restore.Source{Path: archive}, Target: restore.Target{Database: url},
		Statements: restore.Statements{Clean: strings.Contains(flags, "c"), IfExists: strings.Contains(flags, "c"), Create: strings.Contains(flags, "C")},
		Load:       restore.Load{Jobs: 3, Split: 16 << 10, Resume: true},
	}
}

// resumableVariable holds a URL, an archive and flags, on three lines. It makes
// the test binary run resumableProcess in place of the tests.
const resumableVariable = "PGRUSH_RESUMABLE"

// resumableProcess is the process that TestInterruptions interrupts. It prints a line for each event.
func resumableProcess(job string) (exitStatus int) {
	fields := strings.Split(job, "\n")
	o := resumable(fields[0], fields[1], fields[2])
	o.OnEvent = func(e restore.Event) { fmt.Printf("%.200q\n", e.Message) }
	// The limit only turns a deadlock into a failure.
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	report, err := restore.Run(ctx, o)
	if ctx.Err() != nil || err != nil || len(report.Errors) > 0 {
		fmt.Printf("failed: %v %+v\n", err, report.Errors)
		return 1
	}
	return 0
}

// runUntil starts a restore in a process of its own, interrupts it after some
// events, and returns its output and whether it succeeded all the same.
func runUntil(t *testing.T, url, archive, flags string, events int, interrupt func(*os.Process)) (log []string, succeeded bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), resumableVariable+"="+url+"\n"+archive+"\n"+flags, "TMPDIR="+t.TempDir())
	out, err := cmd.StdoutPipe()
	restoretest.Require(t, err)
	restoretest.Require(t, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		log = append(log, lines.Text())
		if len(log) == events {
			interrupt(cmd.Process)
		}
	}
	return log, cmd.Wait() == nil
}

func TestInterruptions(t *testing.T) {
	t.Parallel()
	count := repeats(t, "PGRUSH_INTERRUPTIONS", 4, 9)
	s := ownServer(t, forgetful)
	lobby, db := database{s, "postgres"}, database{s, "shop"}
	lobby.exec(t, "CREATE DATABASE shop; ALTER DATABASE shop SET work_mem = '5MB'")
	db.exec(t, script(t, "01", "03", "06", "05")+keyedTable+guardedUnlogged+script(t, "04"))
	archive := db.dump(t)
	reset := func(flags string) string {
		lobby.exec(t, "DROP DATABASE shop (FORCE)")
		if flags == "C" {
			return lobby.url()
		}
		lobby.exec(t, "CREATE DATABASE shop")
		if flags != "" {
			db.exec(t, keyedTable+"DROP TABLE child; DROP INDEX a_index; CREATE DOMAIN positive AS int")
		}
		if flags == "cC" {
			return lobby.url()
		}
		return db.url()
	}
	want, events := map[string]string{}, map[string]int{}
	modes := []string{"", "c", "", "C", "", "cC", ""}

	for seed := range count {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		flags := modes[seed%len(modes)]
		if want[flags] == "" {
			log, ok := runUntil(t, reset(flags), archive, flags, 0, nil)
			if !ok {
				t.Fatalf("an undisturbed restore failed: %q", log[max(len(log)-5, 0):])
			}
			want[flags], events[flags] = db.snapshot(t), len(log)
		}
		url, after, pause := reset(flags), 1+random.IntN(events[flags]), time.Duration(random.IntN(30))*time.Millisecond
		log, finished := runUntil(t, url, archive, flags, after, func(p *os.Process) {
			time.Sleep(pause)
			switch seed % 3 {
			case 0:
				_ = p.Kill()
			case 1:
				lobby.exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'pgrush' ORDER BY random() LIMIT 2")
			case 2:
				if seed%2 == 0 {
					_ = p.Kill()
				}
				crash(t, s)
			}
		})
		tooLate := finished && !strings.Contains(strings.Join(log, "\n"), "continuing from a ledger")
		if !finished {
			// A run that was stopped after its last commit has nothing to resume.
			report, err := restore.Run(t.Context(), resumable(url, archive, flags))
			tooLate = err != nil && strings.Contains(err.Error(), "no ledger")
			if len(report.Errors) > 0 || err != nil && !tooLate {
				t.Fatalf("seed %d: resuming after %s: %v %+v", seed, log[after-1], err, report.Errors)
			}
		}
		if tooLate && seed%3 == 2 {
			t.Logf("seed %d: the crash came after the restore, and took its unlogged rows", seed)
			continue
		}
		got := db.snapshot(t)
		outcome{snapshot: want[flags]}.mustEqual(t, outcome{snapshot: got})
		if t.Failed() {
			t.Fatalf("seed %d, flags %q: interrupted after %s; finished by itself: %v", seed, flags, log[after-1], finished)
		}
	}
}

// stopAt runs a restore that is cancelled at the first event that contains text.
func stopAt(t *testing.T, o restore.Options, text string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if report, err := restore.Run(ctx, onMessage(o, text, cancel)); report.Status != restore.StatusInterrupted {
		t.Fatalf("the run was not interrupted at %q: %v", text, err)
	}
}

func wantRefusal(t *testing.T, o restore.Options, words string) {
	t.Helper()
	if _, err := restore.Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error about %q", err, words)
	}
}

func TestResumeRepeatsNothingAndKeepsErrors(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable+"CREATE VIEW blocked AS SELECT 1")
	db := newDatabase(t, source.server)
	db.exec(t, "CREATE TABLE blocked (); ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC; ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC")
	o := resumable(db.url(), source.dump(t), "")
	stopAt(t, o, "creating FK CONSTRAINT")
	db.want(t, `SELECT has_schema_privilege('public', 'pgrush_ledger', 'USAGE') OR has_table_privilege('public', 'pgrush_ledger.step', 'SELECT')`, "f")
	const files = "SELECT relname, relfilenode FROM pg_class WHERE relname IN ('big', 'z_key', 'a_index') ORDER BY 1"
	before := db.exec(t, files)

	// A dump of the half-restored database does not bring the ledger along.
	elsewhere := newDatabase(t, source.server)
	mustSucceed(t, optionsInto(elsewhere, db.dump(t), oneJob))
	elsewhere.want(t, "SELECT to_regnamespace('pgrush_ledger') IS NULL", "t")

	other := o
	other.Select.NoComments, other.Statements.NoOwner = true, true
	wantRefusal(t, other, "different options")
	other = o
	other.Source.Path = sourceOf(t, bigTable).dump(t)
	wantRefusal(t, other, "different archive")

	o.Load.Jobs = 1
	report := mustRun(t, o)
	if report.Status != restore.StatusErrors || len(report.Errors) != 2 || report.Errors[0].SQLState != "42P07" || report.Rows != 0 {
		t.Errorf("%d rows, errors: %+v", report.Rows, report.Errors)
	}
	wantMethod(t, report, "TABLE DATA", "big", "resumed")
	db.want(t, files, before)
	db.want(t, "SELECT to_regnamespace('pgrush_ledger') IS NULL", "t")
	wantRefusal(t, o, "already holds rows")
	db.want(t, "SELECT count(*) FROM big", "20000")
}

func TestResumeAfterACrashReloadsUnloggedTables(t *testing.T) {
	t.Parallel()
	s := ownServer(t, map[string]string{"synchronous_commit": "on"})
	source := sourceOf(t, script(t, "01")+guardedUnlogged+script(t, "04"))
	tr := trial{server: source.server, archive: source.dump(t)}
	want := tr.judge(t).clean(t)
	db := newDatabase(t, s)
	o := resumable(db.url(), tr.archive, "")
	stopAt(t, o, `creating MATERIALIZED VIEW DATA "public.m_a_third"`)
	db.exec(t, "CHECKPOINT")
	crash(t, s)
	db.want(t, "SELECT count(*) FROM fleeting", "0")
	mustSucceed(t, o)
	want.exits = nil
	want.mustEqual(t, outcome{snapshot: db.snapshot(t)})
}

func TestResumeAttachesAnIndexThatWasBuilt(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable)
	db := newDatabase(t, source.server)
	o := resumable(db.url(), source.dump(t), "")
	stopAt(t, o, `creating CONSTRAINT "public.big z_key"`)
	const key = "SELECT relfilenode, (SELECT count(*) FROM pg_constraint WHERE conname = 'z_key') FROM pg_class WHERE relname = 'z_key'"
	file, constraints, _ := strings.Cut(db.exec(t, key), "|")
	if constraints != "0" {
		t.Fatal("the key was attached already")
	}
	o.Load.Jobs = 1
	mustSucceed(t, o)
	db.want(t, key, file+"|1")
}

func TestResumeRetriesTheEntryThatStoppedIt(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+"CREATE TABLE blocked AS SELECT 1")
	db := newDatabase(t, source.server)
	db.exec(t, "CREATE VIEW blocked AS SELECT 1 WHERE false")
	o := resumable(db.url(), source.dump(t), "")
	o.Statements.TransactionSize = 5
	wantRefusal(t, o, "already exists")
	db.exec(t, "DROP VIEW blocked")
	mustSucceed(t, o)
	db.want(t, "SELECT (SELECT count(*) FROM big), (SELECT count(*) FROM blocked)", "20000|1")
}

func TestResumeNeverDoublesRowsThatCleanCouldNotDrop(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	db := newDatabase(t, source.server, "TEMPLATE", source.name)
	db.exec(t, "CREATE VIEW holder AS TABLE big")
	report := mustRun(t, resumable(db.url(), source.dump(t), "c"))
	if last := report.Errors[len(report.Errors)-1]; !last.DataLost {
		t.Errorf("errors: %+v", report.Errors)
	}
	db.want(t, "SELECT count(*) FROM big", "20000")
}

func TestResumeSeesRowsInPartitions(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, "CREATE TABLE big (id int, n int, v text) PARTITION BY LIST (n); CREATE TABLE rest PARTITION OF big DEFAULT")
	o := resumable(db.url(), sourceOf(t, bigTable).dump(t, "-a"), "")
	mustSucceed(t, o)
	wantRefusal(t, o, "already holds rows")
}

func TestResumeRefusesALedgerThatOutlivedItsTables(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, keyedTable)
	db := newDatabase(t, source.server)
	o := resumable(db.url(), source.dump(t), "")
	stopAt(t, o, "creating FK CONSTRAINT")
	db.exec(t, "TRUNCATE big CASCADE")
	wantRefusal(t, o, `"public.big" was restored, but it is empty`)
	db.exec(t, "DROP TABLE child")
	wantRefusal(t, o, `"public.child" was restored, but it is missing`)
}

func TestResumeAdoptsOnlyTheDatabaseThatItWouldCreate(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, "CREATE TABLE t AS SELECT 1")
	lobby, archive := database{db.server, "postgres"}, db.dump(t)
	for encoding, errors := range map[string]int{"UTF8": 0, "SQL_ASCII": 1} {
		db.drop(t)
		lobby.exec(t, "CREATE DATABASE "+db.name+" TEMPLATE template0 ENCODING "+encoding)
		if report := mustRun(t, resumable(lobby.url(), archive, "C")); len(report.Errors) != errors {
			t.Errorf("%s: errors: %+v", encoding, report.Errors)
		}
	}
}

func TestResumeKeepsOutASecondRun(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	o := resumable(newDatabase(t, source.server).url(), source.dump(t), "")
	tried := false
	mustSucceed(t, onMessage(o, "processing data", func() {
		tried = true
		wantRefusal(t, o, "another pgrush")
	}))
	if !tried {
		t.Error("no second run was tried")
	}
}

func TestResumeNeedsThePrivilegeToCreateItsLedger(t *testing.T) {
	t.Parallel()
	role := uniqueName("role")
	db := sourceOf(t, "CREATE ROLE "+role)
	o := resumable(db.url(), sourceOf(t, bigTable).dump(t), "")
	o.Statements.Role = role
	wantRefusal(t, o, "grant CREATE")
}

func TestResumeUnderOtherUsers(t *testing.T) {
	t.Parallel()
	source := sourceDatabase(t, sharedServer(t, installed), hardCase(t, "09"))
	peer, db := newDatabase(t, source.server), newDatabase(t, source.server)
	db.exec(t, "GRANT CREATE ON DATABASE "+db.name+", "+peer.name+" TO case_owner")
	want := trial{archive: source.dump(t), flags: "--use-set-session-authorization"}.pgRestoreInto(t, peer).clean(t)
	want.snapshot = peer.snapshot(t)
	o := resumable(db.url(), source.dump(t), "")
	o.Statements.UseSetSessionAuthorization = true
	stopAt(t, o, "creating POLICY")
	mustSucceed(t, o)
	want.mustEqual(t, outcome{exits: want.exits, snapshot: db.snapshot(t)})
	db.want(t, "SELECT count(*), (SELECT count(*) FROM pg_policy) FROM app.secret", "3000|2")
}

// The files hold a target as a release left it, and the archive that it was restoring.
func TestLedgerFormat1StillOpens(t *testing.T) {
	t.Parallel()
	left, err := os.ReadFile("testdata/ledger-format-1.sql")
	restoretest.Require(t, err)
	db := newDatabase(t, sharedServer(t, installed))
	db.exec(t, string(left))
	report := mustRun(t, resumable(db.url(), "testdata/ledger-format-1.dump", ""))
	if len(report.Errors) != 1 || report.Errors[0].Entry.Name != "blocked" || report.Errors[0].SQLState != "42P07" {
		t.Errorf("errors: %+v", report.Errors)
	}
	db.want(t, `SELECT (SELECT count(*) FROM loaded), (SELECT count(*) FROM split), (SELECT count(*) FROM pending),
		(SELECT contype FROM pg_constraint WHERE conname = 'loaded_pkey'), to_regnamespace('pgrush_ledger') IS NULL`, "3|3|3|p|t")
}

func TestLedgerFormat2StillOpens(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	db.exec(t, readFile(t, "testdata/ledger-format-2.sql"))
	report := mustRun(t, resumable(db.url(), "testdata/ledger-format-2.dump", ""))
	if len(report.Errors) != 1 || report.Errors[0].Entry.Name != "inserted" || report.Errors[0].SQLState != "23514" {
		t.Errorf("errors: %+v", report.Errors)
	}
	db.want(t, "SELECT ARRAY(TABLE inserted ORDER BY 1), ARRAY(TABLE split ORDER BY 1)", "{1,3,4,5}|{1,2,3,99}")
}
