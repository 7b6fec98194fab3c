package recovery

import (
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/catalog"
	"github.com/pgrush/pgrush/restore/internal/errkind"
	"github.com/pgrush/pgrush/restore/internal/graph"
	"github.com/pgrush/pgrush/restore/internal/journal"
	"github.com/pgrush/pgrush/restore/internal/kind"
	"github.com/pgrush/pgrush/restore/internal/ledger"
	"github.com/pgrush/pgrush/restore/internal/selection"
	"github.com/pgrush/pgrush/restore/internal/session"
	"github.com/pgrush/pgrush/restore/internal/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sqltext"
)

const undefinedObject = "42704"

// repair takes back, in one transaction, whatever the ledger shows to be half
// done or lost. The ordinary schedule then does it again, in the ordinary order.
type repair struct {
	cfg     *Config
	session *session.Session
	catalog *catalog.Catalog
	// emptied holds the families in which some table must be loaded again.
	emptied   map[*catalog.Family]bool
	forgotten []ledger.Key
	truncated []sqltext.Name
	undos     []journal.Undo
	// partial holds the records of loads that commit in parts, by dump id.
	partial map[int][]ledger.Key
}

func (r *Resuming) repair(leader *session.Session, cat *catalog.Catalog, crashed bool) error {
	rp := &repair{cfg: &r.cfg, session: leader, catalog: cat, emptied: map[*catalog.Family]bool{}, partial: r.cfg.Journal.Partial()}
	rp.forgetUnfinishedSplits()
	if !crashed && len(rp.forgotten) == 0 {
		return nil
	}
	leader.Begin()
	if crashed {
		if err := rp.forgetUnlogged(); err != nil {
			return err
		}
		if err := rp.removeDependents(); err != nil {
			return err
		}
	}
	leader.BecomeFirstUser()
	for _, undo := range rp.undos {
		if err := leader.Undo(undo); err != nil {
			return fmt.Errorf("could not remove the rows of an unfinished load: %w", err)
		}
	}
	for _, table := range rp.truncated {
		leader.SendWithNext("TRUNCATE TABLE ONLY " + r.cfg.Generator.Relation(table))
	}
	for _, key := range rp.forgotten {
		leader.SendWithNext(ledger.DeleteSQL(key))
	}
	if crashed {
		leader.SendWithNext(ledger.ClearCrashSQL)
	}
	if err := leader.Commit(); err != nil {
		return err
	}
	r.cfg.Journal.Forget(rp.forgotten)
	return nil
}

func (rp *repair) forget(action graph.Action, it *selection.Item) {
	rp.forgotten = append(rp.forgotten, journal.KeyOf(graph.IDOf(action, it)))
}

func (rp *repair) forgetUnfinishedSplits() {
	for _, it := range rp.cfg.Items {
		keys := rp.partial[it.DumpID]
		if !slices.Contains(keys, ledger.Key{Kind: ledger.Split, DumpID: it.DumpID}) || rp.cfg.Journal.Done(graph.IDOf(graph.Load, it)) {
			continue
		}
		var transactions []string
		for _, key := range keys {
			if id, ok := key.Transaction(); ok {
				transactions = append(transactions, id)
			}
		}
		if transactions == nil {
			// Format 1 does not say which rows are ours.
			rp.truncated = append(rp.truncated, graph.NameOf(it))
		} else {
			rp.undos = append(rp.undos, SplitUndo(rp.cfg.Generator, it, transactions))
		}
		rp.forgotten = append(rp.forgotten, keys...)
	}
}

