package restore_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// flagged returns the options for a restore with some of pg_restore's flags.
func flagged(t *testing.T, db database, archive, flags string) restore.Options {
	t.Helper()
	o := optionsFor(t, flags)
	o.Source.Path, o.Target.Database = archive, db.url()
	return o
}

// checkedRun is a run, and the warnings that its checks gave, each with its hint after " => ".
type checkedRun struct {
	warnings []string
	report   *restore.Report
	err      error
}

func collectWarnings(o restore.Options, into *[]string) restore.Options {
	o.OnEvent = func(e restore.Event) {
		if e.Level == restore.LevelWarning {
			*into = append(*into, e.Message+" => "+e.Hint)
		}
	}
	return o
}

// foreseen makes a dry run and then the run, and demands that the first foretold the second.
func foreseen(t *testing.T, o restore.Options) checkedRun {
	t.Helper()
	var foretold []string
	var r checkedRun
	_, dryErr := restore.DryRun(t.Context(), collectWarnings(o, &foretold), true)
	r.report, r.err = restore.Run(t.Context(), collectWarnings(o, &r.warnings))
	if len(r.warnings) < len(foretold) || !slices.Equal(r.warnings[:len(foretold)], foretold) {
		t.Errorf("the dry run warned of\n%q\nand the run of\n%q", foretold, r.warnings)
	}
	if errors.Is(dryErr, restore.ErrRefused) != errors.Is(r.err, restore.ErrRefused) {
		t.Errorf("the dry run ended with %v, and the run with %v", dryErr, r.err)
	}
	return r
}

// holds reports whether a text has the parts of a pattern, which "…" separates, in order.
func holds(text, pattern string) bool {
	for part := range strings.SplitSeq(pattern, "…") {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

// warned demands one warning for each pattern, and no other.
func (r checkedRun) warned(t *testing.T, patterns ...string) checkedRun {
	t.Helper()
	if !slices.EqualFunc(r.warnings, patterns, holds) {
		t.Errorf("got the warnings\n%s\nwant\n%s", strings.Join(r.warnings, "\n"), strings.Join(patterns, "\n"))
	}
	return r
}

func (r checkedRun) stopped(t *testing.T, pattern string) {
	t.Helper()
	if !errors.Is(r.err, restore.ErrRefused) || !holds(r.err.Error(), pattern) {
		t.Errorf("got %v, want a refusal with %q", r.err, pattern)
	}
}

// ended demands that every entry was tried, with or without errors.
func (r checkedRun) ended(t *testing.T, withErrors bool) checkedRun {
	t.Helper()
	if r.err != nil || (len(r.report.Errors) > 0) != withErrors {
		t.Errorf("got %v and the errors %+v", r.err, r.report.Errors)
	}
	return r
}

// holdOpen runs SQL in a session that lasts as long as the test.
func holdOpen(t *testing.T, db database, sql string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), db.url())
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	restoretest.Require(t, conn.Exec(t.Context(), sql).Close())
	return conn
}

// plainRole makes a role that has no rights.
func plainRole(t *testing.T) string {
	t.Helper()
	role := uniqueName("plain")
	database{sharedServer(t, installed), "postgres"}.exec(t, "CREATE ROLE "+role)
	return role
}

func TestASuitableTargetDrawsNoWarning(t *testing.T) {
	t.Parallel()
	forEachCase(t, func(t *testing.T, source database) {
		for _, c := range []struct{ template, flags string }{{"template0", "-1"}, {source.name, "-c --if-exists"}} {
			var warnings []string
			db := newDatabase(t, source.server, "TEMPLATE", c.template)
			_, err := restore.DryRun(t.Context(), collectWarnings(flagged(t, db, source.dump(t), c.flags), &warnings), true)
			if err != nil || len(warnings) > 0 {
				t.Errorf("%s: got %v and the warnings %q", c.flags, err, warnings)
			}
		}
	})
}

