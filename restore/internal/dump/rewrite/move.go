package rewrite

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// beforeRelation holds the words after which, outside parentheses, a name is a relation's.
var beforeRelation = []string{"TABLE", "ONLY", "ON", "REFERENCES", "COPY", "SEQUENCE", "INDEX", "PARTITION", "COLUMN", "BY", "FROM", "STATISTICS", "EXISTS"}

type mover struct {
	ix     *objects.Index
	schema string
	moved  objects.Set // tables, sequences, indexes and extended statistics
	// bareNames holds those of all the dump's relations, without their schemas.
	bareNames map[string]bool
}

// Move puts the objects of some entries in one schema. It refuses one that
// would stay tied to a relation which is not among them.
func Move(ix *objects.Index, entries []*objects.Object, schema string) error {
	m := &mover{ix: ix, schema: schema, moved: objects.Set{}, bareNames: map[string]bool{}}
	for _, o := range ix.Objects {
		if o.IsRelation() {
			m.bareNames[o.ID.Name.Name] = true
		}
	}
	if err := m.gather(entries); err != nil {
		return err
	}
	for _, o := range entries {
		if !o.Item.Wanted() {
			continue
		}
		if err := m.move(o); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) gather(entries []*objects.Object) error {
	type slot struct {
		kind kind.Kind
		name string
	}
	taken := map[slot]sqltext.Name{}
	for _, o := range entries {
		id := o.ID
		if o.Item.Kind == kind.Constraint { // its index
			id = objects.Relation(sqltext.Name{Schema: id.Name.Schema, Name: id.Member})
		}
		if id.Kind != kind.Table && id.Kind != kind.Statistics {
			continue
		}
		place := slot{id.Kind, id.Name.Name}
		if other, clash := taken[place]; clash && other != id.Name {
			return diag.Refusef("%s and %s cannot both be in one schema; pick one with -n, or leave one out with --exclude-table", m.ix.Quote(other), m.ix.Quote(id.Name))
		}
		taken[place], m.moved[id.Name] = id.Name, true
	}
	return nil
}

func (m *mover) move(o *objects.Object) (err error) {
	it := o.Item
	switch it.Kind {
	case kind.View, kind.MaterializedView, kind.MaterializedViewData, kind.ForeignTable:
		return m.refuse(o, "only tables and sequences can be moved", "leave it out")
	case kind.StatisticsData, kind.ExtendedStatisticsData:
		it.EditSQL(m.statistics)
	default:
		it.EditSQL(func(sql string) string {
			if err == nil {
				sql, err = m.sql(o, sql)
			}
			return sql
		})
	}
	if it.Namespace.Valid {
		it.Namespace.String = m.schema
	}
	it.Rows.Moved = it.HadDumper && it.CopyStmt == ""
	return err
}

func (m *mover) refuse(o *objects.Object, cause, wayOut string) error {
	return diag.Refusef("--into-schema cannot move %s: %s; %s, or restore into another database", m.ix.Describe(o), cause, wayOut)
}

func (m *mover) statistics(sql string) string {
	editor := objects.Edit(sql)
	for argument := range stmt.Arguments(m.ix.Dialect, sql) {
		if argument.Key == "schemaname" || argument.Key == "statistics_schemaname" {
			editor.Replace(argument.Span, m.ix.Dialect.Literal(m.schema))
		}
	}
	return editor.String()
}

func (m *mover) sql(o *objects.Object, sql string) (string, error) {
	d, editor := m.ix.Dialect, objects.Edit(sql)
	for mention := range stmt.Mentions(d, sql) {
		moves, err := m.judge(o, mention)
		if err != nil {
			return sql, err
		}
		if !moves {
			continue
		}
		name := d.Encoding.Qualified(m.schema, mention.Name.Name)
		if mention.Quoted != "" {
			name = d.Literal(name)
		}
		editor.Replace(mention.Span, name)
	}
	if err := m.checkForm(o, sql, editor.String()); err != nil {
		return sql, err
	}
	return editor.String(), nil
}

// judge reports whether a mention is of something that moves.
func (m *mover) judge(o *objects.Object, mention stmt.Mention) (bool, error) {
	name := mention.Name
	known := m.moved[name] || m.ix.Creator(objects.Relation(name)) != nil
	var isRelation bool
	switch {
	case mention.Quoted != "":
		isRelation = mention.Quoted == "regclass" && name.Schema != ""
	case !mention.Nested:
		isRelation = slices.Contains(beforeRelation, mention.After) || known && mention.After == "OF"
	case mention.Clause == "INHERITS", mention.Clause == "IDENTITY" && mention.After == "NAME":
		isRelation = true
	case o.Item.Kind == kind.Policy && known && mention.Before != "(" && mention.After != ":":
		// This is a subquery's table, unless it is a column of a table that is named like the schema.
		if m.bareNames[name.Schema] {
			return false, m.refuse(o, "its condition is ambiguous", "pass --no-policies")
		}
		isRelation = true
	}
	switch {
	case isRelation && m.moved[name]:
		return true, nil
	case isRelation && o.Item.Kind == kind.Policy:
		return false, m.refuse(o, "it reads "+m.ix.Quote(name), "select that too with -t, pass --no-policies")
	case isRelation:
		return false, m.refuse(o, "it is tied to "+m.ix.Quote(name), "select that too with -t")
	case known && m.isRowType(mention):
		return false, m.refuse(o, "it uses the row type of "+m.ix.Quote(name), "leave it out")
	}
	return false, nil
}

func (m *mover) isRowType(mention stmt.Mention) bool {
	relation := m.ix.Creator(objects.Relation(mention.Name))
	if relation == nil || !relation.IsRelation() || mention.Before == "(" || mention.After == "COLLATE" {
		return false
	}
	return mention.Quoted == "" || mention.Quoted == "regtype"
}

// checkForm refuses SQL whose reach the mentions do not show.
func (m *mover) checkForm(o *objects.Object, sql, moved string) error {
	namesNoSchema := !m.ix.Dialect.Scan(sql).Done() && sql == moved && o.Item.Namespace.String != m.schema
	if namesNoSchema {
		return m.refuse(o, "the dump does not put schemas before its names", "dump again with pg_dump 10.3 or later")
	}
	for call := range stmt.Calls(m.ix.Dialect, sql) {
		if call.Function == "nextval" && call.Argument == "(" {
			return m.refuse(o, "a default looks its sequence up by a string", "leave it out")
		}
	}
	return nil
}
