package recovery

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// forgetUnlogged finds the loads whose rows a crash took. Rows that went
// through a root may be in any partition, so there the whole family starts over.
func (rp *repair) forgetUnlogged() error {
	if err := rp.forgetUnloggedSequences(); err != nil {
		return err
	}
	var families []*catalog.Family
	loadsOf := map[*catalog.Family][]tableData{}
	for _, it := range rp.cfg.Items {
		t := rp.catalog.Tables[it.Relation()]
		if it.Kind != kind.TableData || t == nil || !rp.cfg.Journal.Done(graph.IDOf(graph.Load, it)) && rp.partial[it.DumpID] == nil {
			continue
		}
		if loadsOf[t.Family] == nil {
			families = append(families, t.Family)
		}
		loadsOf[t.Family] = append(loadsOf[t.Family], tableData{it, t})
	}
	for _, family := range families {
		if err := rp.forgetInFamily(family, loadsOf[family]); err != nil {
			return err
		}
	}
	return nil
}

func (rp *repair) forgetInFamily(family *catalog.Family, loads []tableData) error {
	gen := rp.cfg.Generator
	startsOver := slices.ContainsFunc(family.Members, isUnlogged) && slices.ContainsFunc(loads, rp.cfg.isRouted)
	for _, load := range loads {
		switch {
		case !startsOver && !load.table.Unlogged:
		case !gen.IsScript():
			rp.cfg.Notify.Info("a crash emptied table " + gen.Describe(load.item) + ", so it is loaded again")
			rp.reload(load.item, load.table)
		case rp.cfg.Journal.CommittedRows(load.item) > 0:
			// What depends on the table may be in a part that has not been read.
			return diag.Refusef("a crash emptied the unlogged tables that held rows of %s; to start over, %s", gen.Describe(load.item), ledger.StartOver)
		}
	}
	if !startsOver || gen.IsScript() {
		return nil
	}
	holdings, err := rp.loggedHoldings(family, loads)
	if err != nil {
		return err
	}
	for _, h := range holdings {
		if len(h.tables) == 0 {
			continue
		}
		if ours, err := rp.cfg.isOurs(rp.session, h); !ours {
			return cmp.Or(err, rp.holdsOtherRows(h.tables[0]))
		}
		rp.truncated = append(rp.truncated, h)
	}
	return nil
}

// loggedHoldings groups a family's logged partitions by how our rows in them are known.
// Where rows scatter, only the loads through the root have recorded their writers.
func (rp *repair) loggedHoldings(family *catalog.Family, loads []tableData) (all []holding, err error) {
	scatters, err := rp.session.Query(scattersSQL(family))
	if err != nil {
		return nil, err
	}
	rest := holding{tables: loggedLeaves(family)}
	for _, load := range loads {
		switch {
		case len(scatters) > 0 && rp.cfg.isRouted(load):
			if rp.cfg.Journal.CommittedRows(load.item) > 0 {
				rest.loads = append(rest.loads, load)
			}
			rest.writers = append(rest.writers, rp.recordedTransactions(load.item)...)
		case load.table.Unlogged:
		case len(scatters) > 0:
			all = append(all, holding{tables: []*catalog.Table{load.table}, loads: []tableData{load}})
			rest.tables = slices.DeleteFunc(rest.tables, func(t *catalog.Table) bool { return t == load.table })
		default:
			rest.loads = append(rest.loads, load)
		}
	}
	return append(all, rest), nil
}

func (rp *repair) holdsOtherRows(t *catalog.Table) error {
	gen := rp.cfg.Generator
	return diag.Refusef("a crash emptied the unlogged partitions beside table %s, so all must be loaded again, and they hold rows that may not be the archive's; nothing was removed: "+
		"save those rows, empty the partitioned table and run the same command again, or to start over, %s", gen.Encoding().ToUTF8(gen.Relation(t.Name)), ledger.StartOver)
}

// forgetUnloggedSequences leaves the others alone: their values survive, and other sessions may have drawn from them since.
func (rp *repair) forgetUnloggedSequences() error {
	answers, err := rp.session.Inspect(`SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'S' AND relpersistence = 'u'`)
	if err != nil {
		return err
	}
	unlogged := map[sqltext.Name]bool{}
	for _, row := range answers[0] {
		unlogged[sqltext.Name{Schema: row[0], Name: row[1]}] = true
	}
	for _, it := range rp.cfg.Items {
		if it.Kind == kind.SequenceSet && unlogged[it.Relation()] {
			rp.forget(graph.Define, it)
		}
	}
	return nil
}

func isUnlogged(t *catalog.Table) bool { return t.Unlogged }