func TestMissingRolesAreFoundInPoliciesAndSettings(t *testing.T) {
	t.Parallel()
	role := uniqueName("role")
	source := sourceOf(t, strings.ReplaceAll(`CREATE ROLE @a; CREATE ROLE @b; CREATE ROLE @c; CREATE TABLE doc (id int); GRANT SELECT ON doc TO @c;
		CREATE POLICY "TO" ON doc TO postgres, @a USING ('x' SIMILAR TO 'y'); CREATE POLICY everyone ON doc USING (true);
		SELECT format('ALTER ROLE @b IN DATABASE %I SET work_mem = 99', current_database()) \gexec`, "@", role))
	archive := edited(t, source.dump(t, "-Z0"), role+"a", role+"x", role+"b", role+"y", role+"c", role+"z")
	policyRole := `role "` + role + `x" is missing on the server => run CREATE ROLE ` + role + "x NOLOGIN"
	r := foreseen(t, flagged(t, newDatabase(t, source.server), archive, "-O -x")).warned(t, policyRole).ended(t, true)
	if !slices.Equal(r.warnings, []string{policyRole + ", or name another with --map-role"}) {
		t.Errorf("no option spares a policy, and yet: %q", r.warnings)
	}
	foreseen(t, flagged(t, database{source.server, "postgres"}, archive, "-C -c")).
		warned(t, policyRole, `role "`+role+`y" is missing`, `role "`+role+`z" is missing…NOLOGIN, or pass --no-privileges`)
}

func TestMissingSchemasAndExtensionsAreNamedWithTheirCure(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE SCHEMA host_ext; CREATE EXTENSION citext SCHEMA host_ext; CREATE TABLE member AS SELECT 'Ab'::host_ext.citext AS handle;
		CREATE EXTENSION hstore; CREATE SCHEMA app; CREATE TABLE app.tag AS SELECT 'a=>1'::hstore AS v`)
	const (
		hstore = `extension "hstore" is missing in the database, and table "app.tag" uses its type public.hstore => run CREATE EXTENSION hstore SCHEMA public`
		app    = `schema "app" is missing in the database => run CREATE SCHEMA app`
	)
	for _, c := range []struct {
		dump, flags string
		want        []string
	}{
		{"-Nhost_ext", "", []string{`schema "host_ext" is missing in the database => run CREATE SCHEMA host_ext`}},
		{"-napp", "", []string{hstore}},
		{"-Fc", "--schema=app", []string{app, hstore}},
	} {
		parallel(t, c.dump+c.flags, func(t *testing.T) {
			archive := source.dump(t, c.dump)
			r := foreseen(t, flagged(t, newDatabase(t, source.server), archive, c.flags)).warned(t, c.want...).ended(t, true)
			cured := newDatabase(t, source.server)
			for _, warning := range r.warnings {
				_, sql, _ := strings.Cut(warning, " => run ")
				cured.exec(t, sql)
			}
			foreseen(t, flagged(t, cured, archive, c.flags)).warned(t).ended(t, false)
		})
	}
}

func TestMissingTablespacesTypesAndCollations(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE COLLATION own (locale = 'POSIX'); CREATE TYPE mood AS ENUM ();
		CREATE TABLE a (v text COLLATE own); CREATE TABLE b (v text COLLATE ucs_basic, m mood)`)
	archive := edited(t, source.dump(t, "-Z0"), "'POSIX'", "'xx_XX'", "ucs_basic", "ucs_fancy")
	const collation = `collation "pg_catalog.ucs_fancy" is missing…table "public.b"…pg_import_system_collations`
	foreseen(t, flagged(t, newDatabase(t, source.server), archive, "")).warned(t, `locale "xx_XX" is missing on the server => install`, collation).ended(t, true)
	foreseen(t, flagged(t, newDatabase(t, source.server), archive, "--table=b")).warned(t, collation, `type "public.mood" is missing…the archive has it`)

	archive = edited(t, source.dump(t, "-Z0"), "TEMPLATE = template0", "TABLESPACE = nowhere")
	foreseen(t, flagged(t, database{source.server, "postgres"}, archive, "-C -c")).
		warned(t, `tablespace "nowhere" of database…run CREATE TABLESPACE nowhere LOCATION`).stopped(t, `database "`+source.name+`" would be dropped`)
}

