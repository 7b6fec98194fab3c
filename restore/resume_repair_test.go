package restore_test

import (
	"testing"

	"github.com/pgrush/pgrush/restore"
)

// pretendCrash leaves what a crash would of the ledger and of some unlogged tables.
func (db database) pretendCrash(t *testing.T, unlogged string) {
	t.Helper()
	db.exec(t, "TRUNCATE pgrush_ledger.uptime, "+unlogged)
}

func TestRepairEmptiesOnlyPartitionsThatHoldNothingElse(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE p (id int, k int) PARTITION BY LIST (k); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
		CREATE UNLOGGED TABLE p2 PARTITION OF p FOR VALUES IN (2); INSERT INTO p VALUES (1, 1), (2, 2);`+afterAllRows)
	db := newDatabase(t, source.server)
	o := resumed(optionsInto(db, source.dump(t, "--load-via-partition-root"), oneJob))
	stopAt(t, o, lastRefresh)
	db.pretendCrash(t, "p2")
	for _, change := range []string{"INSERT INTO p VALUES (99, 1)", "DELETE FROM p WHERE id = 1"} {
		db.exec(t, change)
		refusedByBoth(t, o, "rows that may not be the archive's")
		db.want(t, "SELECT count(*) FROM p WHERE id = 99", "1")
	}
	db.exec(t, "TRUNCATE p")
	mustSucceed(t, o)
	db.want(t, "SELECT array_agg(id ORDER BY id) FROM p", "{1,2}")
}

func TestRepairKeepsWhatOthersDidSinceTheCrash(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE UNLOGGED TABLE fleeting AS SELECT 1 AS id; CREATE SEQUENCE s; SELECT nextval('s');`+afterAllRows)
	start := func(flags ...string) (database, restore.Options) {
		db := newDatabase(t, source.server)
		o := resumed(optionsInto(db, source.dump(t, flags...), oneJob))
		stopAt(t, o, lastRefresh)
		db.pretendCrash(t, "fleeting")
		db.exec(t, "INSERT INTO fleeting VALUES (nextval('s'))")
		return db, o
	}
	db, o := start()
	mustSucceed(t, throughPipe(t, o, o.Source.Path))
	db.want(t, "SELECT array_agg(id ORDER BY id), nextval('s') FROM fleeting", "{1,2}|3")

	db, o = start("-Fp")
	refusedByBoth(t, o, "a crash emptied")
	db.want(t, "TABLE fleeting", "2")
}

func TestRepairDistrustsTransactionIdsThatMayHaveComeRoundAgain(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	db := newDatabase(t, source.server)
	o := resumable(db.url(), source.dump(t, "-Z0"), "")
	split := pauseASplit(t, db, o)
	split.cancel()
	_, _ = split.wait()
	db.exec(t, `BEGIN; INSERT INTO big VALUES (-1);
		INSERT INTO pgrush_ledger.step SELECT 'split by ' || txid_current() % 4294967296, dump_id, 0, false, '' FROM pgrush_ledger.step WHERE kind = 'split';
		UPDATE pgrush_ledger.step SET row_count = row_count - 4294967296 WHERE kind = 'split'; COMMIT`)
	wantRefusal(t, o, "does not say which of its rows")
	db.want(t, "SELECT count(*) FROM big WHERE id = -1", "1")
	db.exec(t, "DELETE FROM big WHERE id = -1")
	mustSucceed(t, o)
	db.want(t, "SELECT count(*) FROM big", "20000")
}

func TestLedgerFormat1NeverCostsOthersTheirRows(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, readFile(t, "testdata/ledger-format-1.sql")+"INSERT INTO split VALUES (99)")
	refusedByBoth(t, resumable(db.url(), "testdata/ledger-format-1.dump", ""), "does not say which of its rows")
	db.want(t, "SELECT ARRAY(TABLE split ORDER BY 1)", "{2,99}")
}

