package stmt

import (
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestOnlyAStatementEndsABlocksTransaction(t *testing.T) {
	for sql, want := range map[string]bool{
		`DO $$ BEGIN COMMIT; END $$;`:                                                true,
		`DO 'BEGIN rollback and chain; END';`:                                        true,
		`DO $$ plpy.commit() $$ LANGUAGE plpython3u;`:                                true,
		`DO $$ BEGIN UPDATE "commit" SET rollback = 'commit;'; /* COMMIT; */ END $$`: false,
		`DO $$ BEGIN CREATE TEMP TABLE t () ON COMMIT DROP; END $$;`:                 false,
	} {
		if got := BlockEndsTransaction(sqltext.Dialect{StandardStrings: true}, sql); got != want {
			t.Errorf("%s: got %t", sql, got)
		}
	}
}