func TestMissingRightsAreNamedWithTheirGrant(t *testing.T) {
	t.Parallel()
	role := plainRole(t)
	source := sourceOf(t, "CREATE SCHEMA app; CREATE TABLE app.a AS SELECT 1 AS id; CREATE TABLE b AS SELECT 2 AS id")
	db := sourceOf(t, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	o := flagged(t, db, source.dump(t), "-O -x --role="+role)
	r := foreseen(t, o).ended(t, true).warned(t,
		`role "`+role+`" may not create in database "`+db.name+`" => have its owner run GRANT CREATE ON DATABASE`,
		`role "`+role+`" may not create in schema "public" => have its owner run GRANT USAGE, CREATE ON SCHEMA public TO `+role)
	for _, warning := range r.warnings {
		_, sql, _ := strings.Cut(warning, " run ")
		db.exec(t, sql)
	}
	foreseen(t, o).warned(t).ended(t, false)
	foreseen(t, flagged(t, db, source.dump(t), "-c --role="+role)).warned(t, `may not give objects to role "postgres" => pass --no-owner`).ended(t, true)

	db.exec(t, "REVOKE CREATE ON SCHEMA public FROM "+role)
	foreseen(t, flagged(t, db, source.dump(t), "-c -O --role="+role)).stopped(t, `table "public.b" would be dropped…may not create in schema "public"`)
	db.exec(t, "ALTER TABLE b OWNER TO postgres; GRANT ALL ON b TO "+role)
	foreseen(t, flagged(t, db, source.dump(t), "-c -O --role="+role)).warned(t, `table "public.b" cannot be dropped…does not own it`, "may not create").ended(t, true)
	db.want(t, "TABLE b", "2")

	lobby := database{db.server, "postgres"}
	foreseen(t, flagged(t, lobby, source.dump(t), "-C -c -O --role="+role)).stopped(t, `cannot be dropped, because it belongs to role "postgres"`)
	lobby.exec(t, "ALTER DATABASE "+source.name+" OWNER TO "+role)
	foreseen(t, flagged(t, lobby, source.dump(t), "-C -c -O --role="+role)).stopped(t, "would be dropped…ALTER ROLE "+role+" CREATEDB")
	source.want(t, "TABLE b", "2")
}

func TestTheLockTableIsForeseen(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "SELECT count(lo_create(0)) FROM generate_series(1, 4000)")
	db := database{ownServer(t, map[string]string{"max_locks_per_transaction": "10", "max_connections": "10"}), "postgres"}
	r := foreseen(t, flagged(t, db, source.dump(t), "-1")).warned(t, "about 4000 locks…made for 100 => use --transaction-size=10 instead…to 401")
	if r.err == nil || !strings.Contains(r.err.Error(), "out of shared memory") {
		t.Errorf("got %v", r.err)
	}
	foreseen(t, flagged(t, db, source.dump(t), "--transaction-size=4000")).warned(t, "one transaction would hold…=> lower the transaction size to 10")
	foreseen(t, flagged(t, newDatabase(t, db.server), source.dump(t), "-1 -O")).warned(t).ended(t, false)
}

