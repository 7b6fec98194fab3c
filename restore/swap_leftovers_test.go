package restore_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestSwapDropsNoDatabaseForItsNameAlone(t *testing.T) {
	t.Parallel()
	st := newStaging(t, "staging", "")
	o := st.options(t, sourceOf(t, twoSmallAndKey).dump(t))
	for _, suffix := range []string{"_pgrush_new", "_pgrush_old"} {
		st.lobby.exec(t, "CREATE DATABASE "+st.db.name+suffix+" OWNER "+st.owner)
		refusedByBoth(t, o, suffix+`" exists, and nothing shows`)
		refusedByBoth(t, resumed(o), suffix+`" exists, and nothing shows`)
		st.wantBeside(t, suffix)
		st.beside(suffix).drop(t)
	}
	stopAt(t, o, "creating CONSTRAINT")
	mustSucceed(t, o)
	st.wantBeside(t, "_previous")
	st.db.want(t, "SELECT datconnlimit FROM pg_database WHERE datname = current_database()", "-1")
}

func TestSwapContinuesInTheUnmarkedDatabaseOfAnEarlierRelease(t *testing.T) {
	t.Parallel()
	st := newStaging(t, "staging", "")
	o := st.options(t, sourceOf(t, twoSmallAndKey).dump(t))
	stopAt(t, o, "creating CONSTRAINT")
	st.lobby.exec(t, "ALTER DATABASE "+st.db.name+"_pgrush_new CONNECTION LIMIT -1")
	wantMethod(t, mustSucceed(t, resumed(o)), "TABLE", "b", "resumed")
}

func TestSwapNamesTheTablesThatTheDumpLacks(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE kept (); CREATE MATERIALIZED VIEW also AS SELECT 1")
	for _, flag := range []string{"-Fc", "-Fp"} {
		st := newStaging(t, "staging", "")
		st.db.exec(t, "CREATE TABLE kept (); CREATE MATERIALIZED VIEW also AS SELECT 1; CREATE MATERIALIZED VIEW m AS SELECT 1")
		o := st.options(t, source.dump(t, flag))
		warnings := warningsOf(&o)
		_, err := restore.DryRun(t.Context(), o, true)
		restoretest.Require(t, err)
		mustSucceed(t, o)
		var named []string
		for _, warning := range *warnings {
			if _, names, found := strings.Cut(warning, `_previous": `); found {
				named = append(named, strings.Fields(names)[0])
			}
		}
		if !slices.Equal(named, []string{`"public.old"`, `"public.m"`, `"public.old"`, `"public.m"`}) {
			t.Errorf("%s: got %q", flag, *warnings)
		}
	}
}
