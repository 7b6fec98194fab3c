package recovery

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// An enum hashes by its OID, so its rows go to other partitions than they were dumped
// from. If a crash empties some of those, no count says how many of our rows the others
// should hold. So such a load records the transaction ids that its rows carry.

// scattersSQL returns a row if a family is hashed by an enum, or by a type that is made of others and may hold one.
func scattersSQL(family *catalog.Family) string {
	var oids []string
	for _, t := range family.Members {
		if t.Kind == catalog.Partitioned {
			oids = append(oids, t.OID)
		}
	}
	return `SELECT FROM pg_catalog.pg_partitioned_table JOIN pg_catalog.pg_opclass c ON c.oid = ANY (partclass)
JOIN pg_catalog.pg_type t ON t.oid = opcintype WHERE partstrat = 'h' AND typtype = 'p' AND partrelid = ANY ('{` + strings.Join(oids, ",") + "}')"
}

func loggedLeaves(family *catalog.Family) []*catalog.Table {
	return slices.DeleteFunc(slices.Clone(family.Members), func(t *catalog.Table) bool { return t.Kind == catalog.Partitioned || t.Unlogged })
}

// ownWriterSQL holds for a visible row's xmin that is not yet committed, and so is ours. Ours are no older than the transaction.
const ownWriterSQL = `CASE WHEN ahead < 2147483648 THEN pg_catalog.txid_status(pg_catalog.txid_current() + ahead) = 'in progress' END`

// ScatteredWriters is called in the transaction of a COPY that has ended. Without its records, a repair refuses.
func ScatteredWriters(s *session.Session, gen *sqlgen.Generator, step *graph.Step) (records []ledger.Record) {
	t, it := step.Table, step.Item
	if t == nil || it.CopyStmt == "" || !gen.LoadsViaRoot(it.Entry) && t.Kind != catalog.Partitioned || !slices.ContainsFunc(t.Family.Members, isUnlogged) {
		return nil
	}
	if len(rowsOrNone(s, scattersSQL(t.Family))) == 0 {
		return nil
	}
	var scans []string
	for _, leaf := range loggedLeaves(t.Family) {
		if leaf.Kind == catalog.Ordinary {
			scans = append(scans, "SELECT DISTINCT xmin::pg_catalog.text::bigint FROM ONLY "+gen.Relation(leaf.Name))
		}
	}
	if len(scans) == 0 {
		return nil
	}
	for _, row := range rowsOrNone(s, "SELECT DISTINCT id FROM ("+strings.Join(scans, " UNION ALL ")+") writers (id), "+
		"LATERAL (SELECT (id - pg_catalog.txid_current()) & 4294967295) distance (ahead) WHERE "+ownWriterSQL) {
		records = append(records, ledger.Record{Key: ledger.SplitTransaction(it.DumpID, row[0])})
	}
	return records
}

// rowsOrNone leaves a lost connection for the commit to report.
func rowsOrNone(s *session.Session, sql string) [][]string {
	results, err := s.Try(wire.Request{SQL: sql, KeepRows: true})
	if err != nil {
		return nil
	}
	return results[0].Rows
}
