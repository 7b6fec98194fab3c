package restore_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const (
	clusterRoles = `CREATE ROLE clerk LOGIN PASSWORD 'hunter2'; CREATE ROLE staff; GRANT staff TO clerk; ALTER ROLE clerk SET work_mem = '7MB'; COMMENT ON ROLE staff IS 'all';`
	// The second name needs the long form of \connect.
	oddDatabase  = `it's "odd"`
	clusterSetUp = clusterRoles + `CREATE DATABASE shop OWNER clerk; ALTER DATABASE shop SET work_mem = '5MB';
		CREATE DATABASE "it's ""odd"""; CREATE DATABASE zoo; CREATE TABLE in_postgres AS SELECT 1 AS one;
		\connect shop
		` + twoTables + `GRANT SELECT ON big TO staff; SELECT lo_from_bytea(7, repeat('ab', 30000)::bytea);
		\connect zoo
		CREATE TABLE animal AS SELECT generate_series(1, 5000) AS id; ALTER TABLE animal ADD PRIMARY KEY (id);
		\connect -reuse-previous=on "dbname='it\'s ""odd""'"
		CREATE TABLE odd AS SELECT 1 AS one;`
)

// describeCluster is a snapshot of the roles and of every database.
func describeCluster(t *testing.T, s *restoretest.Server) string {
	t.Helper()
	lobby := database{s, "template1"}
	text := lobby.exec(t, `SELECT rolname, rolcanlogin, rolpassword, shobj_description(oid, 'pg_authid') FROM pg_authid ORDER BY 1;
		SELECT roleid::regrole::text, member::regrole::text FROM pg_auth_members ORDER BY 1, 2; SELECT rolname, rolconfig FROM pg_roles ORDER BY 1;
		SELECT datname, datdba::regrole, datistemplate FROM pg_database ORDER BY 1`)
	for name := range strings.Lines(lobby.exec(t, "SELECT datname FROM pg_database WHERE datallowconn ORDER BY 1")) {
		text += database{s, strings.TrimSpace(name)}.snapshot(t)
	}
	return text
}

func emptyCluster(t *testing.T, s *restoretest.Server) {
	t.Helper()
	database{s, "postgres"}.exec(t, `SELECT format('DROP DATABASE %I (FORCE)', datname) FROM pg_database WHERE datname !~ '^(postgres|template.)$' \gexec
		DROP TABLE IF EXISTS in_postgres; DROP SCHEMA IF EXISTS pgrush_ledger CASCADE; DROP ROLE IF EXISTS clerk, staff;`)
}

func dumpAll(t *testing.T, s *restoretest.Server, flags ...string) string {
	t.Helper()
	text, err := s.Command("pg_dumpall", flags...).Output()
	restoretest.Require(t, err)
	return saveScript(t, string(text))
}

