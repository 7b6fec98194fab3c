package restore_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// staging is a database that holds the table old, and belongs to an ordinary role with CREATEDB.
type staging struct {
	db, lobby database
	owner     string
}

func newStaging(t *testing.T, name, clauses string) staging {
	t.Helper()
	s := sharedServer(t, installed)
	st := staging{db: database{s, uniqueName(name)}, lobby: database{s, "postgres"}, owner: uniqueName("owner")}
	st.lobby.exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN CREATEDB; CREATE DATABASE %s OWNER %[1]s %[3]s", st.owner, quoted(st.db.name), clauses))
	t.Cleanup(func() {
		for _, suffix := range []string{"", "_previous", "_pgrush_new", "_pgrush_old"} {
			st.lobby.exec(t, "DROP DATABASE IF EXISTS "+quoted(st.db.name+suffix)+" (FORCE)")
		}
	})
	st.db.exec(t, "SET ROLE "+st.owner+"; CREATE TABLE old AS SELECT 'old' AS v")
	return st
}

func (st staging) beside(suffix string) database { return database{st.db.server, st.db.name + suffix} }

func (db database) urlAs(t *testing.T, role string) string {
	t.Helper()
	u, err := url.Parse(db.url())
	restoretest.Require(t, err)
	query := u.Query()
	query.Set("user", role)
	u.User, u.RawQuery = nil, query.Encode()
	return u.String()
}

func swapOptions(url, archive string) restore.Options {
	o := resumable(url, archive, "")
	o.Load.Resume, o.Load.Swap, o.Statements.NoOwner, o.Select.NoPrivileges = false, true, true, true
	o.Load.DropPrevious = true
	return o
}

func (st staging) options(t *testing.T, archive string) restore.Options {
	t.Helper()
	return swapOptions(st.db.urlAs(t, st.owner), archive)
}

// wantBeside checks which of a swap's other databases exist.
func (st staging) wantBeside(t *testing.T, suffixes string) {
	t.Helper()
	st.lobby.want(t, fmt.Sprintf("SELECT string_agg(substr(datname, length($$%s$$) + 1), ' ' ORDER BY datname) FROM pg_database WHERE starts_with(datname, $$%[1]s_$$)", st.db.name), suffixes)
}

