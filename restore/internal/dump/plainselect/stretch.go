package plainselect

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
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

// Stretches returns those of the entries read so far. It returns none if all are in one
// part and in the user's own database, where the engine's checks see them together. It makes none on verbatim SQL.
func (o Outlook) Stretches() (all []*Stretch) {
	byDatabase, dropped := map[string]*Stretch{}, map[string]bool{}
	last, part, onePart := map[*Stretch]*plain.Connection{}, &dump.Part{}, !o.skipped // large data would cut its parts
	for _, st := range o.seen {
		if !st.item.Wanted() {
			continue
		}
		if onePart = onePart && admits(part, st) && o.destination(st) == "" && !st.item.Text.Verbatim(); onePart {
			add(part, st)
		}
		if name, drops := droppedDatabase(st); drops {
			dropped[name] = true
		}
		stretch := byDatabase[o.destination(st)]
		if stretch == nil {
			stretch = &Stretch{Database: o.destination(st), Fresh: dropped[o.destination(st)], Selection: o.Selection}
			byDatabase[stretch.Database], all = stretch, append(all, stretch)
		}
		if stretch.Items = append(stretch.Items, st.item); st.item.HasStream() {
			last[stretch] = st.entry.Connection
		}
	}
	// Only where rows are loaded is there anything to check.
	all = slices.DeleteFunc(all, func(stretch *Stretch) bool { return onePart || last[stretch] == nil })
	for _, stretch := range all {
		stretch.Generator = sqlgen.ForScript(&last[stretch].Session, o.Selection, o.opts.Statements)
	}
	return all
}

func (o Outlook) destination(st step) string {
	if !o.opts.FollowsScript() {
		return ""
	}
	return st.entry.Connection.Database
}

func droppedDatabase(st step) (name string, drops bool) {
	if st.item.Kind != kind.Unknown {
		return "", false
	}
	drop, _ := stmt.ParseDrop(st.entry.Connection.Session.Dialect, st.item.Defn)
	if drop.Type != "DATABASE" || len(drop.Names) == 0 {
		return "", false
	}
	return drop.Names[0].Name, true
}
