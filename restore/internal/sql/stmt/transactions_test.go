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
		if got := blockEndsTransaction(sqltext.Dialect{StandardStrings: true}, sql); got != want {
			t.Errorf("%s: got %t", sql, got)
		}
	}
}

func TestTransactionControl(t *testing.T) {
	for sql, want := range map[string]TransactionControl{
		"BEGIN ISOLATION LEVEL READ COMMITTED": BeginsTransaction, "/* last */ commit;": Commits, "ROLLBACK": RollsBack,
		"ROLLBACK TO step; RELEASE step": RollsBackToSavepoint, "SELECT 'COMMIT'": NoControl,
		"PREPARE TRANSACTION 'x'": Prepares, "PREPARE p AS SELECT 1": NoControl, "ABORT": RollsBack, "SET TRANSACTION READ ONLY": SetsModes,
	} {
		if got := ControlOf(sqltext.Dialect{}, sql); got != want {
			t.Errorf("%s: got %d, want %d", sql, got, want)
		}
	}
}

func TestWhichStatementsRefuseATransaction(t *testing.T) {
	partitioned := func(name string, isIndex bool) bool { return name == "p" && !isIndex || name == "p_key" && isIndex }
	for sql, want := range map[string]bool{
		"CLUSTER;": true, "CLUSTER VERBOSE t;": false, "CLUSTER (VERBOSE) app.p USING i;": true, "CLUSTER i ON p;": true,
		"REINDEX TABLE t;": false, "REINDEX (VERBOSE) TABLE p;": true, "REINDEX INDEX p_key;": true, "REINDEX INDEX p;": false, "REINDEX SCHEMA t;": true,
		"CREATE SUBSCRIPTION s CONNECTION 'connect = false' PUBLICATION a, b;":                       true,
		"CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION a WITH (slot_name = 's', connect = false);": false,
		"CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION a WITH (create_slot = 'off');":              false,
		"CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION a WITH (enabled = false);":                  true,
		"ALTER SUBSCRIPTION s REFRESH PUBLICATION;":                                                  true,
		"ALTER SUBSCRIPTION s ADD PUBLICATION a;":                                                    true,
		"ALTER SUBSCRIPTION s SET PUBLICATION a WITH (refresh = false);":                             false,
		"ALTER SUBSCRIPTION s SET (binary = true, failover = true);":                                 true,
		"ALTER SUBSCRIPTION s SET (slot_name = NONE);":                                               false,
		"ALTER SUBSCRIPTION refresh OWNER TO r;":                                                     false,
		"DROP SUBSCRIPTION s;":                                                                       true,
	} {
		if got := RefusesTransaction(plain, sql, partitioned); got != want {
			t.Errorf("%s: got %v", sql, got)
		}
	}
}
