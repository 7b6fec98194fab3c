package plainselect

import (
	"context"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// Stretch is all that a script does in one database.
type Stretch struct {
	// Database is empty for the one that the user names.
	Database string
	// Fresh says that the script drops the database first.
	Fresh     bool
	Items     []*selection.Item // wanted, in order
	Selection *selection.Selection
	Generator *sqlgen.Generator
}

// IsRead reports whether all entries have been judged.
func (s *Script) IsRead() bool { return s.ending != nil }

// ReadToData judges the entries up to the first that has wanted data, which takes no room to hold them.
func (s *Script) ReadToData(ctx context.Context) {
	for i := 0; ; i++ {
		if next, ok := s.peek(ctx, i); !ok || next.item != nil && next.item.HasStream() {
			return
		}
	}
}

// Stretches returns those of the entries read so far. It returns none if all are in one
// part and in the user's own database, where the engine's checks see them together. It makes none on verbatim SQL.
func (s *Script) Stretches() (all []*Stretch) {
	byDatabase, dropped := map[string]*Stretch{}, map[string]bool{}
	last, part, onePart := map[*Stretch]*plain.Connection{}, &Part{}, !s.skipped // large data would cut its parts
	for _, st := range s.judge.seen {
		if !st.item.Wanted() {
			continue
		}
		if onePart = onePart && part.admits(st) && s.destination(st) == "" && !st.item.Text.Verbatim(); onePart {
			part.add(st)
		}
		if name, drops := droppedDatabase(st); drops {
			dropped[name] = true
		}
		stretch := byDatabase[s.destination(st)]
		if stretch == nil {
			stretch = &Stretch{Database: s.destination(st), Fresh: dropped[s.destination(st)], Selection: s.Selection()}
			byDatabase[stretch.Database], all = stretch, append(all, stretch)
		}
		if stretch.Items = append(stretch.Items, st.item); st.item.HasStream() {
			last[stretch] = st.entry.Connection
		}
	}
	// Only where rows are loaded is there anything to check.
	all = slices.DeleteFunc(all, func(stretch *Stretch) bool { return onePart || last[stretch] == nil })
	for _, stretch := range all {
		stretch.Generator = sqlgen.ForScript(&last[stretch].Session, s.Selection(), s.judge.opts.Statements)
	}
	return all
}

func (s *Script) destination(st step) string {
	if !s.FollowsScript() {
		return ""
	}
	return st.entry.Connection.Database
}

func droppedDatabase(st step) (name string, drops bool) {
	if st.item.Kind != kind.Unknown {
		return "", false
	}
	drop, _ := st.entry.Connection.Session.Dialect.ParseDrop(st.item.Defn)
	if drop.Type != "DATABASE" || len(drop.Names) == 0 {
		return "", false
	}
	return drop.Names[0].Name, true
}