// TestPlainClusters has a server to itself, so its cases run in turn.
func TestPlainClusters(t *testing.T) {
	t.Parallel()
	s := ownServer(t, forgetful)
	lobby := database{s, "postgres"}
	lobby.exec(t, clusterSetUp)
	all, cleaning, want := dumpAll(t, s), dumpAll(t, s, "--clean"), outcome{snapshot: describeCluster(t, s)}
	shop, creating := database{s, "shop"}.snapshot(t), database{s, "shop"}.dump(t, "-Fp", "--create", "--clean", "--if-exists")
	mustRestore := func(t *testing.T, o restore.Options) {
		t.Helper()
		if _, messages, err := runPlain(t, o); err != nil || len(messages) > 0 {
			t.Fatalf("got %v and %q", err, messages)
		}
	}

	t.Run("whole", func(t *testing.T) {
		emptyCluster(t, s)
		mustRestore(t, plainOptions(t, lobby, all, "", splitUp))
		want.mustEqual(t, outcome{snapshot: describeCluster(t, s)})
	})
	t.Run("a dump that creates its database", func(t *testing.T) {
		mustRestore(t, plainOptions(t, lobby, creating, "", fromPipe))
		outcome{snapshot: shop}.mustEqual(t, outcome{snapshot: database{s, "shop"}.snapshot(t)})
	})
	t.Run("one database", func(t *testing.T) {
		db := newDatabase(t, s)
		o := plainOptions(t, db, cleaning, "", fromPipe)
		o.Select.FromDatabase = oddDatabase
		mustRestore(t, o)
		if got := db.exec(t, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"); got != "odd" {
			t.Errorf("the tables are %q", got)
		}
	})
	t.Run("a database that cannot be created", func(t *testing.T) {
		emptyCluster(t, s)
		broken := saveScript(t, strings.Replace(readFile(t, all), "DATABASE shop WITH TEMPLATE = template0", "DATABASE shop WITH TEMPLATE = nothing", 1))
		_, messages, err := runPlain(t, plainOptions(t, lobby, broken, "", fromPipe))
		skipped := slices.DeleteFunc(messages, func(m string) bool { return !strings.Contains(m, "none of its entries") })
		stray := lobby.exec(t, "SELECT to_regclass('big')") + database{s, "zoo"}.exec(t, "SELECT to_regclass('big'), count(*) FROM animal")
		if err != nil || len(skipped) != 1 || stray != "|5000" {
			t.Errorf("got %v, %q and %q", err, skipped, stray)
		}
	})
	t.Run("--resume keeps its ledger from being dropped", func(t *testing.T) {
		o := plainOptions(t, lobby, cleaning, "", fromPipe)
		o.Load.Resume = true
		if _, _, err := runPlain(t, o); err == nil || !strings.Contains(err.Error(), "where --resume keeps its ledger") {
			t.Errorf("got %v", err)
		}
		database{s, "zoo"}.exec(t, "TABLE animal")
	})
	t.Run("interruptions", func(t *testing.T) { interruptCluster(t, s, all, want) })
	t.Run("over itself, through a script", func(t *testing.T) {
		var script strings.Builder
		_, err := restore.Script(t.Context(), &script, restore.Options{Source: restore.Source{Path: cleaning}})
		restoretest.Require(t, err)
		runPsql(t, lobby, cleaning)
		want := outcome{snapshot: describeCluster(t, s)}
		database{s, "zoo"}.exec(t, "DROP TABLE animal")
		mustRestore(t, plainOptions(t, lobby, saveScript(t, script.String()), "", fromPipe))
		want.mustEqual(t, outcome{snapshot: describeCluster(t, s)})
	})
	t.Run("a database that cannot be replaced", func(t *testing.T) {
		zoo := database{s, "zoo"}
		_, _, err := runPlain(t, plainOptions(t, lobby, edited(t, cleaning, "zoo WITH TEMPLATE = template0", "zoo WITH LC_COLLATE = nowhere"), "", fourJobs))
		if !errors.Is(err, restore.ErrRefused) || !strings.Contains(err.Error(), `database "zoo" would be dropped`) {
			t.Errorf("got %v", err)
		}
		lobby.exec(t, "ALTER DATABASE zoo IS_TEMPLATE true")
		defer lobby.exec(t, "ALTER DATABASE zoo IS_TEMPLATE false")
		_, messages, err := runPlain(t, plainOptions(t, lobby, cleaning, "", fromPipe))
		if err != nil || !slices.ContainsFunc(messages, func(m string) bool { return holds(m, `"zoo" could not be dropped, so none of its entries`) }) {
			t.Errorf("got %v and %q", err, messages)
		}
		zoo.want(t, "SELECT count(*) FROM animal", "5000")
		database{s, "shop"}.want(t, "SELECT count(*) FROM big", "40000")
	})
}

