package psql

import "testing"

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
		if got := RefusesTransaction(DefaultDialect(), sql, partitioned); got != want {
			t.Errorf("%s: got %v", sql, got)
		}
	}
}
