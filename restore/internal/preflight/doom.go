package preflight

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// doom follows the archive's dependencies from the entries that cannot be created.
type doom struct {
	dependants map[int][]*selection.Item // by dump id; made when first needed
	// causes holds, by dump id, the place among the problems of the first that makes an entry fail.
	causes map[int]int
}

// spread blames a problem for some entries and their dependants. It returns
// those entries, and the dependants that no earlier problem reached.
func (d *doom) spread(all, uncreatable []*selection.Item, problem int) []*selection.Item {
	if len(uncreatable) > 0 && d.causes == nil {
		d.causes, d.dependants = map[int]int{}, map[int][]*selection.Item{}
		for _, it := range all {
			for _, id := range it.Dependencies {
				d.dependants[id] = append(d.dependants[id], it)
			}
		}
	}
	var reached []*selection.Item
	reach := func(items []*selection.Item) {
		for _, it := range items {
			if _, known := d.causes[it.DumpID]; !known {
				d.causes[it.DumpID] = problem
				reached = append(reached, it)
			}
		}
	}
	reach(uncreatable)
	for i := 0; i < len(reached); i++ {
		reach(d.dependants[reached[i].DumpID])
	}
	return append(reached, uncreatable...)
}

const overrideCure = "; --no-precheck destroys it all the same"

// checkCreatableAgain stops --clean from dropping a database or a table that an earlier check has doomed.
func (c *checker) checkCreatableAgain() {
	var lost []*selection.Item
	for _, it := range c.in.Items {
		if _, doomed := c.doom.causes[it.DumpID]; doomed && c.wouldBeLost(it) {
			lost = append(lost, it)
		}
	}
	if len(lost) == 0 {
		c.replayArchive()
		return
	}
	first, noun := lost[0], "table"
	if first.Kind == kind.Database {
		noun, lost = "database", lost[:1]
	}
	subject := noun + " " + c.in.Generator.Describe(first)
	if len(lost) > 1 {
		subject += fmt.Sprintf(" and %d more", len(lost)-1)
	}
	cause := c.found.Problems[c.doom.causes[first.DumpID]]
	p := Problem{
		Topic: NotCreatable, Name: c.in.Generator.Encoding().ToUTF8(dotted(first.Relation())), Stops: !c.in.Load.NoPrecheck,
		Message: subject + " would be dropped, and cannot be created again: " + cause.Message,
	}
	if p.Stops {
		p.Cure = cause.Cure + overrideCure
	}
	c.found.Problems = append(c.found.Problems, p)
}

// wouldBeLost reports whether an entry stands for a database or a table that is there, and will be dropped.
func (c *checker) wouldBeLost(it *selection.Item) bool {
	if c.database != nil {
		// Nothing tells from outside which tables the old database has.
		return c.goes(c.database) && c.target.databases[c.database.Tag] && (it == c.database || it.Kind == kind.Table)
	}
	return it.Kind == kind.Table && c.goes(it) && c.target.relations[it.Relation()].isTable()
}