func connectTo(t *testing.T, url string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func TestSwapKeepsWhatTheServerKnowsOfTheTarget(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	st := newStaging(t, `Odd "name'; \ `, "TEMPLATE template0 ENCODING LATIN1 CONNECTION LIMIT 50")
	st.lobby.exec(t, strings.NewReplacer("@db", quoted(st.db.name), "@", st.owner).Replace(`
		CREATE ROLE @app LOGIN; CREATE ROLE @reader; GRANT @app TO @; COMMENT ON DATABASE @db IS 'it''s \ staging';
		REVOKE ALL ON DATABASE @db FROM PUBLIC; GRANT CONNECT, TEMP ON DATABASE @db TO @app WITH GRANT OPTION;
		SET ROLE @app; GRANT CONNECT ON DATABASE @db TO @reader; RESET ROLE;
		ALTER DATABASE @db SET search_path = '$user', 'a, "b"', public; ALTER DATABASE @db SET datestyle = 'SQL, DMY';
		ALTER DATABASE @db SET default_transaction_read_only = on; ALTER ROLE @ IN DATABASE @db SET search_path = ''`))
	properties := fmt.Sprintf(`SELECT datdba, encoding, datcollate, datconnlimit, datacl, shobj_description(oid, 'pg_database'),
		(SELECT array_agg(setrole || ' ' || c ORDER BY setrole, c) FROM pg_db_role_setting, unnest(setconfig) c WHERE setdatabase = d.oid)
		FROM pg_database d WHERE datname = $$%s$$`, st.db.name)
	want := st.lobby.exec(t, properties)

	app := connectTo(t, st.db.urlAs(t, st.owner+"app"))
	var during, early error
	report := mustSucceed(t, onMessage(st.options(t, source.dump(t)), "processing data", func() {
		during = app.Exec(t.Context(), "TABLE pg_am").Close()
		_, early = pgconn.Connect(t.Context(), st.beside("_pgrush_new").urlAs(t, st.owner+"app"))
	}))
	if during != nil || early == nil || !strings.Contains(early.Error(), "permission denied") {
		t.Errorf("during the restore, the application got %v from the target and %v from the new database", during, early)
	}
	if app.Exec(t.Context(), "SELECT").Close() == nil || report.Previous != st.db.name+"_previous" {
		t.Errorf("the application's session lives, or the old database is not %q", report.Previous)
	}
	st.lobby.want(t, properties, want)
	st.db.want(t, "SELECT count(*), to_regclass('old') FROM big", "20000|")
	st.beside("_previous").want(t, "TABLE old", "old")

	reader := connectTo(t, st.beside("_previous").urlAs(t, st.owner+"app"))
	mustSucceed(t, st.options(t, source.dump(t)))
	st.lobby.want(t, properties, want)
	st.beside("_previous").want(t, "SELECT count(*) FROM big", "20000")
	st.wantBeside(t, "_previous")
	if reader.Exec(t.Context(), "SELECT").Close() == nil {
		t.Error("the earlier previous database still has a session")
	}
}

func TestSwapKeepsTheLocaleProvider(t *testing.T) {
	t.Parallel()
	needsVersion(t, 17)
	st := newStaging(t, "staging", "TEMPLATE template0 LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'")
	mustSucceed(t, st.options(t, sourceOf(t, "CREATE TABLE fresh ()").dump(t)))
	st.db.want(t, "SELECT datlocprovider, datlocale, to_regclass('fresh') FROM pg_database WHERE datname = current_database()", "b|C.UTF-8|fresh")
}

func TestSwapSaysUpFrontWhatStopsIt(t *testing.T) {
	t.Parallel()
	archive := sourceOf(t, "CREATE TABLE fresh ()").dump(t)
	for words, c := range map[string]struct{ setUp, beside, session string }{
		"CREATEDB":               {setUp: "ALTER ROLE @ NOCREATEDB"},
		"who owns database":      {setUp: "ALTER DATABASE @db OWNER TO postgres"},
		"that pgrush left it":    {setUp: "CREATE DATABASE @db_previous OWNER @", beside: "_previous"},
		"have that role drop it": {setUp: "CREATE DATABASE @db_pgrush_new", beside: "_pgrush_new"},
		"SET log_statement":      {setUp: "ALTER DATABASE @db SET log_statement = 'ddl'"},
		"pg_signal_backend":      {setUp: "CREATE ROLE @other LOGIN", session: "other"},
	} {
		parallel(t, words, func(t *testing.T) {
			st := newStaging(t, "staging", "")
			st.lobby.exec(t, strings.NewReplacer("@db", st.db.name, "@", st.owner).Replace(c.setUp))
			if c.session != "" {
				connectTo(t, st.db.urlAs(t, st.owner+c.session))
			}
			report, err := restore.Run(t.Context(), st.options(t, archive))
			if !errors.Is(err, restore.ErrRefused) || !strings.Contains(err.Error(), words) || len(report.Entries) > 0 {
				t.Errorf("got %v after %d entries", err, len(report.Entries))
			}
			st.db.want(t, "TABLE old", "old")
			st.wantBeside(t, c.beside)
		})
	}
}

func TestSwapDryRunChecksAndCreatesNothing(t *testing.T) {
	t.Parallel()
	st := newStaging(t, "staging", "")
	o := st.options(t, sourceOf(t, strings.ReplaceAll(bigTable, "big", "old")).dump(t))
	warnings := warningsOf(&o)
	plan, err := restore.DryRun(t.Context(), o, true)
	restoretest.Require(t, err)
	if plan.Tables[0].Method != "split" || len(*warnings) > 0 {
		t.Errorf("the plan is not one for an empty database: %+v, %q", plan.Tables, *warnings)
	}
	st.wantBeside(t, "")
	st.lobby.exec(t, "ALTER ROLE "+st.owner+" NOCREATEDB")
	if _, err := restore.DryRun(t.Context(), o, true); !errors.Is(err, restore.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyASuccessIsSwappedIn(t *testing.T) {
	t.Parallel()
	archive := sourceOf(t, "CREATE TABLE fresh AS SELECT 1").dump(t)
	st := newStaging(t, "staging", "")
	app := connectTo(t, st.db.urlAs(t, st.owner))

	o := st.options(t, archive)
	o.Select.ExcludeTables = []string{"*"}
	wantRefusal(t, o, "empty database")
	st.wantBeside(t, "")

	o = st.options(t, archive)
	o.Statements.NoOwner, o.Load.Resume = false, true
	warnings := warningsOf(&o)
	report := mustRun(t, o)
	if report.Status != restore.StatusErrors || report.Previous != "" || !strings.Contains(strings.Join(*warnings, "\n"), "was not swapped") {
		t.Errorf("%s, %q, warnings %q", report.Status, report.Previous, *warnings)
	}
	restoretest.Require(t, app.Exec(t.Context(), "TABLE old").Close())
	st.wantBeside(t, "_pgrush_new")

	// The failed entries are tried again, although the run was resumable.
	o.Statements.NoOwner = true
	mustSucceed(t, o)
	st.db.want(t, "TABLE fresh", "1")
	st.wantBeside(t, "_previous")
}

func TestSwapContinuesUnderResume(t *testing.T) {
	t.Parallel()
	st := newStaging(t, "staging", "")
	o := st.options(t, sourceOf(t, bigTable+"CREATE INDEX late ON big (id)").dump(t))
	o.Load.Resume, o.Load.Jobs = true, 1
	stopAt(t, o, "creating INDEX")
	stopAt(t, o, "ending the sessions")
	st.db.want(t, "TABLE old", "old")
	report := mustSucceed(t, o)
	wantMethod(t, report, "TABLE DATA", "big", "resumed")
	wantMethod(t, report, "INDEX", "late", "resumed")
	st.db.want(t, "SELECT count(*), to_regnamespace('pgrush_ledger') FROM big", "20000|")
}

func TestOneSwapAtATime(t *testing.T) {
	slow(t)
	t.Parallel()
	st := newStaging(t, "staging", "")
	o := st.options(t, sourceOf(t, "CREATE TABLE fresh AS SELECT 1").dump(t))
	mustSucceed(t, onMessage(o, "processing data", func() { wantRefusal(t, o, "another pgrush --swap") }))
	st.db.want(t, "TABLE fresh", "1")
}

// swapVariable holds a URL, an archive and whether to resume, on three lines.
const swapVariable = "PGRUSH_SWAP_JOB"

// TestSwapProcess is the process that TestKilledSwaps kills. It prints a line for each event.
func TestSwapProcess(t *testing.T) {
	job := strings.Split(os.Getenv(swapVariable), "\n")
	if len(job) < 3 {
		return
	}
	o := swapOptions(job[0], job[1])
	o.Load.Resume = job[2] == "true"
	o.OnEvent = func(e restore.Event) { fmt.Printf("%.200q\n", e.Message) }
	mustSucceed(t, o)
}

// swapUntil kills a swap a while after some events, and returns them all. With 0 events it must succeed.
func swapUntil(t *testing.T, o restore.Options, events int, pause time.Duration) (log []string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSwapProcess$")
	cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%s\n%s\n%t", swapVariable, o.Target.Database, o.Source.Path, o.Load.Resume), "TMPDIR="+t.TempDir())
	out, err := cmd.StdoutPipe()
	restoretest.Require(t, err)
	restoretest.Require(t, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		log = append(log, lines.Text())
		if len(log) == events {
			time.Sleep(pause)
			_ = cmd.Process.Kill() // it may have finished
		}
	}
	if err := cmd.Wait(); err != nil && (events == 0 || cmd.ProcessState.Exited()) {
		t.Fatalf("the swap failed: %q", log)
	}
	return log
}

func TestKilledSwaps(t *testing.T) {
	slow(t)
	t.Parallel()
	count := repeats(t, "PGRUSH_SWAP_KILLS", 4, 4)
	archive := sourceOf(t, keyedTable).dump(t)
	st := newStaging(t, "staging", "")
	o := st.options(t, archive)
	log := swapUntil(t, o, 0, 0)
	swapping := 1 + slices.IndexFunc(log, func(line string) bool { return strings.Contains(line, "ending the sessions") })
	wantNew := st.db.snapshot(t)

	outcomes := map[string]int{}
	for seed := range count {
		st.db.exec(t, fmt.Sprintf("SET ROLE %s; CREATE TABLE stamp AS SELECT %d", st.owner, seed))
		wantOld := st.db.snapshot(t)
		app := connectTo(t, st.db.urlAs(t, st.owner))

		// Half of the kills aim at the swap itself, which takes some tenths of a second.
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		events, pause := 1+random.IntN(swapping), time.Duration(random.IntN(30))*time.Millisecond
		if seed%2 == 1 {
			events, pause = swapping, time.Duration(random.IntN(400))*time.Millisecond
		}
		o.Load.Resume = seed%4 >= 2
		log := swapUntil(t, o, events, pause)
		_ = app.Close(t.Context())
		// A commit that was sent may yet take effect.
		await(t, func() bool {
			return st.lobby.exec(t, "SELECT count(*) FROM pg_stat_activity WHERE usename = '"+st.owner+"' AND datname = 'postgres'") == "0"
		})

		switch st.db.snapshot(t) {
		case wantNew:
			outcomes["new"]++
			st.beside("_previous").want(t, "TABLE stamp", strconv.Itoa(seed))
			continue
		case wantOld:
			outcomes["old"]++
			st.beside("_previous").want(t, "SELECT 'kept'", "kept")
		default:
			t.Fatalf("seed %d: the target is neither old nor new after %q", seed, log)
		}
		swapUntil(t, o, 0, 0)
		outcome{snapshot: wantNew}.mustEqual(t, outcome{snapshot: st.db.snapshot(t)})
		st.wantBeside(t, "_previous")
	}
	t.Logf("after the kill, the target was %v", outcomes)
}
