package pages

import (
	"context"
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Shortcut does the work of a statement, or reports that the server must.
type Shortcut func(sql string) (done bool, err error)

// ShortcutFor returns nil unless a step builds an index, or checks a key, on a table whose pages were written here.
func (w *Writer) ShortcutFor(ctx context.Context, s *session.Session, step *graph.Step) Shortcut {
	if w == nil || step.Action != graph.Define && step.Action != graph.Build || !w.hasWritten(step.Table) {
		return nil
	}
	var job func(string) (applies bool, err error)
	switch step.Shape.Kind {
	case stmt.Index, stmt.Key:
		job = (&indexJob{w: w, ctx: ctx, session: s, step: step}).run
	case stmt.ForeignKey:
		job = (&keyJob{w: w, ctx: ctx, session: s, step: step}).run
	default:
		return nil
	}
	if step.UnderEventTriggers {
		job = func(string) (bool, error) { return true, doubt("an event trigger must see the dump's own statement") }
	}
	return func(sql string) (bool, error) {
		applies, err := job(sql)
		if !applies && err == nil {
			return false, nil
		}
		done, err := w.settle(s, step.Item, err)
		if err != nil {
			err = fmt.Errorf("could not restore %s %s: %w", step.Item.Desc, s.Generator().Describe(step.Item), err)
		}
		return done, err
	}
}

func (w *Writer) hasWritten(t *catalog.Table) bool {
	if t == nil {
		return false
	}
	_, written := w.written.Load(t.OID)
	return written
}
