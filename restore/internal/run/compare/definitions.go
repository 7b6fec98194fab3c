package compare

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/server/snapshot"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

func (c *comparison) compareColumns(t *table, live *snapshot.Relation) {
	report := func(what, column string, verdict Verdict, detail string) {
		c.report(Object{Type: what, Table: t.name, Name: column, Verdict: verdict, Detail: detail})
	}
	columns, isWhole := c.dumpedColumns(t)
	for _, column := range columns {
		switch own := live.Column(column.Name); {
		case own == nil:
			report("column", column.Name, Missing, "")
		case t.columns != nil && (column.Generated != "") != own.IsGenerated:
			report("column", column.Name, Changed, "only one side generates it")
		case !t.isWanted:
		case column.Type != "" && !c.isSameType(column.Type, own.Type):
			report("column", column.Name, Changed, "its type is "+column.Type+" in the dump, and "+own.Type+" in the database")
		}
		c.compareNotNull(t, live, column.Name)
	}
	for _, own := range live.Columns {
		inDump := slices.ContainsFunc(columns, func(column stmt.TableColumn) bool { return column.Name == own.Name })
		if !inDump && isWhole && (t.columns != nil || !own.IsGenerated) {
			report("column", own.Name, Added, "")
		}
	}
}

func (c *comparison) compareNotNull(t *table, live *snapshot.Relation, column string) {
	isNotNull, mayBeNotNull := t.notNull[column]
	switch own := live.Column(column); {
	case own == nil || !t.isWanted:
	case isNotNull && !own.NotNull:
		c.report(Object{Type: "constraint", Table: t.name, Name: column, Verdict: Missing, Detail: "NOT NULL"})
	case own.NotNull && !mayBeNotNull && t.columns != nil && !t.byHand && !slices.Contains(live.PrimaryKey, column):
		c.report(Object{Type: "constraint", Table: t.name, Name: column, Verdict: Added, Detail: "NOT NULL"})
	}
}

// comparePartitionColumns leaves to the parent all that a partition has from it.
func (c *comparison) comparePartitionColumns(t *table, live *snapshot.Relation) {
	for _, column := range t.columns {
		_, isInherited := t.partitionOf.notNull[column.Name]
		if above := live.Parents[0].Column(column.Name); above != nil && !above.NotNull && !isInherited {
			c.compareNotNull(t, live, column.Name)
		}
	}
}

// compareParents is about plain inheritance, by which a table has constraints and shows its rows in another.
func (c *comparison) compareParents(t *table, live *snapshot.Relation) {
	if !t.isWanted || t.isPartition || live.IsPartition() {
		return
	}
	var own []sqltext.Name
	for _, parent := range live.Parents {
		own = append(own, parent.Name)
	}
	report := func(parents, others []sqltext.Name, side string) {
		for _, parent := range parents {
			if !slices.Contains(others, parent) {
				c.reportRelation("table", t.name, Changed, "it inherits from "+parent.Schema+"."+parent.Name+" only in the "+side)
			}
		}
	}
	report(t.parents, own, "dump")
	report(own, t.parents, "database")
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
