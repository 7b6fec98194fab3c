package ledger

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Site is a database, as a place for a ledger that nobody has asked for.
type Site struct {
	// OID tells it from an earlier database of the same name.
	OID       string
	HasLedger bool
	// Fit says that a ledger can come and go unnoticed: the user may create it,
	// it fires no event trigger, and no new database gets a copy of it.
	Fit bool
	// Tables are the user's own, and not an extension's.
	Tables          []Table
	HasLargeObjects bool
}

// Table is one that a Site has.
type Table struct {
	Name    sqltext.Name
	Indexed bool

	oid string
}

const (
	siteSQL = `SELECT oid, EXISTS (SELECT FROM pg_namespace WHERE nspname = '` + schema + `'),
	has_database_privilege(oid, 'CREATE') AND NOT datistemplate AND datname <> 'template1'
		AND NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtenabled <> 'D' AND NOT pg_has_role(evtowner, 'USAGE')),
	EXISTS (SELECT FROM pg_largeobject_metadata)
FROM pg_database WHERE datname = current_database()`

	tablesSQL = `SELECT nspname, relname, relhasindex, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't' AND nspname <> '` + schema + `'
	AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid >= 16384 AND deptype = 'e')`
)

// Survey takes one round trip. A database whose catalog cannot be read is not fit.
func Survey(p *catalog.Prober) (Site, error) {
	answers := p.Ask(siteSQL, tablesSQL)
	if len(answers[0].Rows) == 0 {
		return Site{}, p.Err()
	}
	row := answers[0].Rows[0]
	site := Site{OID: row[0], HasLedger: row[1] == "t", Fit: row[2] == "t" && answers[1].Err == nil, HasLargeObjects: row[3] == "t"}
	for _, row := range answers[1].Rows {
		site.Tables = append(site.Tables, Table{Name: sqltext.Name{Schema: row[0], Name: row[1]}, Indexed: row[2] == "t", oid: row[3]})
	}
	return site, nil
}

// AreBlank reports whether some tables are known to have no pages.
func AreBlank(p *catalog.Prober, tables []Table) (bool, error) {
	if len(tables) == 0 {
		return true, nil
	}
	oids := make([]string, len(tables))
	for i, t := range tables {
		oids[i] = t.oid
	}
	answer := p.Ask(`SELECT FROM unnest('{` + strings.Join(oids, ",") + `}'::oid[]) id WHERE pg_relation_size(id) > 0 LIMIT 1`)[0]
	return answer.Err == nil && len(answer.Rows) == 0, p.Err()
}
