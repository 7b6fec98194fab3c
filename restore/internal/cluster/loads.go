package cluster

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/engine"
)

// checkLoads makes the checks on rows for the whole script, once and ahead of its first part.
func (r *Restore) checkLoads(ctx context.Context) error {
	if r.sawLoads || r.cfg.Stretches == nil {
		return nil
	}
	r.sawLoads = true
	stretches, err := r.cfg.Stretches(ctx)
	if err != nil {
		return err
	}
	for _, stretch := range stretches {
		cfg := r.cfg.Engine
		cfg.Selection, cfg.Generator, cfg.Dial = stretch.Selection, stretch.Generator, r.cfg.Target.Dial
		if err := engine.New(cfg).CheckLoads(ctx, stretch.Items, stretch.Database, stretch.Fresh); err != nil {
			return err
		}
	}
	return nil
}