func TestTablesThatHoldRowsAreNamed(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE log (line text PRIMARY KEY); INSERT INTO log VALUES ('once'); CREATE TABLE emptied AS SELECT 1; DELETE FROM emptied")
	const holdsRows = `table "public.log" already holds rows, and the archive's will be added to them => `
	for _, c := range []struct {
		flags string
		want  []string
	}{
		{"", []string{holdsRows + "…--no-data-for-failed-tables…pass --clean --if-exists, which destroys", `table "public.emptied" exists already`}},
		{"-a", []string{holdsRows + "…--on-conflict-do-nothing"}},
		{"--table=log", []string{holdsRows + "…--data-only"}},
		{"--no-data-for-failed-tables", []string{`tables "public.emptied" and "public.log" exist already`}},
		{"-c", nil},
	} {
		parallel(t, c.flags, func(t *testing.T) {
			db := newDatabase(t, source.server, "TEMPLATE", source.name)
			r := foreseen(t, flagged(t, db, source.dump(t), c.flags)).warned(t, c.want...)
			db.want(t, "SELECT count(*) FROM log", "1")
			if all := strings.Join(r.warnings, "\n"); (c.flags == "-a" || c.flags == "--table=log") && strings.Contains(all, "--clean") {
				t.Errorf("--clean would lose more than comes back: %s", all)
			}
		})
	}
}

func TestRowsAreFoundInADatabaseThatCreateCouldNotCreate(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, "CREATE TABLE log AS SELECT 'once' AS line; ALTER TABLE log ADD PRIMARY KEY (line)")
	foreseen(t, flagged(t, database{db.server, "postgres"}, db.dump(t), "-C")).
		warned(t, `database "`+db.name+`" exists already`, `table "public.log" already holds rows`).ended(t, true)
}

func TestChecksWaitForNoLockAndNeedNoCatalog(t *testing.T) {
	t.Parallel()
	role := plainRole(t)
	source := sourceOf(t, "CREATE EXTENSION citext; CREATE TABLE free AS SELECT 1; CREATE TABLE locked AS SELECT 1")
	db := newDatabase(t, source.server, "TEMPLATE", source.name)
	archive := source.dump(t)
	holdOpen(t, db, "BEGIN; LOCK locked")
	var r checkedRun
	_, err := restore.DryRun(t.Context(), collectWarnings(flagged(t, db, archive, "-a"), &r.warnings), true)
	restoretest.Require(t, err)
	r.warned(t, `table "public.free" already holds rows`)

	closed := sourceOf(t, "GRANT CREATE ON SCHEMA public TO "+role+"; REVOKE SELECT ON pg_roles, pg_tablespace, pg_extension, pg_available_extensions, pg_policy FROM PUBLIC")
	foreseen(t, flagged(t, closed, source.dump(t, "-tfree"), "-c --if-exists -O --role="+role)).warned(t).ended(t, false)
}

func TestUnlabelledTextIsCheckedAgainstTheDatabase(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	source := newDatabase(t, s, "TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'")
	source.exec(t, `CREATE TABLE note (body text); INSERT INTO note VALUES ('plain'), (E'caf\303\251'), (E'caf\351'), (E'\351t\351'); CREATE TABLE sound AS SELECT E'\303\251' AS v`)
	archive := source.dump(t, "-ESQL_ASCII")
	foreseen(t, flagged(t, newDatabase(t, s), archive, "")).warned(t,
		"the archive's encoding is SQL_ASCII and the database's is UTF8…--encoding=LATIN1…ENCODING 'SQL_ASCII'")
	foreseen(t, flagged(t, newDatabase(t, s, "TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'"), archive, "")).warned(t).ended(t, false)

	cured := newDatabase(t, s)
	foreseen(t, flagged(t, cured, source.dump(t, "-ELATIN1"), "")).warned(t).ended(t, false)
	cured.want(t, `SELECT count(*) FROM note WHERE body = U&'caf\00e9'`, "1")
	foreseen(t, flagged(t, newDatabase(t, s, "TEMPLATE template0 ENCODING 'LATIN2' LOCALE 'C'"), cured.dump(t), "")).warned(t, "UTF8 and the database's is LATIN2")
}

