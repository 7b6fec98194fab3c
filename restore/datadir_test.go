//go:build unix

package restore_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/internal/testkit/testhost"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// productionSQL makes a cluster with all that lies outside a database. @ stands for a directory.
const productionSQL = `CREATE ROLE "Shop Owner" LOGIN PASSWORD 'SCRAM-SHA-256$4096:c2FsdA==$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=';
CREATE ROLE clerk; CREATE ROLE auditor; GRANT clerk TO "Shop Owner"; ALTER ROLE postgres CONNECTION LIMIT 77;
CREATE TABLESPACE "fast.1" OWNER clerk LOCATION '@';
CREATE DATABASE shop OWNER "Shop Owner" TEMPLATE template0 ENCODING LATIN1;
COMMENT ON DATABASE shop IS 'the DATABASE shop'; REVOKE ALL ON DATABASE shop FROM PUBLIC; GRANT CONNECT ON DATABASE shop TO auditor;
\connect shop
CREATE TABLE t (id int PRIMARY KEY, v text) TABLESPACE "fast.1"; INSERT INTO t SELECT g, chr(233) || g FROM generate_series(1, 500) g;
CREATE INDEX ON t (lower(v)); CREATE MATERIALIZED VIEW m AS TABLE t; CREATE STATISTICS s ON id, v FROM t;
CREATE TABLE p (id int) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p DEFAULT; INSERT INTO p VALUES (1);
ALTER TABLE t OWNER TO "Shop Owner"; GRANT SELECT ON t TO clerk;
ALTER DATABASE shop SET work_mem = '5MB'; ALTER DATABASE shop SET statement_timeout = '1h';`

const (
	databaseFacts = `SELECT datdba::regrole, pg_encoding_to_char(encoding), shobj_description(oid, 'pg_database'),
		has_database_privilege('clerk', oid, 'CONNECT'), has_database_privilege('auditor', oid, 'CONNECT'), current_setting('work_mem')
		FROM pg_database WHERE datname = current_database()`
	shopFacts = `"Shop Owner"|LATIN1|the DATABASE shop|f|t|5MB`
)

// production is a source with its dumps.
type production struct {
	database
	tablespaceDir, globals string
}

func newProduction(t *testing.T) production {
	t.Helper()
	dir := emptyDir(t)
	s := ownServer(t, nil)
	database{s, "postgres"}.exec(t, strings.ReplaceAll(productionSQL, "@", dir))
	return production{database{s, "shop"}, dir, dumpAll(t, s, "--globals-only")}
}