// forgetUnlogged finds the loads whose rows a crash took. Rows that went
// through a root may be in any partition, so there the whole family starts over.
func (rp *repair) forgetUnlogged() error {
	gen, created := rp.cfg.Generator, rp.cfg.Journal.Created()
	startsOver := map[*catalog.Family]bool{}
	var loaded []tableData
	for _, it := range rp.cfg.Items {
		if it.Kind == kind.SequenceSet {
			rp.forget(graph.Define, it)
		}
		t := rp.catalog.Tables[graph.NameOf(it)]
		if it.Kind != kind.TableData || t == nil || !rp.cfg.Journal.Done(graph.IDOf(graph.Load, it)) && rp.partial[it.DumpID] == nil {
			continue
		}
		loaded = append(loaded, tableData{it, t})
		routed := t.Kind == catalog.Partitioned || gen.LoadsViaRoot(it.Entry)
		if startsOver[t.Family] || !routed || !slices.ContainsFunc(t.Family.Members, isUnlogged) {
			continue
		}
		startsOver[t.Family] = true
		for _, member := range t.Family.Members {
			if member.Kind == catalog.Partitioned || member.Unlogged {
				continue
			}
			if !created[member.Name] {
				return errkind.Refusef("a crash emptied the unlogged partitions beside %s, which holds rows that are not the archive's; to start over, %s", gen.Describe(it), ledger.StartOver)
			}
			rp.truncated = append(rp.truncated, member.Name)
		}
	}
	for _, load := range loaded {
		if load.table.Unlogged || startsOver[load.table.Family] {
			rp.cfg.Notify.Info("a crash emptied table " + gen.Describe(load.item) + ", so it is loaded again")
			rp.emptied[load.table.Family] = true
			rp.forget(graph.Load, load.item)
			rp.forgotten = append(rp.forgotten, rp.partial[load.item.DumpID]...)
		}
	}
	return nil
}

func isUnlogged(t *catalog.Table) bool { return t.Unlogged }

// removeDependents removes what would act on the rows as they come in again, and
// did not the first time. Event triggers go first, or they would see all this.
func (rp *repair) removeDependents() error {
	if len(rp.emptied) == 0 {
		return nil
	}
	removed := map[int]bool{}
	for _, it := range slices.Backward(rp.cfg.Items) {
		outcome, done := rp.cfg.Journal.Lookup(graph.Define, it)
		// A foreign key acts on rows from its first part on.
		exists := done && !outcome.Undefined || !done && rp.cfg.Journal.Done(graph.IDOf(graph.Build, it))
		if !exists || !rp.dependsOnEmptied(it) {
			continue
		}
		if err := rp.remove(it); err != nil {
			return err
		}
		removed[it.DumpID] = true
		rp.forget(graph.Build, it)
	}
	for _, it := range rp.cfg.Items {
		annotates := (it.Kind == kind.Comment || it.Kind == kind.SecurityLabel) && len(it.Dependencies) > 0 && removed[it.Dependencies[0]]
		if removed[it.DumpID] || annotates {
			rp.forget(graph.Define, it)
		}
	}
	return nil
}

func (rp *repair) remove(it *selection.Item) error {
	s, gen := rp.session, rp.cfg.Generator
	drops := gen.Drop(&s.State, it)
	if it.Kind == kind.RowSecurity {
		drops = append(drops, sqlgen.Statement{SQL: "ALTER TABLE " + gen.Relation(graph.NameOf(it)) + " DISABLE ROW LEVEL SECURITY", Kind: sqlgen.Drop})
	}
	for _, st := range s.Statements(drops) {
		results, err := s.Try(st.Request)
		if err != nil {
			return err
		}
		// A partition's constraint may have gone with its parent's.
		if refusal := results[0].Err; refusal != nil && refusal.Code != undefinedObject {
			return errkind.Refusef("could not remove %s %s to load its table again after a crash: %w; to start over, %s", it.Desc, gen.Describe(it), refusal, ledger.StartOver)
		}
	}
	return nil
}

func (rp *repair) dependsOnEmptied(it *selection.Item) bool {
	emptied := func(name sqltext.Name) bool {
		t := rp.catalog.Tables[name]
		return t != nil && rp.emptied[t.Family]
	}
	switch it.Kind {
	case kind.EventTrigger:
		return true
	case kind.RowSecurity, kind.StatisticsData:
		return emptied(graph.NameOf(it))
	case kind.Rule, kind.Trigger, kind.FKConstraint, kind.CheckConstraint, kind.Constraint:
		dialect := rp.cfg.Generator.Dialect()
		if dialect.Scan(it.Defn).Accept("ALTER", "DOMAIN") {
			return it.Section == archive.PostData
		}
		shape := dialect.Parse(it.Defn, it.Namespace.String)
		return shape.Kind != sqltext.Key && (emptied(shape.Table) || emptied(shape.Other))
	}
	return false
}
