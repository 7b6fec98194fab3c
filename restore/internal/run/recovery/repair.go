package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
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
	truncated []holding
	undos     []journal.Undo
	// partial holds the records of loads that commit in parts, by dump id.
	partial map[int][]ledger.Key
}

func (r *Resuming) newRepair(leader *session.Session, cat *catalog.Catalog) *repair {
	return &repair{cfg: &r.cfg, session: leader, catalog: cat, emptied: map[*catalog.Family]bool{}, partial: r.cfg.Journal.Partial()}
}

// plan changes nothing. It returns the loads whose rows came from a damaged stream.
func (rp *repair) plan(crashed bool) (damaged []tableData, err error) {
	if err := rp.forgetUnfinishedSplits(); err != nil {
		return nil, err
	}
	if crashed {
		if err := rp.forgetUnlogged(); err != nil {
			return nil, err
		}
	}
	return rp.forgetDamaged()
}

func (r *Resuming) repair(ctx context.Context, leader *session.Session, cat *catalog.Catalog, crashed bool) error {
	rp, isScript := r.newRepair(leader, cat), r.cfg.Generator.IsScript()
	damaged, err := rp.plan(crashed)
	if err == nil {
		err = r.cfg.prove(ctx, rp.forgotten)
	}
	// A script's later parts must still learn of the crash.
	clearsCrash := crashed && !isScript
	if err != nil || !clearsCrash && len(rp.forgotten) == 0 {
		return err
	}
	if err := rp.emptyDamaged(damaged); err != nil {
		return err
	}
	leader.Begin()
	if !isScript {
		if err := rp.removeDependents(); err != nil {
			return err
		}
	}
	leader.BecomeFirstUser()
	if err := rp.removeRows(); err != nil {
		return err
	}
	for _, key := range rp.forgotten {
		leader.SendWithNext(ledger.DeleteSQL(key))
	}
	if clearsCrash {
		leader.SendWithNext(ledger.ClearCrashSQL)
	}
	if err := leader.Commit(); err != nil {
		return err
	}
	r.cfg.Journal.Forget(rp.forgotten)
	return nil
}

func (rp *repair) removeRows() error {
	for _, undo := range rp.undos {
		if err := task.Undo(rp.session, undo); err != nil {
			return fmt.Errorf("could not remove the rows of an unfinished load: %w", err)
		}
	}
	for _, h := range rp.truncated {
		// Others may have written since the plan was made.
		if ours, err := rp.cfg.lockIfOurs(rp.session, h); !ours {
			return cmp.Or(err, rp.holdsOtherRows(h.tables[0]))
		}
		rp.session.SendWithNext("TRUNCATE TABLE " + rp.cfg.onlyTables(h.tables))
	}
	return nil
}

func (rp *repair) forget(action graph.Action, it *selection.Item) {
	rp.forgotten = append(rp.forgotten, journal.KeyOf(graph.IDOf(action, it)))
	if action == graph.Define && has(rp.cfg.Journal, ledger.StatementsRun, it) {
		rp.forgotten = append(rp.forgotten, ledger.Key{Kind: ledger.StatementsRun, DumpID: it.DumpID})
	}
}

// reload forgets all of an entry's data. Its table may be nil.
func (rp *repair) reload(it *selection.Item, t *catalog.Table) {
	if t != nil {
		rp.emptied[t.Family] = true
	}
	rp.forget(graph.Load, it)
	rp.forgotten = append(rp.forgotten, rp.partial[it.DumpID]...)
	for _, evidence := range []ledger.Kind{ledger.Bytes, ledger.Version, ledger.Unchecked, ledger.Damaged} {
		if has(rp.cfg.Journal, evidence, it) {
			rp.forgotten = append(rp.forgotten, ledger.Key{Kind: evidence, DumpID: it.DumpID})
		}
	}
}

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
		drops = append(drops, sqlgen.Statement{SQL: "ALTER TABLE " + gen.Relation(it.Relation()) + " DISABLE ROW LEVEL SECURITY", Kind: sqlgen.Drop})
	}
	for _, st := range task.Statements(s, drops) {
		results, err := s.Try(st.Request)
		if err != nil {
			return err
		}
		// A partition's constraint may have gone with its parent's.
		if refusal := results[0].Err; refusal != nil && refusal.Code != undefinedObject {
			return diag.Refusef("could not remove %s %s to load its table again: %w; to start over, %s", it.Desc, gen.Describe(it), refusal, ledger.StartOver)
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
		return emptied(it.Relation())
	case kind.Rule, kind.Trigger, kind.FKConstraint, kind.CheckConstraint, kind.Constraint:
		dialect := rp.cfg.Generator.Dialect()
		if stmt.Summarize(dialect, it.Defn, "").Kind == kind.Domain {
			return it.Section == archive.PostData
		}
		shape := stmt.ParseShape(dialect, it.Defn, it.Namespace.String)
		return shape.Kind != stmt.Key && (emptied(shape.Table) || emptied(shape.Other))
	}
	return false
}