func TestDataDirOfAWholeCluster(t *testing.T) {
	t.Parallel()
	source := newProduction(t)
	archive, untouched := source.dump(t), filesIn(t, source.tablespaceDir)
	t.Cleanup(func() {
		if files := regexp.MustCompile(`PG_\w+`).FindAllString(filesIn(t, source.tablespaceDir), -1); strings.Count(untouched, files[0]) != len(files) {
			t.Errorf("the source's tablespace now holds %v", files)
		}
	})
	const locations = `SELECT replace(pg_tablespace_location(oid), current_setting('data_directory'), 'DIR'), spcowner::regrole FROM pg_tablespace WHERE oid >= 16384`
	const logins = `SELECT string_agg(rolname || ' ' || rolconnlimit, ', ' ORDER BY oid) FROM pg_roles WHERE rolcanlogin`

	parallel(t, "an archive alone", func(t *testing.T) {
		d := intoNewDir(t, installed, archive)
		db := d.restored(t)
		db.want(t, databaseFacts, shopFacts)
		db.want(t, locations, "DIR/tablespaces/fast%2E1|postgres")
		db.want(t, logins, "postgres -1")
		db.want(t, `SELECT string_agg(DISTINCT tablename, ' '), (SELECT count(*) FROM pg_stats_ext) FROM pg_stats WHERE schemaname = 'public'`, "m p p1 t t_lower_idx|1")
		outcome{snapshot: source.snapshot(t)}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
	})
	parallel(t, "with globals, another name, and the user's directories", func(t *testing.T) {
		d, tablespace, wal := intoNewDir(t, installed, archive), emptyDir(t), emptyDir(t)
		d.Globals, d.Target.Database = gzipped(t, source.globals), `o'dd "name"`
		d.DataDir.Tablespaces, d.DataDir.Initdb = map[string]string{"fast.1": tablespace}, []string{"-X", wal}
		db := d.restored(t)
		db.want(t, databaseFacts, shopFacts)
		db.want(t, locations, tablespace+"|clerk")
		db.want(t, logins, "postgres 77, Shop Owner -1")
		db.want(t, "SELECT count(*) FROM t", "500")
		if link, _ := os.Readlink(filepath.Join(d.DataDir.Path, "pg_wal")); link != wal || strings.Contains(filesIn(t, wal)+filesIn(t, tablespace), "pgrush") {
			t.Errorf("pg_wal leads to %s, which holds %s", link, filesIn(t, wal))
		}
	})
	parallel(t, "pg_dumpall from a pipe", func(t *testing.T) {
		d := intoNewDir(t, installed, "")
		d.Source.Reader, d.DataDir.Initdb = pipeFrom(t, dumpAll(t, source.server)), []string{"--locale=C"}
		db := d.restored(t)
		db.want(t, locations, "DIR/tablespaces/fast%2E1|clerk")
		outcome{snapshot: describeCluster(t, source.server)}.mustEqual(t, outcome{snapshot: describeCluster(t, db.server)})
	})
	sampled(t, 2, "one database of pg_dumpall", func(t *testing.T) {
		d := intoNewDir(t, installed, dumpAll(t, source.server))
		d.Select.FromDatabase = "shop"
		d.restored(t).want(t, "SELECT current_database(), current_setting('server_encoding'), count(*) FROM t", "shop|LATIN1|500")
	})
	sampled(t, 2, "a script that creates its database, under another name", func(t *testing.T) {
		d := intoNewDir(t, installed, source.dump(t, "-Fp", "--create"))
		d.Target.Database = "copy"
		db := d.restored(t)
		db.want(t, databaseFacts, shopFacts)
		db.want(t, "SELECT string_agg(datname, ' ' ORDER BY 1) FROM pg_database WHERE oid >= 16384", "copy")
	})
	sampled(t, 2, "a part, in one transaction, with the user's own role", func(t *testing.T) {
		d := intoNewDir(t, installed, archive)
		d.Select.Tables, d.Statements.SingleTransaction, d.Statements.NoTablespaces = []string{"t"}, true, true
		d.Rename.Roles, d.Hooks.Before = map[string]string{"Shop Owner": "mine"}, sqlFile(t, "CREATE ROLE mine LOGIN;")
		d.Hooks.After = sqlFile(t, "DELETE FROM t WHERE id > 7;")
		db := d.restored(t)
		db.want(t, "SELECT count(*), to_regclass('m'), (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'mine') FROM t", "7||t")
		db.want(t, databaseFacts, strings.Replace(shopFacts, `"Shop Owner"`, "mine", 1))
	})
	parallel(t, "a misspelt tablespace", func(t *testing.T) {
		d := intoNewDir(t, installed, archive)
		d.DataDir.Tablespaces = map[string]string{"fast": emptyDir(t)}
		wantRefusal(t, d.Options, `uses tablespace "fast"`)
		d.wantEmpty(t)
	})
	parallel(t, "globals into a running server, twice", func(t *testing.T) {
		db := newDatabase(t, ownServer(t, nil))
		db.exec(t, "CREATE ROLE auditor LOGIN")
		o := optionsInto(db, archive, oneJob)
		o.Globals, o.Statements = dumpAll(t, source.server, "--roles-only"), restore.Statements{NoTablespaces: true, Clean: true, IfExists: true}
		mustSucceed(t, o)
		mustSucceed(t, o)
		db.want(t, logins, "postgres -1, auditor -1, Shop Owner -1")
		db.want(t, "SELECT pg_has_role(relowner, 'clerk', 'MEMBER') FROM pg_class WHERE relname = 't'", "t")
		for words, globals := range map[string]string{"belongs to a database": dumpAll(t, source.server), "is an archive": archive, "drops": dumpAll(t, source.server, "-g", "-c")} {
			o.Globals = globals
			wantRefusal(t, o, words)
		}
	})
}

