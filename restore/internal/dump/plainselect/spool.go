package plainselect

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
)

// ReadRest judges all entries that are left, so that the script is known as if it had been
// swept. Of one that was not, the data that may be wanted goes to a temporary file.
// Damage is no error here: the Outlook shows it, and NextPart returns it in its turn.
func (s *Work) ReadRest(ctx context.Context) error {
	if s.ending == nil {
		s.startSpool(ctx)
	}
	for s.ending == nil {
		s.read(ctx)
	}
	return s.refusal()
}

// refusal returns what has ended the reading, unless that is the script's end or damage.
func (s *Work) refusal() error {
	if errors.Is(s.ending, io.EOF) || errors.Is(s.ending, diag.ErrDamaged) {
		return nil
	}
	return s.ending
}

func (s *Work) startSpool(ctx context.Context) {
	if s.spooling || s.source.Swept() {
		return
	}
	s.spooling = true
	if err := s.source.Spool(ctx); err != nil {
		s.end(err)
	}
	for _, st := range s.queue {
		s.spool(ctx, st)
	}
}

// spool keeps an entry's data, unless it is known not to be wanted.
func (s *Work) spool(ctx context.Context, st step) {
	if !s.spooling || s.ending != nil || !st.entry.HasData() || !st.item.Wanted() && !s.refining.whole {
		return
	}
	if _, err := s.source.Hold(ctx, st.entry); err != nil {
		s.end(err)
	}
}

// awaitWhole makes the refining of a pipe wait for the end of each connection, if an entry needs that:
// a dump drops objects before it says which table they belong to, and an edit may add rows before it names their parent.
func (s *Work) awaitWhole(ctx context.Context, e *plain.Entry) {
	opts := &s.judge.opts
	if s.refining.whole || opts.Refiner == nil || opts.Refined != nil {
		return
	}
	if e.Origin == plain.Drop && len(opts.Refiner.Exclude.Tables) > 0 || s.refining.precedesTies(e) {
		s.refining.whole = true
		s.startSpool(ctx)
	}
}

// Spooling reports whether the script keeps its data in a temporary file.
func (s *Work) Spooling() bool { return s.spooling }

// Pending returns the items of the latest part, and those that wait.
func (s *Work) Pending() []*selection.Item {
	items := slices.Clone(s.latest)
	for _, st := range s.queue {
		if st.item != nil {
			items = append(items, st.item)
		}
	}
	return items
}
