package plainselect

import (
	"errors"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
)

// Outlook is a dump as far as it has been read. Its methods tell what the dump's own statements
// will do. An archive's do nothing that its table of contents does not show, so for that they find nothing.
type Outlook struct {
	Selection *selection.Selection
	// Complete says that no entry is left to be judged. Damage is what ended the reading, if anything did.
	Complete bool
	Damage   error
	// Waiting says that some entries are judged and yet to be handed out.
	Waiting bool

	seen    []step
	opts    *Options
	cluster bool
	skipped bool
}

// Outlook reads nothing.
func (s *Work) Outlook() Outlook {
	o := Outlook{
		Selection: s.Selection(), Complete: s.ending != nil, Waiting: len(s.queue) > 0,
		seen: s.judge.seen, opts: &s.judge.opts, cluster: s.source.Info().Cluster, skipped: s.skipped,
	}
	if errors.Is(s.ending, diag.ErrDamaged) {
		o.Damage = s.ending
	}
	return o
}

// Written returns the wanted entries whose SQL is sent as the dump spells it.
func (o Outlook) Written() (items []*selection.Item) {
	for _, st := range o.seen {
		if st.item.Wanted() {
			items = append(items, st.item)
		}
	}
	return items
}

// Drops reports whether any wanted entry removes something.
func (o Outlook) Drops() bool {
	return slices.ContainsFunc(o.seen, func(st step) bool { return st.item.Wanted() && st.entry.Drops() })
}
