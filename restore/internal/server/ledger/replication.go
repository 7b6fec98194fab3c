package ledger

import "fmt"

// Logical decoding sends every logged table to a publication of all tables,
// and to any plugin but PostgreSQL's own. A subscriber that lacks the ledger's
// tables would stop for good. Unlogged tables are never sent, at the price
// that a server crash empties them.

// IsDecoded reports whether changes to a new table would leave the database.
func IsDecoded(c Conn, serverMajor int) (bool, error) {
	sql := `SELECT FROM pg_catalog.pg_replication_slots WHERE database = pg_catalog.current_database() AND plugin <> 'pgoutput'`
	if serverMajor >= 10 {
		sql += ` UNION ALL SELECT FROM pg_catalog.pg_publication WHERE puballtables`
	}
	rows, err := c.Query(sql)
	if err != nil {
		return false, fmt.Errorf("--resume must see whether its ledger would be replicated: %w", err)
	}
	return len(rows) > 0, nil
}

// Unlog keeps the ledger from being replicated, inside the caller's transaction.
func Unlog(c Conn) error {
	around, err := readSurroundings(c)
	if err != nil || !around.hasLedger {
		return err
	}
	return c.Exec(around.withoutEventTriggers(unlogSQL))
}

const unlogSQL = `ALTER TABLE ` + schema + `.run SET UNLOGGED; ALTER TABLE ` + schema + `.step SET UNLOGGED;`
