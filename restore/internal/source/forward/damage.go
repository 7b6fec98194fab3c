package forward

import (
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Damage returns what has ended a wrapper's pipe, if that casts doubt on all of
// its bytes. A cut does not. Reading ahead may have met it before the consumer has.
func (p *Pipe) Damage() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(p.err, diag.ErrDamaged) && !errors.Is(p.err, io.ErrUnexpectedEOF) {
		return p.err
	}
	return nil
}
