package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestACutPipeNamesTheDamagedTableOnceAndListsTheRest(t *testing.T) {
	t.Parallel()
	s := newScene(t, `
CREATE TABLE a AS SELECT 1 AS id;
CREATE TABLE big AS SELECT g, repeat(md5(g::text), 3) FROM generate_series(1, 40000) g;
CREATE TABLE y AS SELECT 1 AS id; CREATE TABLE z AS SELECT 1 AS id;`, "-Z0")
	content, err := os.ReadFile(s.archive)
	restoretest.Require(t, err)
	s.stdin = content[:len(content)*3/4]
	for _, jobs := range []string{"--jobs=1", "--jobs=4", "--jobs=4", "--jobs=4"} {
		e := s.restore(jobs, "--split=1MiB", "--clean", "--if-exists", "--no-precheck").exits(1).says("the run ended first: ", "public.y, public.z)")
		if errors := e.report.Errors; len(errors) != 1 || errors[0].Entry.Name != "big" || strings.Count(e.output, "pgrush: error:") != 1 {
			t.Errorf("errors: %+v", errors)
		}
		// With several jobs the first table may not have committed either.
		if s.sql(s.target, "SELECT count(*) FROM a") == "1" {
			e.report.NotLoaded = slices.DeleteFunc(e.report.NotLoaded, func(gap restore.NotLoaded) bool { return gap.Name == "a" && jobs != "--jobs=1" })
			e.notLoaded("big:failed y:unfinished z:unfinished")
		} else {
			e.notLoaded("a:unfinished big:failed y:unfinished z:unfinished")
		}
	}
}

func TestRowsThatWereRolledBackAreNotLoaded(t *testing.T) {
	t.Parallel()
	s := newScene(t, scarceSQL)
	s.env = []string{"PGOPTIONS=-c case.lack=disk"}
	s.restore("--single-transaction").exits(1).notLoaded("a:unfinished b:failed")
}

func TestOnlyTheNamedClassesFailARun(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, "")
		role := s.newRole()
		s.sql(s.source, itemSQL+"ALTER TABLE item OWNER TO "+role+"; CREATE POLICY p ON item TO "+role+" USING (true)")
		s.dump(format)
		s.sql("postgres", "DROP DATABASE "+s.source+";\nDROP ROLE "+role)

		s.dryRun().exits(0)
		s.dryRun("--fail-on=data,schema").exits(0)
		s.dryRun("--fail-on=all").exits(1).says("Nothing was changed", "errors of class access")

		e := s.restore("--fail-on=data,schema", "--fail-on=comment").exits(0).says("Access errors:", "No error is of a class", "errors ignored on restore: 2")
		if e.report.Status != restore.StatusErrors || e.report.Errors[0].Class != restore.ClassAccess || e.report.Errors[1].Class != restore.ClassAccess {
			t.Errorf("report: %+v", e.report)
		}
		for _, options := range [][]string{{}, {"--fail-on=access"}, {"--fail-on=data", "--exit-on-error"}} {
			s.target = s.newDatabase()
			s.restore(options...).exits(1)
		}
	})
}

func TestErrorsThatDoNotCountDoNotStopASwap(t *testing.T) {
	t.Parallel()
	s := newScene(t, itemSQL, "-n", "public")
	s.restore("--swap", "--fail-on=schema").exits(1).says("was not swapped")
	s.restore("--swap", "--fail-on=data").exits(0).says("The database was swapped")
	s.wantRows("SELECT v FROM item", "dumped")
}

func TestADryRunShowsWhatIsLeftToResume(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, scarceSQL, format)
		s.dryRun("--resume").exits(0).omits("resumed", "Done:")
		s.env = []string{"PGOPTIONS=-c case.lack=disk"}
		s.restore("--resume", "--exit-on-error").exits(1)
		before, err := s.server.Snapshot(s.target)
		restoretest.Require(t, err)

		s.env = []string{"PGOPTIONS=-c default_transaction_read_only=on"}
		s.dryRun("--resume", "--fail-on=all").exits(0).says("resumed public.a", "copy public.b", "Done: 4 entries with 5 rows", "1 entry is left").omits("warning")
		s.dryRun("--resume", "--no-owner").exits(1).says("different options")
		if after, err := s.server.Snapshot(s.target); err != nil || after != before {
			t.Errorf("the target changed: %v", err)
		}
	})
}

func TestADryRunFindsALedgerInAnotherDatabase(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"--create", "--swap"} {
		s := newScene(t, scarceSQL)
		s.sql("postgres", "DROP DATABASE "+s.source)
		s.dryRun("--resume", option).exits(0).omits("resumed")
		s.env = []string{"PGOPTIONS=-c case.lack=disk"}
		s.restore("--resume", "--exit-on-error", option).exits(1)
		s.dryRun("--resume", option).exits(0).says("resumed public.a", "copy public.b")
	}
}

func TestADryRunRefusesWhatResumingWould(t *testing.T) {
	t.Parallel()
	s := newScene(t, itemSQL)
	s.restore("--resume").exits(0)
	s.dryRun("--resume").exits(1).says("there is no ledger")
}

func TestAResumedRunCountsTheRowsOfEarlierOnes(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, scarceSQL, format)
		s.env = []string{"PGOPTIONS=-c case.lack=disk"}
		s.restore("--resume", "--exit-on-error").exits(1)
		s.env = nil
		s.restore("--resume", "--exit-on-error").exits(0).says("and 1 row", "Earlier runs loaded 5 rows, which makes 6.")
	})
}
