package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/preflight/depend"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// reportLosses names, for each table that is dropped, what the selection does not bring back.
func (c *checker) reportLosses(drops []*selection.Item, effects []depend.Effect, identities map[depend.Object]identity) {
	lost := c.unselectedBelongings()
	for _, e := range effects {
		name := e.Item.Relation()
		for _, partition := range known(e.Partitions, identities) {
			lost[name] = append(lost[name], "partition "+partition.name+" with its rows")
		}
		lost[name] = append(lost[name], texts(known(e.Belongings, identities))...)
	}
	for _, it := range drops {
		name := it.Relation()
		if _, exists := c.target.relations[name]; !exists || len(lost[name]) == 0 || !c.goes(it) || !livesInSchema(it.Kind) {
			continue
		}
		p := Problem{
			Topic: NotRestored, Name: dotted(name),
			Message: fmt.Sprintf(`%s "%s" will be dropped, and these will not come back: %s`, strings.ToLower(it.Desc), dotted(name), listed(lost[name])),
		}
		if it.Kind == kind.Table {
			p.Cure = "to keep the table and put back only its missing rows, restore with -a (--data-only) and --on-conflict-do-nothing instead"
		}
		if lost[name][0] == itsRows {
			p.Cure = "restore its data too"
		}
		c.report(p)
	}
}

const itsRows = "its rows"

// unselectedBelongings returns, for each table, what the archive has and the selection leaves out, where pg_depend does not show it.
func (c *checker) unselectedBelongings() map[sqltext.Name][]string {
	parts := map[sqltext.Name][]string{}
	var unloaded []sqltext.Name
	for _, it := range c.in.Selection.Items {
		if it.Wanted() {
			continue
		}
		table := c.tableOf(it)
		if table == nil || !c.goes(table) {
			continue
		}
		switch name := table.Relation(); it.Kind {
		case kind.TableData:
			unloaded = append(unloaded, name)
		case kind.TableAttach:
			parts[name] = append(parts[name], "its place as a partition")
		case kind.RowSecurity:
			parts[name] = append(parts[name], "its row security")
		case kind.Default:
			parts[name] = append(parts[name], "the default of column "+strings.TrimPrefix(it.Tag, table.Tag+" "))
		}
	}
	for _, name := range c.withRows(unloaded) {
		parts[name] = slices.Insert(parts[name], 0, itsRows)
	}
	return parts
}

// tableOf returns the table that an entry depends on and is named after, or nil.
func (c *checker) tableOf(it *selection.Item) *selection.Item {
	for _, id := range it.Dependencies {
		table := c.in.Selection.ByID(id)
		if table != nil && table.Kind == kind.Table && table.Namespace == it.Namespace && strings.HasPrefix(it.Tag+" ", table.Tag+" ") {
			return table
		}
	}
	return nil
}
