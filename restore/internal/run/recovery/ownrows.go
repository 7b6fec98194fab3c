package recovery

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// holding is some tables, and the loads that have put rows there. A row does not
// say whose it is. So the tables are emptied only if they hold no other rows: as
// many as were loaded, and none that was written after the last load.
type holding struct {
	tables []*catalog.Table
	loads  []tableData
	// writers, if known, are the transactions of those loads. They take the place of the count.
	writers []string
}

// lockIfOurs is isOurs, and keeps it so until the open transaction ends.
func (cfg *Config) lockIfOurs(s *session.Session, h holding) (bool, error) {
	if len(h.tables) == 0 {
		return true, nil
	}
	results, err := s.Try(wire.Request{SQL: "SET LOCAL row_security = off; LOCK TABLE " + cfg.onlyTables(h.tables) + " IN EXCLUSIVE MODE"})
	if err != nil || results[0].Err != nil {
		return false, err
	}
	return cfg.isOurs(s, h)
}

// isOurs reports whether the tables hold only the loads' rows, or none.
func (cfg *Config) isOurs(s *session.Session, h holding) (bool, error) {
	var loaded int64
	var records []ledger.Key
	for _, load := range h.loads {
		loaded += cfg.Journal.CommittedRows(load.item)
		if has(cfg.Journal, ledger.Bytes, load.item) {
			records = append(records, ledger.Key{Kind: ledger.Bytes, DumpID: load.item.DumpID})
		}
	}
	// From format 3, a record is written by a subtransaction that is younger than all of its load.
	written := "false"
	if h.writers != nil {
		written = "NOT xmin = ANY ('{" + strings.Join(h.writers, ",") + "}')"
	} else if len(records) > 0 && len(records) == len(h.loads) {
		written = "pg_catalog.age(xmin) < (" + ledger.AgeSQL(records...) + ")"
	}
	var requests []wire.Request
	for _, t := range h.tables {
		requests = append(requests, wire.Request{KeepRows: true,
			SQL: fmt.Sprintf("SELECT pg_catalog.count(*), pg_catalog.bool_or(%s) FROM ONLY %s", written, cfg.Generator.Relation(t.Name))})
	}
	results, err := s.Try(requests...)
	if err != nil || session.FirstError(results) != nil {
		return false, err
	}
	var held int64
	for _, result := range results {
		count, _ := strconv.ParseInt(result.Rows[0][0], 10, 64)
		held += count
		if result.Rows[0][1] == "t" {
			return false, nil
		}
	}
	return h.writers != nil || held == 0 || held == loaded, nil
}

func (cfg *Config) onlyTables(tables []*catalog.Table) string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = "ONLY " + cfg.Generator.Relation(t.Name)
	}
	return strings.Join(names, ", ")
}

// emptyIfOurs has a transaction of its own, since one for all tables could fill the lock table.
func (cfg *Config) emptyIfOurs(s *session.Session, h holding) (emptied bool, err error) {
	s.Begin()
	s.BecomeFirstUser()
	ours, err := cfg.lockIfOurs(s, h)
	if err != nil {
		return false, err
	}
	if !ours || len(h.tables) == 0 {
		return ours, s.Rollback()
	}
	results, err := s.Try(wire.Request{SQL: "TRUNCATE TABLE " + cfg.onlyTables(h.tables)})
	if err != nil {
		return false, err
	}
	return results[0].Err == nil, s.Commit()
}

// holdings groups the tables that can only be emptied together: those among
// which rows were routed, and those that a foreign key leads to with those that it leads from.
func (cfg *Config) holdings(cat *catalog.Catalog, loads []tableData) []holding {
	links := map[*catalog.Table][]*catalog.Table{}
	link := func(a, b *catalog.Table) { links[a], links[b] = append(links[a], b), append(links[b], a) }
	loadsOf, routed := map[*catalog.Table][]tableData{}, map[*catalog.Family]bool{}
	for _, load := range loads {
		t := load.table
		loadsOf[t] = append(loadsOf[t], load)
		if !routed[t.Family] && cfg.isRouted(load) {
			routed[t.Family] = true
			for _, member := range t.Family.Members {
				link(t, member)
			}
		}
	}
	for _, t := range cat.Tables {
		for _, referenced := range t.References {
			if len(loadsOf[referenced]) > 0 || routed[referenced.Family] {
				link(t, referenced)
			}
		}
	}
	var all []holding
	seen := map[*catalog.Table]bool{}
	for _, load := range loads {
		var h holding
		for next := []*catalog.Table{load.table}; len(next) > 0; next = next[1:] {
			if t := next[0]; !seen[t] {
				seen[t] = true
				h.tables, h.loads, next = append(h.tables, t), append(h.loads, loadsOf[t]...), append(next, links[t]...)
			}
		}
		h.tables = slices.DeleteFunc(h.tables, func(t *catalog.Table) bool { return t.Kind == catalog.Partitioned })
		if len(h.loads) > 0 {
			all = append(all, h)
		}
	}
	return all
}

func (cfg *Config) isRouted(load tableData) bool {
	return load.table.Kind == catalog.Partitioned || cfg.Generator.LoadsViaRoot(load.item.Entry)
}
