package restore_test

import (
	"strings"
	"testing"
)

func TestTheLastFileFailsIfAnotherRolesCopyKeepsOldRows(t *testing.T) {
	t.Parallel()
	dump := sourceOf(t, "CREATE TABLE fresh ()").dump(t)
	const theirs = `CREATE TABLE theirs AS SELECT 'secret' AS v FROM generate_series(1, 3); ANALYZE theirs;
		GRANT SELECT, INSERT, UPDATE, DELETE ON theirs TO @; GRANT CREATE ON SCHEMA public TO @;`
	const mask, disown = "UPDATE theirs SET v = 'masked';", "ALTER DATABASE @db OWNER TO postgres; GRANT CREATE ON DATABASE @db TO @;"
	for name, c := range map[string]struct{ setUp, file, left string }{
		"a view":             {"CREATE MATERIALIZED VIEW m AS TABLE old;", "UPDATE old SET v = 'masked';", "materialized view public.m"},
		"another view":       {"CREATE MATERIALIZED VIEW m AS TABLE old;", mask, ""},
		"no right":           {disown, mask, "the statistics of public.theirs"},
		"no right, unseen":   {disown, "DO $$BEGIN " + mask + " COMMIT; END$$;", "the statistics of public.theirs"},
		"no right, new rows": {disown, "INSERT INTO theirs VALUES ('note');", ""},
		"emptied":            {"", "DELETE FROM theirs;", "the statistics of public.theirs"},
		"passed over":        {"ALTER TABLE theirs ALTER v SET STATISTICS 0;", mask, "the statistics of public.theirs"},
	} {
		sampled(t, 2, name, func(t *testing.T) {
			st := newStaging(t, "staging", "")
			st.db.exec(t, strings.NewReplacer("@db", st.db.name, "@", st.owner).Replace(theirs+c.setUp))
			o := optionsInto(st.db, dump, oneJob)
			o.Target.Database, o.Statements.NoOwner, o.Hooks.After = st.db.urlAs(t, st.owner), true, sqlFile(t, c.file)
			if c.left != "" {
				wantRefusal(t, o, "may remain in "+c.left)
				return
			}
			mustSucceed(t, o)
			if c.file == mask {
				st.db.want(t, "SELECT most_common_vals FROM pg_stats WHERE tablename = 'theirs'", "{masked}")
			}
		})
	}
}
