package load

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/sieve"
	"github.com/pgrush/pgrush/restore/internal/run/task"
)

// openSifted hands a table's data to package sieve.
func (l *Loader) openSifted(ctx context.Context, t *task.Task) (opened, error) {
	t.Outcome.Method = graph.MethodSift
	data, err := l.openData(ctx, t)
	if err != nil {
		return opened{}, err
	}
	return opened{stream: func() error {
		l.ResetBuffer()
		return (&sieve.Load{Runner: l.runner, Task: t, Dialect: l.cfg.Generator.Dialect(), Data: t.Step.Item.Masked(data), Buffer: l.space(l.cfg.PieceBytes)}).Run()
	}}, nil
}
