package cluster

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/run/engine"
)

// checkAgainstRows makes the checks that protect the target's rows, for the whole script and ahead of its first part.
func (r *Restore) checkAgainstRows(ctx context.Context) error {
	known, err := r.cfg.Foresee(ctx)
	if err == nil && known.Drops() && !r.swapsFromPipe() {
		err = r.precheck(ctx, true)
	}
	if err != nil {
		return err
	}
	for _, stretch := range known.Stretches() {
		cfg := r.cfg.Engine
		cfg.Selection, cfg.Generator, cfg.Dial = stretch.Selection, stretch.Generator, r.cfg.Target.Dial
		if err := engine.New(cfg).CheckLoads(ctx, stretch.Items, stretch.Database, stretch.Fresh); err != nil {
			return err
		}
	}
	return nil
}
