package restore_test

import (
	"strings"
	"testing"
)

func TestARefreshStartsEarlyOnlyIfItCannotTell(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sql   string
		early bool
	}{
		"tables and views": {`CREATE VIEW v AS SELECT id, date_trunc('year', now()) FROM ray1;
			CREATE MATERIALIZED VIEW m AS SELECT id % 7 AS n, sum(code) FROM v JOIN hub USING (id) GROUP BY 1; CREATE UNIQUE INDEX ON m (n)`, true},
		"it needs a grant": {`CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM hub; ALTER TABLE m OWNER TO @; GRANT SELECT ON hub TO @`, true},
		"it loses a right": {`ALTER TABLE hub OWNER TO @; CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM hub;
			ALTER TABLE m OWNER TO @; REVOKE SELECT ON hub FROM @`, false},
		"it reads the keys": {`CREATE VIEW v AS SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated; CREATE MATERIALIZED VIEW m AS TABLE v`, false},
		"it reads a grant":  {`GRANT SELECT ON hub TO @; CREATE MATERIALIZED VIEW m AS SELECT has_table_privilege('@', 'public.hub', 'SELECT')`, false},
		"it calls a function": {`CREATE FUNCTION keys() RETURNS bigint IMMUTABLE LANGUAGE sql AS $$SELECT count(*) FROM pg_constraint WHERE contype = 'f'$$;
			CREATE MATERIALIZED VIEW m AS SELECT keys()`, false},
	} {
		parallel(t, name, func(t *testing.T) {
			source := sourceOf(t, starOfKeys+strings.ReplaceAll("CREATE ROLE @; "+c.sql, "@", uniqueName("reader")))
			tr, db := trial{server: source.server, archive: source.dump(t)}, newDatabase(t, source.server)
			early := false
			report := mustRun(t, onMessage(optionsInto(db, tr.archive, splitUp), "starting early", func() { early = true }))
			if early != c.early {
				t.Errorf("it started early: %v", early)
			}
			tr.judge(t).mustEqual(t, outcome{exits: []exit{{Errors: report.ErrorCount()}}, snapshot: tr.observe(t, db)})
		})
	}
}
