package compare

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/snapshot"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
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
		}
		if !visited[t] {
			for _, done := range c.compareTable(t, live) {
				visited[done] = true
			}
		} else if live != nil && !c.pooled[live] && c.isSelected(t) {
			c.reportRelation("table", t.name, Added, "in the dump it is a partition")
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
		case live.Kind == snapshot.Foreign && !c.outline.hasSchema:
		default:
			c.reportRelation("table", name, Added, "")
		}
	}
}

func (c *comparison) compareColumns(t *table, live *snapshot.Relation) {
	report := func(what, column string, verdict Verdict, detail string) {
		c.report(Object{Type: what, Table: t.name, Name: column, Verdict: verdict, Detail: detail})
	}
	columns, isWhole := c.dumpedColumns(t)
	for _, column := range columns {
		switch own := live.Column(column.Name); {
		case own == nil:
			report("column", column.Name, Missing, "")
		case !t.isWanted:
		case column.Type != "" && !c.isSameType(column.Type, own.Type):
			report("column", column.Name, Changed, "its type is "+column.Type+" in the dump, and "+own.Type+" in the database")
		case t.notNull[column.Name] && !own.NotNull:
			report("constraint", column.Name, Missing, "NOT NULL")
		}
	}
	for _, own := range live.Columns {
		_, mayBeNotNull := t.notNull[own.Name]
		switch inDump := slices.ContainsFunc(columns, func(column stmt.TableColumn) bool { return column.Name == own.Name }); {
		case !inDump && isWhole && (t.columns != nil || !own.IsGenerated):
			report("column", own.Name, Added, "")
		case inDump && own.NotNull && !mayBeNotNull && t.isWanted && t.columns != nil && !t.byHand && !slices.Contains(live.PrimaryKey, own.Name):
			report("constraint", own.Name, Added, "NOT NULL")
		}
	}
}

// dumpedColumns returns those of a table's definition, or else those that its rows are loaded into.
func (c *comparison) dumpedColumns(t *table) (columns []stmt.TableColumn, isWhole bool) {
	if t.columns != nil {
		return t.columns, true
	}
	for _, member := range t.family() {
		if len(member.data) > 0 && (member == t || t.isPartitioned) {
			statement, _ := stmt.ParseCopy(c.outline.dialect, member.data[0].CopyStmt, "")
			for _, name := range statement.Columns {
				columns = append(columns, stmt.TableColumn{Name: c.spell(name)})
			}
			break
		}
	}
	return columns, len(columns) > 0
}

// isSameType allows for an old dump, which leaves out a type's schema.
func (c *comparison) isSameType(dumped, live string) bool {
	d := sqltext.Dialect{Encoding: c.snapshot.Encoding}
	a, b := stmt.ParseDataType(d, dumped), stmt.ParseDataType(d, live)
	a.Name.Schema = cmp.Or(a.Name.Schema, b.Name.Schema)
	return a == b
}

// compareParts compares indexes and constraints by their names.
func (c *comparison) compareParts(t *table, live *snapshot.Relation) {
	knowsAll := t.isWanted && !t.byHand && c.wantsSection(archive.PostData)
	compare := func(what string, dumped, own map[string]bool) {
		for name, wanted := range dumped {
			if _, exists := own[name]; wanted && !exists {
				c.report(Object{Type: what, Table: t.name, Name: name, Verdict: Missing})
			}
			c.examined = c.examined || wanted
		}
		for name, isDumpable := range own {
			if _, exists := dumped[name]; knowsAll && isDumpable && !exists {
				c.report(Object{Type: what, Table: t.name, Name: name, Verdict: Added})
			}
		}
	}
	compare("index", t.indexes, live.Indexes)
	compare("constraint", t.constraints, live.Constraints)
}
