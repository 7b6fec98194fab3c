package input

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Reopen opens a Rereadable file once more, without repeating its messages. The name may
// lead to another dump by now, as a "latest" link does, and what is learnt of that says nothing of this one.
func (a *Archive) Reopen(ctx context.Context) (*Archive, error) {
	cfg := a.given
	cfg.Info, cfg.Warn = nil, nil
	again, err := Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if again.stamp != a.stamp {
		_ = again.Close()
		return nil, diag.Refusef("the input was replaced between two readings of it; run again once it is complete, or restore from a name that does not change")
	}
	again.onClose(func() error {
		if damage := again.WrapperDamage(); damage != nil {
			a.damageAhead.Store(&damage)
		}
		return nil
	})
	return again, nil
}