// The source of these dumps was made by "initdb -U app", and its role postgres is an ordinary one.
func TestDataDirFitsTheDumpToItsOwnCluster(t *testing.T) {
	t.Parallel()
	globals := saveScript(t, `--
-- PostgreSQL database cluster dump
--

CREATE ROLE app;
ALTER ROLE app WITH SUPERUSER LOGIN;
CREATE ROLE postgres;
ALTER ROLE postgres WITH NOSUPERUSER NOLOGIN CONNECTION LIMIT 9;
CREATE ROLE reader;
GRANT reader TO postgres GRANTED BY app;

--
-- PostgreSQL database cluster dump complete
--
`)
	source := database{ownServer(t, nil), "postgres"}
	source.exec(t, "CREATE ROLE wrapping SUPERUSER; CREATE FOREIGN DATA WRAPPER w; ALTER FOREIGN DATA WRAPPER w OWNER TO wrapping")
	script := strings.Replace(readFile(t, source.dump(t, "-Fp", "--create")), "LOCALE = 'C'", "LOCALE = 'no_SUCH.UTF-8'", 1)
	d := intoNewDir(t, installed, saveScript(t, script))
	d.Globals, d.DataDir.Initdb = globals, []string{"--locale=C"}
	db := d.restored(t)
	db.want(t, "SELECT string_agg(concat(rolname, rolsuper, rolcanlogin, rolconnlimit), ' ' ORDER BY rolname) FROM pg_roles WHERE rolsuper", "apptt-1 postgrestt9 wrappingtf-1")
	db.want(t, "SELECT member::regrole, current_database() FROM pg_auth_members WHERE roleid = 'reader'::regrole", "postgres|postgres")
}

func TestDataDirIsPrivateAndLeavesNoLoadingSettings(t *testing.T) {
	t.Parallel()
	d := intoNewDir(t, installed, sourceOf(t, "CREATE TABLE t AS SELECT 1 id").dump(t))
	d.DataDir.Initdb = []string{"-c", "shared_preload_libraries=pg_stat_statements", "--set=cluster_name=it's"}
	d.Hooks.After = sqlFile(t, `CREATE TABLE seen AS SELECT name, setting FROM pg_settings;
		CREATE TABLE socket (mode text); DO $$BEGIN EXECUTE format('COPY socket FROM PROGRAM %L', 'ls -ld ' || current_setting('unix_socket_directories')); END$$;`)
	db := d.restored(t)
	const names = `name IN ('listen_addresses', 'max_logical_replication_workers', 'max_worker_processes', 'fsync', 'wal_level', 'autovacuum', 'shared_preload_libraries')`
	db.want(t, "SELECT string_agg(setting, ' ' ORDER BY name) FROM seen WHERE "+names, "off off  0 0 pg_stat_statements minimal")
	db.want(t, "SELECT left(mode, 10) FROM socket", "drwx------")
	db.want(t, "SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_file_settings WHERE name = 'cluster_name' OR "+names, "it's pg_stat_statements")
	if rules := regexp.MustCompile(`(?m)^(local|host) .*`).FindAllString(readFile(t, filepath.Join(d.DataDir.Path, "pg_hba.conf")), -1); len(rules) < 6 {
		t.Errorf("the rules are %q", rules)
	} else if all := strings.Join(rules, "\n"); !regexp.MustCompile(`^((local .* peer( map=owner)?|host .* scram-sha-256)\n)*$`).MatchString(all + "\n") {
		t.Errorf("the rules are:\n%s", all)
	}
}

// TestDataDirLeadsAStandby also logs in as the finished cluster's own rules allow.
func TestDataDirLeadsAStandby(t *testing.T) {
	t.Parallel()
	d := intoNewDir(t, installed, sourceOf(t, twoTables).dump(t))
	name := mustSucceed(t, d.Options).DataDir.Database
	if _, err := os.Stat(filepath.Join(d.DataDir.Path, "postmaster.opts")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("pg_ctl restart would find the private settings: %v", err)
	}
	s, err := restoretest.Start(restoretest.Config{DataDir: d.DataDir.Path, Settings: map[string]string{"hba_file": filepath.Join(d.DataDir.Path, "pg_hba.conf")}})
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = s.Close() })
	owner, err := testhost.ServerAccount()
	restoretest.Require(t, err)
	asOwner := func(program string, args ...string) {
		cmd := s.Command(program, args...)
		cmd.SysProcAttr, cmd.Dir = owner.Attributes(), "/"
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", program, err, out)
		}
	}
	copied := emptyDir(t)
	asOwner("pg_basebackup", "-D", copied, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby := database{(&newDir{restore.Options{DataDir: restore.DataDir{Path: copied}}, installed}).start(t), name}
	asOwner("psql", "-X", "-d", name, "-c", "UPDATE big SET v = 'new' WHERE id <= 100")
	await(t, func() bool { return standby.exec(t, "SELECT count(*) FROM big WHERE v = 'new'") == "100" })
	standby.want(t, "SELECT count(*), pg_is_in_recovery() FROM big", "40000|t")
}

