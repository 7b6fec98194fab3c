package engine

import (
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// A dump that is compressed as a whole has its checksum at the end. If that fails,
// recovery empties the tables again. Where it could not, the checksum must be seen first.

func (a *attempt) checkWrapper() error {
	return a.run.checkWrapper(a.ctx, a.leader.Session, a.number, a.items)
}

// checkWrapper judges each part once, before any of its data is read.
func (e *Engine) checkWrapper(ctx context.Context, leader *session.Session, number int, items []*selection.Item) error {
	cfg := &e.cfg
	harmless := cfg.statements().SingleTransaction || cfg.NewDatabase || e.prechecked && !cfg.Load.NoPrecheck
	if e.checkedWrapper || number < e.wrapperParts || harmless || !cfg.Archive.ChecksLate() {
		return nil
	}
	lasting, err := e.leavesLastingRows(leader, items)
	if err != nil {
		return err
	}
	if e.wrapperParts = number + 1; !lasting {
		return nil
	}
	e.checkedWrapper = true
	return cfg.CheckWrapper(ctx)
}

// leavesLastingRows reports whether some items may store rows that could not be found again, or told from others.
func (e *Engine) leavesLastingRows(leader *session.Session, items []*selection.Item) (bool, error) {
	if slices.ContainsFunc(items, isUntraceable) || e.findings != nil && len(e.findings.Occupied) > 0 {
		return true, nil
	}
	loads := slices.DeleteFunc(e.journal.Pending(graph.Load, items), func(it *selection.Item) bool { return !e.mayHoldRows(it) })
	if len(loads) == 0 {
		return false, nil
	}
	if e.hasHook(ledger.HookBeforeData) {
		return true, nil // that file may give the tables rows or triggers
	}
	cat, err := catalog.Read(leader, leader.Server())
	if session.IsServerError(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	created := e.journal.Created()
	for _, it := range items {
		if name := it.Relation(); it.Kind == kind.Table && it.Schema && cat.Tables[name] == nil {
			created[name] = true
		}
	}
	return cat.Publications || slices.ContainsFunc(loads, func(it *selection.Item) bool {
		name, _ := graph.Target(e.cfg.Generator.Dialect(), it)
		return !canBeEmptied(cat.Tables[name], created[name])
	}), nil
}

func isUntraceable(it *selection.Item) bool {
	// A script's own COPY names its table, and its other statements may write anywhere.
	writesAnywhere := it.Text != nil && it.Kind == kind.Unknown && it.CopyStmt == "" && (it.HasStream() || it.Text.Class == stmt.Solitary)
	return writesAnywhere || it.Text.Verbatim() || it.HasStream() && (it.Kind == kind.Blobs || it.Rows != selection.RowFilter{})
}

// mayHoldRows is false for a script's COPY without rows, such as most dumps have for the tables of an extension.
func (e *Engine) mayHoldRows(it *selection.Item) bool {
	size, known := e.cfg.Archive.Size(it.Entry)
	return it.HasStream() && (!known || it.Text == nil || size > int64(len("\\.\n")))
}

// canBeEmptied takes nil for a table that does not exist yet. Unless the run creates it, an extension does, with rows of its own.
func canBeEmptied(t *catalog.Table, created bool) bool {
	if t == nil {
		return created
	}
	standsAlone := t.Kind == catalog.Ordinary && len(t.Family.Members) == 1
	return (created || standsAlone) && t.Truncatable && !t.Extension && !t.Triggers && !t.Referenced && !t.RowSecurity
}