func TestWhatAnOlderServerCannotKnowIsLeftOut(t *testing.T) {
	t.Parallel()
	source := newDatabase(t, sharedServer(t, reference))
	source.exec(t, "CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1); ANALYZE item")
	archive, script := source.dump(t, "--statistics"), source.dump(t, "--statistics", "-Fp", "--create", "--clean", "--no-table-access-method")
	for _, version := range []string{"13", "9.6"} {
		parallel(t, version, func(t *testing.T) {
			old := database{sharedServer(t, version), source.name}
			lobby := database{old.server, "postgres"}
			lobby.exec(t, "CREATE DATABASE "+old.name)
			defer old.drop(t)
			r := foreseen(t, flagged(t, old, archive, "")).warned(t, "does not know: the planner's statistics => run ANALYZE").ended(t, false)
			if r.report.Selected != len(r.report.Entries) {
				t.Errorf("%d entries of %d", len(r.report.Entries), r.report.Selected)
			}
			old.exec(t, "INSERT INTO item VALUES (2)")
			o := flagged(t, lobby, archive, "-C -c --if-exists")
			foreseen(t, o).warned(t, "locale provider…statistics").ended(t, false)
			old.want(t, "TABLE item", "1")

			o.Load.Resume = true
			stopAt(t, o, "creating CONSTRAINT")
			wantMethod(t, mustSucceed(t, o), "TABLE", "item", "resumed")

			foreseen(t, flagged(t, lobby, edited(t, archive, "= libc", "= icu "), "-C -c")).stopped(t, `locale provider "icu" is missing…PostgreSQL 15 or later`)
			old.want(t, "TABLE item", "1")

			old.exec(t, "INSERT INTO item VALUES (2)")
			r = checkedRun{}
			r.report, r.err = restore.Run(t.Context(), collectWarnings(flagged(t, lobby, script, ""), &r.warnings))
			r.warned(t, "locale provider", "statistics").ended(t, false)
			old.want(t, "TABLE item", "1")
		})
	}
}

func TestPlainDumpsAreCheckedToo(t *testing.T) {
	t.Parallel()
	role := uniqueName("role")
	db := sourceOf(t, strings.ReplaceAll("CREATE ROLE @a; CREATE TABLE log AS SELECT 'once' AS line; ALTER TABLE log ADD PRIMARY KEY (line), OWNER TO @a", "@", role))
	foreseen(t, flagged(t, db, edited(t, db.dump(t, "-Fp"), role+"a", role+"x"), "")).
		warned(t, `role "`+role+`x" is missing…--no-owner`, `table "public.log" already holds rows`)
}

// PostgreSQL 19 writes this entry.
func TestTheDataOfExtendedStatisticsIsLeftOutBefore19(t *testing.T) {
	t.Parallel()
	source := newDatabase(t, sharedServer(t, reference))
	source.exec(t, "CREATE TABLE t AS SELECT 1 AS a, 2 AS b; CREATE STATISTICS st ON a, b FROM t")
	const (
		end   = "--\n-- PostgreSQL database dump complete"
		entry = "--\n-- Statistics for Name: st; Type: EXTENDED STATISTICS DATA; Schema: public; Owner: postgres\n--\n\n" +
			"SELECT * FROM pg_catalog.pg_restore_extended_stats('schemaname', 'public', 'relname', 't', 'statistics_name', 'st');\n\n\n"
	)
	script := saveScript(t, strings.Replace(readFile(t, source.dump(t, "-Fp")), end, entry+end, 1))
	for flags, want := range map[string][]string{"": {"does not know: the data of extended statistics"}, "--no-statistics": nil} {
		db := newDatabase(t, source.server)
		foreseen(t, flagged(t, db, script, flags)).warned(t, want...).ended(t, false)
		db.want(t, "SELECT stxname FROM pg_statistic_ext", "st")
	}
}