func TestDataDirIsUsableAfterSQLErrorsAndGoneAfterOthers(t *testing.T) {
	t.Parallel()
	script := saveScript(t, "CREATE TABLE t AS SELECT 1 id; SELECT 1 / 0;")
	d := intoNewDir(t, installed, script)
	d.Load.ExitOnError = true
	wantRefusal(t, d.Options, "division by zero")
	d.wantEmpty(t)

	whole := readFile(t, sourceOf(t, twoTables).dump(t))
	d.Load.ExitOnError, d.Source.Path = false, saveScript(t, whole[:len(whole)/2])
	if _, err := restore.Run(t.Context(), d.Options); !errors.Is(err, restore.ErrDamaged) {
		t.Errorf("got %v, want damage", err)
	}
	d.wantEmpty(t)

	d.Source.Path = script
	if report := mustRun(t, d.Options); report.Succeeded() || report.DataDir == nil {
		t.Fatalf("the report is %+v", report)
	}
	database{d.start(t), "postgres"}.want(t, "TABLE t", "1")
	wantRefusal(t, d.Options, "is a data directory already")
}

func TestDataDirRefusals(t *testing.T) {
	t.Parallel()
	script := saveScript(t, "SELECT 1;")
	initdb := func(args ...string) func(*newDir) { return func(d *newDir) { d.DataDir.Initdb = args } }
	for words, change := range map[string]func(*newDir){
		"takes only a name":       func(d *newDir) { d.Target.Database = "postgresql:///x" },
		"leave out -h/--host":     func(d *newDir) { d.Target.Host = "/nowhere" },
		"leave out --resume":      func(d *newDir) { d.Load.Resume = true },
		"leave out --swap":        func(d *newDir) { d.Load.Swap = true },
		"has no initdb":           func(d *newDir) { d.DataDir.Bin = t.TempDir() },
		"overlap":                 func(d *newDir) { d.DataDir.Tablespaces = map[string]string{"x": d.DataDir.Path + "/x"} },
		"cannot pass on --pgdata": initdb("-kD", "/elsewhere"),
		"options in full":         initdb("--pgd=/elsewhere"),
		"takes only options":      initdb("/elsewhere"),
		"needs NAME=VALUE":        initdb("-c", "a\nb=c"),
		"choose a locale":         initdb("--locale=no_SUCH"),
	} {
		d := intoNewDir(t, installed, script)
		change(d)
		wantRefusal(t, d.Options, words)
		d.wantEmpty(t)
	}
	wantRefusal(t, restore.Options{Source: restore.Source{Path: script}, DataDir: restore.DataDir{Bin: "/bin"}}, "require option -D")

	d := intoNewDir(t, installed, filepath.Join(t.TempDir(), "missing"))
	nested := d.Options
	nested.DataDir.Path += "/a/b"
	wantRefusal(t, nested, "could not open input file")
	d.wantEmpty(t)

	d.Source.Path = script
	for _, own := range []string{"notes.txt", "pgrush-work/notes.txt"} {
		path := filepath.Join(d.DataDir.Path, own)
		restoretest.Require(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)))
		before := filesIn(t, d.DataDir.Path)
		wantRefusal(t, d.Options, "is not empty")
		if _, err := restore.DryRun(t.Context(), d.Options, false); !errors.Is(err, restore.ErrRefused) || filesIn(t, d.DataDir.Path) != before {
			t.Errorf("with %s, the dry run gave %v, and the directory holds %s", own, err, filesIn(t, d.DataDir.Path))
		}
		restoretest.Require(t, os.Remove(path))
	}
}

func TestDryRunEstimatesTheSpace(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, strings.ReplaceAll(twoTables, "40000", "150000")+"CREATE TABLE long AS SELECT repeat('ab', 50000) FROM generate_series(1, 100)")
	for _, flags := range [][]string{nil, {"-Z0"}, {"-Fp"}} {
		db := newDatabase(t, source.server)
		o := optionsInto(db, source.dump(t, flags...), oneJob)
		plan, err := restore.DryRun(t.Context(), o, true)
		restoretest.Require(t, err)
		source.want(t, "SELECT sum(pg_total_relation_size(oid)) / "+strconv.FormatInt(plan.Space, 10)+" BETWEEN 0.6 AND 1.7 FROM pg_class WHERE oid >= 16384 AND relkind = 'r'", "t")
	}
}
