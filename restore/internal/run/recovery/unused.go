package recovery

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// isUnused reports whether a database with the given tables is there only to be
// restored into. It has none, or only the dump's own as an earlier section has
// left them: without rows, or else without indexes and with no rows to come.
func (r *Recording) isUnused(leader *session.Session, tables []ledger.Table, items []*selection.Item) (bool, error) {
	if len(tables) == 0 {
		return !r.site.HasLargeObjects, nil
	}
	dumped := map[sqltext.Name]bool{}
	for _, it := range r.cfg.Selection.Items {
		if it.Kind == kind.Table || it.Kind == kind.TableData {
			dumped[it.Relation()] = true
		}
	}
	if slices.ContainsFunc(tables, func(t ledger.Table) bool { return !dumped[t.Name] }) {
		return false, nil
	}
	onlyPostData := graph.PreData(items) == 0 && len(selection.Streams(items)) == 0
	if onlyPostData && !slices.ContainsFunc(tables, func(t ledger.Table) bool { return t.Indexed }) {
		return true, nil
	}
	return ledger.AreBlank(prober(leader), tables)
}

// undropped returns the tables that would be left after the run's drops.
func (r *Recording) undropped(items []*selection.Item) []ledger.Table {
	dropped := map[sqltext.Name]bool{}
	for _, it := range r.cfg.Generator.Drops() {
		dropped[it.Relation()] = dropped[it.Relation()] || it.Kind == kind.Table
	}
	for _, it := range items {
		dropped[it.Relation()] = dropped[it.Relation()] || it.IsScriptDrop()
	}
	return slices.DeleteFunc(slices.Clone(r.site.Tables), func(t ledger.Table) bool { return dropped[t.Name] })
}
