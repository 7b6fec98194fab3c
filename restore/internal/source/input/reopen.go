package input

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Reread lends a second reading of a Rereadable file, without repeating its messages. The name may
// lead to another dump by now, as a "latest" link does, and what is learnt of that says nothing of this one.
func (a *Archive) Reread(ctx context.Context, use func(again *Archive) error) error {
	cfg := a.given
	cfg.Info, cfg.Warn = nil, nil
	again, err := Open(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { _ = again.Close() }() // whatever matters was reported by reading
	if again.stamp != a.stamp {
		return diag.Refusef("the input was replaced between two readings of it; run again once it is complete, or restore from a name that does not change")
	}
	again.onClose(func() error {
		if damage := again.WrapperDamage(); damage != nil {
			a.damageAhead.Store(&damage)
		}
		return nil
	})
	return use(again)
}