const stateOfKept = `SELECT (SELECT count(*) FROM kept), (SELECT count(*) FROM pending),
	(SELECT count(*) FROM pg_constraint WHERE conname = 'kept_pkey'), to_regnamespace('pgrush_ledger') IS NULL`

func TestLedgerFormat2OfAScriptStillOpens(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, readFile(t, "testdata/ledger-format-2-script.sql"))
	mustSucceed(t, resumable(db.url(), "testdata/ledger-format-2-script.dump", ""))
	db.want(t, stateOfKept+", (SELECT count(*) FROM log)", "3|3|1|t|2")
}

func TestLedgerFormat2OpensAlthoughItsOptionsPickOtherEntries(t *testing.T) {
	t.Parallel()
	db := sourceOf(t, readFile(t, "testdata/ledger-format-2-refined.sql"))
	o := resumable(db.url(), "testdata/ledger-format-2-refined.dump", "")
	o.Statements.NoOwner = true
	wantRefusal(t, o, "different options")
	o.Select.ExcludeTableData = []string{"log"}
	mustSucceed(t, o)
	db.want(t, stateOfKept+", (SELECT count(*) FROM ONLY log)", "3|3|1|t|0")
}

func TestRepairTellsTheRowsOfOthersInHashPartitions(t *testing.T) {
	t.Parallel()
	const partitions = `CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE UNLOGGED TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO p SELECT id, ('c' || id)::colour FROM generate_series(1, 40) id;`
	for _, key := range []string{"id", "c"} {
		source := sourceOf(t, `DO $$BEGIN EXECUTE (SELECT 'CREATE TYPE colour AS ENUM (' || string_agg(quote_literal('c' || g), ',') || ')' FROM generate_series(1, 40) g); END$$;
			CREATE TABLE p (id int, c colour) PARTITION BY HASH (`+key+`);`+partitions+afterAllRows)
		db := newDatabase(t, source.server)
		o := resumed(optionsInto(db, source.dump(t, "--load-via-partition-root"), oneJob))
		stopAt(t, o, lastRefresh)
		db.pretendCrash(t, "p1")
		// Their row is older than the last record, as if it had come during the load.
		db.exec(t, `INSERT INTO p SELECT id, c FROM p0 LIMIT 1; UPDATE pgrush_ledger.step SET row_count = row_count`)
		refusedByBoth(t, o, "rows that may not be the archive's")
		db.exec(t, "DELETE FROM p0 WHERE age(xmin) = (SELECT min(age(xmin)) FROM p0)")
		mustSucceed(t, o)
		db.want(t, "SELECT count(*) FROM p", "40")
	}
}

// pg_dump loads only the partitions under the hash through the root. Their sibling is large, so that it commits by itself.
func TestRepairKnowsAPartitionThatWasLoadedBesideHashedOnes(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TYPE colour AS ENUM ('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j', 'k', 'l');
		CREATE TABLE p (k int, c colour, v text) PARTITION BY LIST (k);
		CREATE TABLE direct PARTITION OF p FOR VALUES IN (0);
		CREATE TABLE hashed PARTITION OF p FOR VALUES IN (1) PARTITION BY HASH (c);
		CREATE TABLE p0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE UNLOGGED TABLE p1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO p SELECT 1, unnest(enum_range(NULL::colour));
		INSERT INTO p SELECT 0, 'a', repeat('x', 1000) FROM generate_series(1, 2000);`+afterAllRows)
	db := newDatabase(t, source.server)
	o := resumed(optionsInto(db, source.dump(t), oneJob))
	stopAt(t, o, lastRefresh)
	db.pretendCrash(t, "p1")
	db.exec(t, "INSERT INTO p VALUES (0, 'a', 'theirs')")
	refusedByBoth(t, o, "rows that may not be the archive's")
	db.exec(t, "DELETE FROM p WHERE v = 'theirs'")
	mustSucceed(t, o)
	db.want(t, "SELECT count(*) FROM p", "2012")
}
