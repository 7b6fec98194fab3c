package newdir

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// unanalyzedSQL lists the tables that lack statistics of some kind, the largest first. No dump has
// those of extended statistics. Analyzing the parent of a foreign table would connect to its server.
const unanalyzedSQL = `WITH RECURSIVE reaches_out(oid) AS (
	SELECT oid FROM pg_class WHERE relkind = 'f' UNION SELECT inhparent FROM pg_inherits JOIN reaches_out ON inhrelid = oid)
SELECT oid::regclass, relkind = 'p' FROM pg_class c
WHERE oid >= 16384 AND relkind IN ('r', 'm', 'p') AND relpersistence <> 't' AND oid NOT IN (TABLE reaches_out)
	AND (NOT EXISTS (SELECT FROM pg_statistic WHERE starelid = c.oid) OR oid IN (SELECT stxrelid FROM pg_statistic_ext)
		OR oid IN (SELECT indrelid FROM pg_index WHERE indexprs IS NOT NULL AND NOT EXISTS (SELECT FROM pg_statistic WHERE starelid = indexrelid)))
ORDER BY pg_relation_size(oid) DESC`

func (t *Target) analyze(ctx context.Context, databases []string) error {
	t.cfg.Notify.Info("analyzing the tables that have no statistics")
	for _, database := range databases {
		db := t.in(database)
		tables, err := db.Query(ctx, unanalyzedSQL)
		if err != nil {
			return err
		}
		queries := make([]string, len(tables))
		for i, table := range tables {
			if queries[i] = "ANALYZE " + table[0]; table[1] == "t" && t.install.Major >= 18 {
				queries[i] = "ANALYZE ONLY " + table[0] // its partitions have their own turn
			}
		}
		results, err := db.TryEach(ctx, t.cfg.Cluster.Jobs, queries)
		for i, result := range results {
			if refusal := result.Err; refusal != nil {
				t.observe(diag.Failure{SQLState: refusal.Code, Message: refusal.Message})
				t.cfg.Notify.Warn(t.dump.ToUTF8("could not analyze "+tables[i][0]+": "+refusal.Message), "")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
