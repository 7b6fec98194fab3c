package load

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// writeOrSend has the table's pages written as far as that is sure, and sends the other rows by COPY.
func (tl *tableLoad) writeOrSend(ctx context.Context) error {
	l, rows := tl.owner, tl.rows
	if l.cfg.Pages == nil {
		return tl.run()
	}
	s, step := l.runner.Session, tl.task.Step
	table, err := l.cfg.Pages.OpenTable(s, step)
	if err != nil {
		return err
	} else if table == nil {
		return tl.run()
	}
	loaded, err := table.Load(ctx, rows.cutter, func(count, bytes int64) {
		rows.addRows(count)
		step.Filled(bytes)
	})
	if err != nil {
		return err
	} else if loaded.Rows == 0 {
		return tl.run()
	}
	tl.task.Outcome.Method, rows.stored = graph.MethodPages, loaded.Rows
	switch {
	case loaded.Refusal != nil:
		rows.fail(s.Failure(loaded.Refusal, ""), 0)
	case !loaded.Whole:
		s.Savepoint()
		if err := rows.copyAll(l); err != nil {
			return err
		}
		s.EndSavepoint(rows.succeeded())
	}
	// No rollback takes back pages that the server has not written.
	if !rows.succeeded() {
		if err := s.Exec("TRUNCATE TABLE " + tl.table()); err != nil {
			return err
		}
	}
	return rows.settle(l.runner)
}
