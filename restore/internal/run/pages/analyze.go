package pages

import (
	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// A session idles while pgrush builds an index, so it runs the table's ANALYZE meanwhile.
// That locks other indexes out, which is why it goes with the last.

// analyzedBlocks is the size from which an index takes about as long as ANALYZE.
const analyzedBlocks = 128 << 20 / page.Size

// analyzeMeanwhile has the session until its channel is closed. A table that the server refuses is left for the end of the run.
func (w *Writer) analyzeMeanwhile(s *session.Session, t *storedTable, isDue bool) <-chan error {
	done := make(chan error, 1)
	if !w.analyzes || !isDue || t.blocks < analyzedBlocks && !w.cfg.EvenSmall {
		close(done)
		return done
	}
	go func() {
		defer close(done)
		if err := tentatively(s, func() (bool, error) { return true, s.Exec("ANALYZE " + t.name) }); !session.IsServerError(err) {
			done <- err
		}
	}()
	return done
}
