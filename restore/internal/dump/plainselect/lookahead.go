package plainselect

import "context"

// LookAhead judges entries up to the first drop, or for as long as their data fits
// into memory. A short script is then checked or refused before any of it runs. It
// is not for a pipe, whose writer may wait for the first entries to take effect.
func (s *Work) LookAhead(ctx context.Context) error {
	for index := 0; ; index++ {
		next, ok := s.peek(ctx, index)
		if !ok || next.entry.Drops() {
			return s.refusal()
		}
		if next.item == nil || !next.item.HasStream() {
			continue
		}
		s.heldAhead = next.entry.Text.Line
		whole, err := s.source.Hold(ctx, next.entry)
		if err != nil {
			s.end(err)
		}
		if !whole {
			return s.refusal()
		}
	}
}

// release lets go of the data that is held, unless LookAhead has read some for a later part.
func (s *Work) release() {
	if len(s.queue) == 0 || s.queue[0].entry.Text.Line > s.heldAhead {
		s.source.Release()
	}
}

// ReadToData judges the entries up to the first that has wanted data, which takes no room to hold them.
func (s *Work) ReadToData(ctx context.Context) {
	for i := 0; ; i++ {
		if next, ok := s.peek(ctx, i); !ok || next.item != nil && next.item.HasStream() {
			return
		}
	}
}