// interruptCluster kills a restore, its connections or its server, and demands that --resume ends in the right cluster.
func interruptCluster(t *testing.T, s *restoretest.Server, script string, want outcome) {
	count := repeats(t, "PGRUSH_INTERRUPTIONS", 2, 4)
	lobby, forms := database{s, "postgres"}, []string{script, gzipped(t, script)}
	emptyCluster(t, s)
	whole, ok := runUntil(t, lobby.url(), script, "", 0, nil)
	if !ok {
		t.Fatalf("an undisturbed restore failed: %q", whole)
	}
	for seed := range count {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		emptyCluster(t, s)
		lobby.exec(t, "CHECKPOINT")
		// The last few events are left out, so that there is something to resume.
		after, pause := 1+random.IntN(len(whole)-3), time.Duration(random.IntN(10))*time.Millisecond
		log, finished := runUntil(t, lobby.url(), forms[random.IntN(2)], "", after, func(p *os.Process) {
			time.Sleep(pause)
			if seed%3 == 1 {
				lobby.exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'pgrush' ORDER BY random() LIMIT 2")
				return
			}
			_ = p.Kill()
			if seed%3 == 2 {
				crash(t, s)
			}
		})
		if !finished && strings.TrimSpace(lobby.exec(t, "SELECT to_regnamespace('pgrush_ledger') IS NOT NULL OR to_regrole('clerk') IS NULL")) == "t" {
			if again, ok := runUntil(t, lobby.url(), forms[random.IntN(2)], "", 0, nil); !ok {
				t.Fatalf("seed %d: after %q, resuming failed: %q", seed, log[max(len(log)-2, 0):], again[max(len(again)-2, 0):])
			}
		}
		want.mustEqual(t, outcome{snapshot: describeCluster(t, s)})
	}
}

func TestResumingAMendedScript(t *testing.T) {
	t.Parallel()
	s, path := twoTablesDump(t)
	db, text := newDatabase(t, s), readFile(t, path)
	resume := func(text string, w way) error {
		o := plainOptions(t, db, saveScript(t, text), "-e", w)
		o.Load.Resume = true
		_, _, err := runPlain(t, o)
		return err
	}
	if err := resume(strings.Replace(text, "USING btree (v)", "USING btree (w)", 1), splitUp); err == nil {
		t.Fatal("a bad index did not stop the restore")
	}
	if err := resume(strings.Replace(text, "\n30000\t", "\n0\tnew\n30000\t", 1), fromPipe); err == nil || !strings.Contains(err.Error(), "a different script") {
		t.Errorf("a dump with other rows: got %v", err)
	}
	restoretest.Require(t, resume(text, fromPipe))
	judged := newDatabase(t, s)
	runPsql(t, judged, path)
	outcome{snapshot: judged.snapshot(t)}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
}

// The scripts from elsewhere make roles and databases, so each restore has a server of its own.
func TestPlainCorpus(t *testing.T) {
	t.Parallel()
	dir := os.Getenv("PGRUSH_PLAIN_CORPUS")
	if dir == "" {
		t.Skip("PGRUSH_PLAIN_CORPUS is not set")
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.sql"))
	if len(paths) == 0 {
		t.Fatalf("%s holds no scripts", dir)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			judge := ownServer(t, nil)
			wantErrors := slices.DeleteFunc(runPsql(t, database{judge, "postgres"}, path), func(m string) bool { return m == `role "postgres" already exists` })
			want := outcome{snapshot: describeCluster(t, judge)}
			for _, w := range plainWays {
				t.Run(w.String(), func(t *testing.T) {
					s := ownServer(t, nil)
					_, messages, err := runPlain(t, plainOptions(t, database{s, "postgres"}, path, "", w))
					messages = slices.DeleteFunc(messages, func(m string) bool { return strings.Contains(m, "none of its entries") })
					if err != nil || fmt.Sprint(messages) != fmt.Sprint(wantErrors) {
						t.Errorf("got %v and %q, want %q", err, messages, wantErrors)
					}
					want.mustEqual(t, outcome{snapshot: describeCluster(t, s)})
				})
			}
		})
	}
}
