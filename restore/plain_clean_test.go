package restore_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

func TestAPlainDumpReplacesItselfWithoutWarning(t *testing.T) {
	t.Parallel()
	forEachCase(t, func(t *testing.T, source database) {
		var warnings []string
		o := flagged(t, source, source.dump(t, "-Fp", "--clean"), "")
		if _, err := restore.DryRun(t.Context(), collectWarnings(o, &warnings), true); err != nil || len(warnings) > 0 {
			t.Errorf("got %v and the warnings %q", err, warnings)
		}
	})
}

func TestAPlainDumpStopsBeforeATableThatCannotComeBack(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE TABLE item (v citext); CREATE TABLE other (v hstore)")
	script := edited(t, source.dump(t, "-Fp", "--clean", "--if-exists"), "citext", "nosuch")
	const missing = `extension "nosuch" is missing on the server`
	db := sourceOf(t, "CREATE TABLE item AS SELECT 1 AS id; CREATE TABLE other AS SELECT 2")
	for _, path := range []string{script, gzipped(t, script)} {
		foreseen(t, flagged(t, db, path, "")).warned(t, missing).stopped(t, `table "public.item" would be dropped…nothing was dropped…; --no-precheck`)
		db.want(t, "TABLE item UNION ALL TABLE other", "1\n2")
	}
	o := flagged(t, db, script, "")
	o.Load.NoPrecheck = true
	foreseen(t, o).warned(t, missing, `table "public.item" would be dropped`).ended(t, true)
	db.want(t, "SELECT to_regclass('item') IS NULL", "t")
}

func TestAPlainDumpStopsBeforeADatabaseThatCannotComeBack(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed), "TEMPLATE template0 LOCALE 'C'")
	db.exec(t, "CREATE TABLE item AS SELECT 1 AS id")
	script := edited(t, db.dump(t, "-Fp", "--create", "--clean"), "LOCALE = 'C'", "LOCALE = 'X'")
	foreseen(t, flagged(t, database{db.server, "postgres"}, script, "")).
		warned(t, `locale "X" is missing…--from-database=`+db.name).stopped(t, `database "`+db.name+`" would be dropped`)
	db.want(t, "TABLE item", "1")
}

func TestAPlainDumpStopsIfItsDatabaseStays(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, "CREATE TABLE log AS SELECT 'once' AS line")
	script := db.dump(t, "-Fp", "--create", "--clean")
	foreseen(t, flagged(t, db, script, "")).stopped(t, "the restore is connected to it…-d postgres")
	_, _, err := runPlain(t, plainOptions(t, db, script, "", fromPipe))
	if !errors.Is(err, restore.ErrRefused) || !strings.Contains(err.Error(), "the restore is connected to it") {
		t.Errorf("from a pipe: got %v", err)
	}
	db.want(t, "TABLE log", "once")

	holdOpen(t, db, "SELECT")
	forced := saveScript(t, strings.Replace(readFile(t, script), "DROP DATABASE "+db.name, "DROP DATABASE "+db.name+" (FORCE)", 1))
	foreseen(t, flagged(t, database{db.server, "postgres"}, forced, "")).warned(t).ended(t, false)
}

func TestADryRunPlansPastAPlainDumpsDrops(t *testing.T) {
	t.Parallel()
	s, path := twoTablesDump(t, "--clean", "--if-exists")
	o := plainOptions(t, newDatabase(t, s), path, "", fourJobs)
	mustSucceed(t, o)
	plan, err := restore.DryRun(t.Context(), o, true)
	if err != nil || len(plan.Tables) != 2 || plan.Tables[0].Method != "freeze" {
		t.Errorf("the dry run says %+v, %v", plan, err)
	}
	wantMethod(t, mustSucceed(t, o), "TABLE DATA", "big", "freeze")
}
