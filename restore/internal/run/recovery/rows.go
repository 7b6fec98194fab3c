package recovery

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// tableData is a data entry and the table that it fills.
type tableData struct {
	item  *selection.Item
	table *catalog.Table
}

// refuseOccupied stops a first run that cannot tell which rows are the archive's.
func (r *Resuming) refuseOccupied(leader *session.Session) error {
	loads, err := r.occupiedLoads(leader)
	if len(loads) == 0 {
		return err
	}
	wayOut := "to start over add --clean, which drops it"
	if r.cfg.Selection.Schemaless {
		wayOut = "to add only the rows that it lacks, pass --on-conflict-do-nothing"
	} else if r.cfg.Generator.Options().Clean || r.cfg.Generator.IsScript() {
		wayOut = "to start over delete its rows"
	}
	return diag.Refusef("there is no ledger to resume from, and table %s already holds rows: if the restore finished there is nothing to do; "+
		"%s; to add to the rows leave out --resume", r.cfg.Generator.Describe(loads[0]), wayOut)
}

// occupiedLoads returns the pending loads into tables that hold rows from elsewhere, and that --clean does not drop.
func (r *Resuming) occupiedLoads(leader *session.Session) ([]*selection.Item, error) {
	cat, err := catalog.Read(leader, leader.Server())
	if err != nil {
		return nil, fmt.Errorf("--resume must see which tables hold rows: %w", err)
	}
	created := r.cfg.Journal.Created()
	for _, it := range r.cfg.Generator.Drops() {
		if graph.CreatesRelation(it) {
			created[it.Relation()] = true // or else it gets no rows
		}
	}
	var pending []tableData
	partial := r.cfg.Journal.Partial()
	routedInto := map[*catalog.Family]bool{}
	for _, it := range r.cfg.Items {
		t := cat.Tables[it.Relation()]
		// An extension brings rows of its own, and its data entry only the user's.
		if it.Kind != kind.TableData || !it.HasStream() || t == nil || t.Extension || created[t.Name] {
			continue
		}
		if it.Rows.OnlyMissing {
			continue // no row can be doubled
		}
		outcome, done := r.cfg.Journal.Lookup(graph.Load, it)
		if !done && partial[it.DumpID] == nil {
			pending = append(pending, tableData{it, t})
		} else if outcome.Rows > 0 && (r.cfg.Generator.LoadsViaRoot(it.Entry) || t.Kind == catalog.Partitioned) {
			routedInto[t.Family] = true
		}
	}
	answers, err := r.peek(leader, pending)
	var occupied []*selection.Item
	for i, answer := range answers {
		if answer.Err != nil {
			return nil, fmt.Errorf("--resume must see whether table %s is empty: %w", r.cfg.Generator.Describe(pending[i].item), answer.Err)
		}
		if len(answer.Rows) > 0 && !routedInto[pending[i].table.Family] {
			occupied = append(occupied, pending[i].item)
		}
	}
	return occupied, err
}

// peek asks each table for one row.
func (r *Resuming) peek(leader *session.Session, loads []tableData) ([]catalog.Answer, error) {
	queries := make([]string, len(loads))
	for i, load := range loads {
		only := "ONLY "
		if load.table.Kind == catalog.Partitioned {
			only = ""
		}
		queries[i] = "SELECT 1 FROM " + only + r.cfg.Generator.Relation(load.table.Name) + " LIMIT 1"
	}
	return leader.QueryEach(queries...)
}

// refuseOutdated stops a run whose ledger has outlived the work that it records.
func (r *Resuming) refuseOutdated(leader *session.Session, cat *catalog.Catalog, found *ledger.Ledger) error {
	if found.BeganLastHook() {
		return nil
	}
	outdated := func(it *selection.Item, state string) error {
		return diag.Refusef("the ledger says that table %s was restored, but it is %s; to start over, %s", r.cfg.Generator.Describe(it), state, ledger.StartOver)
	}
	created := r.cfg.Journal.Created()
	var filled []tableData
	for _, it := range r.cfg.Items {
		name := it.Relation()
		t := cat.Tables[name]
		rows := r.cfg.Journal.CommittedRows(it)
		switch {
		case t == nil && (rows > 0 && it.Kind == kind.TableData || graph.CreatesRelation(it) && created[name]):
			return outdated(it, "missing")
		// Rows may rightly be elsewhere if they were routed, or met a trigger.
		case t != nil && rows > 0 && t.Kind == catalog.Ordinary && !t.RowSecurity && (created[name] || !t.Triggers) &&
			!r.cfg.Generator.LoadsViaRoot(it.Entry) && (it.CopyStmt != "" || len(t.Family.Members) == 1):
			filled = append(filled, tableData{it, t})
		}
	}
	answers, err := r.peek(leader, filled)
	for i, answer := range answers {
		if answer.Err == nil && len(answer.Rows) == 0 {
			return outdated(filled[i].item, "empty")
		}
	}
	return err
}
