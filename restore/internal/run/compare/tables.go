package compare

import (
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/snapshot"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// compareTables reports what one side lacks, and makes the units.
func (c *comparison) compareTables() {
	// Parents come first, since they may pool the rows of their children.
	tables, visited := slices.Clone(c.outline.tables), map[*table]bool{}
	sizes := map[*table]int{}
	for _, t := range tables {
		sizes[t] = len(t.family())
	}
	slices.SortStableFunc(tables, func(a, b *table) int { return sizes[b] - sizes[a] })
	for _, t := range tables {
		live := c.liveTable(t.name)
		if live != nil {
			c.compareParts(t, live)
			c.compareParents(t, live)
		}
		if !visited[t] {
			for _, done := range c.compareTable(t, live) {
				visited[done] = true
			}
		} else if live != nil && !c.pooled[live] && c.isSelected(t) {
			c.reportRelation("table", t.name, Added, "in the dump it is a partition")
		} else if live != nil && live.IsPartition() && t.partitionOf != nil {
			c.comparePartitionColumns(t, live)
		}
	}
	c.findAddedTables()
}

func (c *comparison) liveTable(name sqltext.Name) *snapshot.Relation {
	if live := c.catalog[name]; live != nil && live.Kind != snapshot.Sequence {
		return live
	}
	return nil
}

func (c *comparison) isSelected(t *table) bool {
	return t.isWanted || slices.ContainsFunc(t.data, (*selection.Item).Wanted) || len(t.data) == 0 && c.wantsRowsOf(t)
}

// compareTable returns the tables that it has dealt with.
func (c *comparison) compareTable(t *table, live *snapshot.Relation) (done []*table) {
	if !c.isSelected(t) {
		return nil
	}
	c.examined = true
	switch parent := t.partitionOf; {
	case live != nil:
	case parent != nil && c.liveTable(parent.name) != nil:
		if slices.ContainsFunc(t.data, (*selection.Item).Wanted) {
			c.addUnit(&unit{name: t.name}).fail("the database has other partitions, so only all rows of the parent can be compared")
		}
		return nil
	default:
		t.isMissing = true
		c.reportRelation("table", t.name, Missing, "")
		return slices.DeleteFunc(t.family(), func(member *table) bool { return member.partitionOf == nil || c.liveTable(member.name) != nil })
	}
	if t.partitionOf == nil || !c.isSelected(t.partitionOf) {
		c.compareColumns(t, live)
	}
	if !t.isPartitioned && live.Kind != snapshot.Partitioned {
		c.addRows(t, live, []*table{t}, false)
		return nil
	}
	// Where either side has partitions, it makes no difference which of them holds a row.
	if family := t.family(); c.addRows(t, live, family, true) {
		for _, member := range live.Family() {
			c.pooled[member] = true
		}
		return family
	}
	// The options or the dump leave out some partitions' rows, so the others are compared one by one.
	c.addRows(t, live, []*table{t}, false)
	for _, child := range live.Children {
		if c.outline.byName[child.Name] == nil {
			for _, member := range child.Family() {
				c.pooled[member] = true
			}
			c.addRows(&table{name: child.Name}, child, nil, true)
		}
	}
	return nil
}

// findAddedTables follows all that pool their children.
func (c *comparison) findAddedTables() {
	for name, live := range c.catalog {
		switch {
		case live.Kind == snapshot.Sequence, live.OfExtension, c.outline.byName[name] != nil, c.pooled[live], !c.isNamed(name):
		case live.IsPartition() && c.isNamed(live.Parents[0].Name): // its parent is reported
		case !c.wantsSection(archive.PreData) && !c.wantsSection(archive.Data):
		case !c.outline.hasSchema && !storesRows(live): // a dump of rows alone has no word of it
		default:
			c.reportRelation("table", name, Added, "")
		}
	}
}

func storesRows(live *snapshot.Relation) bool {
	return live.Kind != snapshot.Foreign && slices.ContainsFunc(live.Family(), func(r *snapshot.Relation) bool { return r.Kind == snapshot.Table })
}
