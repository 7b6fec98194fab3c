package engine

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Under --create, --sql-before runs in the new database. So the roles that it
// creates are not there yet for the entries that make that database.

// withoutOwner keeps back the owner of the database until the file has run.
func (a *attempt) withoutOwner(it *selection.Item) *selection.Item {
	waits := len(a.hooks) > 0 && a.hooks[0].Point == ledger.HookBefore
	if !waits || it.Kind != kind.Database || a.run.cfg.statements().UseSetSessionAuthorization {
		return it
	}
	// A run that got further than this has set the owner, and its user may have changed that since.
	if !slices.ContainsFunc(a.items, func(later *selection.Item) bool {
		return !later.IsAboutDatabase() && a.run.journal.Done(graph.IDOf(graph.Define, later))
	}) {
		a.unowned = it
	}
	ownerless := it.Clone()
	ownerless.Owner.String = ""
	return ownerless
}

// setDatabaseOwner may be repeated by a later run, so it leaves no record.
func (a *attempt) setDatabaseOwner() error {
	if a.unowned == nil {
		return nil
	}
	owner := a.unowned.Clone()
	owner.Defn, a.unowned = "", nil
	t := a.definer.Task(a.leader, graph.Chain(graph.Define, []*selection.Item{owner}, false).Steps[0])
	t.Outcome.Key = ledger.Key{}
	return a.leader.RunAlone(t)
}

// namesRoleInProperties reports whether the database's settings may need the file to have run. It otherwise runs under them.
func (a *attempt) namesRoleInProperties(it *selection.Item) bool {
	return it.Kind == kind.DatabaseProperties && len(stmt.Roles(a.run.cfg.Generator.Dialect(), it.Defn)) > 0
}
