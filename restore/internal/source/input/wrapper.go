package input

import (
	"context"

	"github.com/pgrush/pgrush/restore/archive"
)

// A wrapper's checksum comes at its very end, and does not say which byte is wrong.

// ChecksLate reports whether an entry's data is handed out long before any checksum covers it.
func (a *Archive) ChecksLate() bool { return a.Wrapped() && a.Compression != archive.Gzip }

// WrapperDamage returns the fault, if one has shown, for which any byte that came out of a wrapper may be wrong.
func (a *Archive) WrapperDamage() error {
	if damage := a.damageAhead.Load(); damage != nil {
		return *damage
	}
	for _, p := range a.wrappers {
		if err := p.Damage(); err != nil {
			return err
		}
	}
	return nil
}

// CheckWrapper unpacks the rest of the input and returns WrapperDamage. Nothing can be read after it.
func (a *Archive) CheckWrapper(ctx context.Context) error {
	if len(a.wrappers) > 0 {
		_ = a.wrappers[len(a.wrappers)-1].Drain(ctx) // any other fault is met in its turn
	}
	return a.WrapperDamage()
}
