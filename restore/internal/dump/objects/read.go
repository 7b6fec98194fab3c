package objects

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// typeWords maps SQL's words for a type of object to the Kind of its ID. Where one starts another, the longer is first.
var typeWords = []struct {
	words []string
	kind  kind.Kind
}{
	{[]string{"TABLE"}, kind.Table}, {[]string{"SEQUENCE"}, kind.Table}, {[]string{"INDEX"}, kind.Table}, {[]string{"VIEW"}, kind.Table},
	{[]string{"MATERIALIZED", "VIEW"}, kind.Table}, {[]string{"FOREIGN", "TABLE"}, kind.Table},
	{[]string{"FUNCTION"}, kind.Function}, {[]string{"PROCEDURE"}, kind.Function}, {[]string{"AGGREGATE"}, kind.Function},
	{[]string{"TYPE"}, kind.Type}, {[]string{"DOMAIN"}, kind.Type},
	{[]string{"CONSTRAINT"}, kind.Constraint}, {[]string{"TRIGGER"}, kind.Trigger}, {[]string{"POLICY"}, kind.Policy}, {[]string{"RULE"}, kind.Rule},
	{[]string{"SCHEMA"}, kind.Schema}, {[]string{"EXTENSION"}, kind.Extension}, {[]string{"STATISTICS"}, kind.Statistics},
	{[]string{"COLLATION"}, kind.Collation}, {[]string{"OPERATOR", "CLASS"}, kind.OperatorClass}, {[]string{"OPERATOR", "FAMILY"}, kind.OperatorFamily},
	{[]string{"OPERATOR"}, kind.Operator},
	{[]string{"TEXT", "SEARCH", "CONFIGURATION"}, kind.TextSearchConfiguration}, {[]string{"TEXT", "SEARCH", "DICTIONARY"}, kind.TextSearchDictionary},
}

// reader stands in one entry's SQL. A name without a schema is in the entry's own.
type reader struct {
	s      *sqltext.Scanner
	schema string
}

func (r reader) name() sqltext.Name {
	r.s.Accept("IF", "EXISTS")
	r.s.Accept("IF", "NOT", "EXISTS")
	r.s.Accept("ONLY")
	name, ok := r.s.Name(r.schema)
	if !ok {
		name.Name = stmt.OperatorName(r.s)
	}
	return name
}

// columnsTable consumes the name of a column, and returns that of its table.
func (r reader) columnsTable() sqltext.Name {
	name, _ := r.s.Name("")
	if r.s.At(".") {
		return name
	}
	return sqltext.Name{Schema: r.schema, Name: name.Schema}
}

// object consumes a type and a name, as after CREATE, DROP or COMMENT ON.
func (r reader) object() ID {
	if r.s.Accept("COLUMN") {
		return Relation(r.columnsTable())
	}
	for _, t := range typeWords {
		if r.s.Accept(t.words...) {
			return r.named(t.kind)
		}
	}
	return ID{}
}

func (r reader) named(k kind.Kind) ID {
	id := ID{Kind: k, Name: r.name()}
	switch k {
	case kind.Schema, kind.Extension:
		id.Name.Schema = ""
	case kind.Constraint, kind.Trigger, kind.Policy, kind.Rule:
		id.Member = id.Name.Name
		if !r.s.Accept("AS", "ON") {
			r.s.Seek("ON")
		} else if !r.s.Seek("TO") {
			return ID{}
		}
		if r.s.Accept("DOMAIN") {
			return ID{Kind: kind.Type, Name: r.name()}
		}
		id.Name = r.name()
	}
	return id
}

// read fills in an object from its entry.
func (ix *Index) read(o *Object) {
	it := o.Item
	r := reader{ix.Dialect.Scan(it.Defn), it.Namespace.String}
	switch {
	case it.Text != nil && strings.HasPrefix(it.Desc, "DROP"):
		o.Rider, o.Drop = true, true
		r.drop(o)
	case it.Kind == kind.TableData:
		o.ID, o.Rider = Relation(sqltext.Name{Schema: r.schema, Name: it.Tag}), true
		o.Other = ix.filledBy(it)
	case it.Kind == kind.Unknown, it.HadDumper:
	case it.Amends:
		r.s.Accept("ALTER")
		o.ID, o.Rider = r.object(), true
	case r.s.Accept("CREATE"):
		ix.readCreate(o, r)
	case r.s.Accept("ALTER"):
		ix.readAlter(o, r)
	default:
		o.ID, o.Rider = ix.readRider(it.Kind, it.Defn, r), true
	}
	// Until PostgreSQL 14, a partition's own entry attaches it. An edit may do so anywhere.
	if !o.Drop && !it.HadDumper {
		ix.readTies(reader{ix.Dialect.Scan(it.Defn), it.Namespace.String})
	}
}

// filledBy returns the table that the SQL of a data entry names, if that is known before the data is read.
func (ix *Index) filledBy(it *selection.Item) sqltext.Name {
	if statement, ok := stmt.ParseCopy(ix.Dialect, it.CopyStmt, it.Namespace.String); ok {
		return statement.Table
	}
	if spelled, marked := strings.CutPrefix(it.Defn, selection.ViaRootMark); marked {
		root, _ := ix.Dialect.Scan(spelled).Name(it.Namespace.String)
		return root
	}
	return sqltext.Name{}
}

func (ix *Index) readCreate(o *Object, r reader) {
	replaces := r.s.Accept("OR", "REPLACE")
	for _, word := range []string{"UNLOGGED", "UNIQUE", "CONSTRAINT"} {
		r.s.Accept(word)
	}
	o.ID = r.object()
	switch o.Item.Kind {
	case kind.Index, kind.Statistics:
		o.Table = stmt.ParseShape(ix.Dialect, o.Item.Defn, r.schema).Table
		if o.Item.Kind == kind.Index {
			o.ID.Name.Schema = o.Table.Schema
		}
	case kind.Trigger, kind.Policy, kind.Rule:
		// A view that is part of a cycle gets its query from a second entry.
		o.Table, o.Rider = o.ID.Name, replaces && o.ID.Kind == kind.Table
	case kind.Type:
		// A range brings a second type.
		if r.s.Accept("AS", "RANGE", "(") && r.s.Seek("multirange_type_name", "=") {
			multirange := ID{Kind: kind.Type, Name: r.name()}
			ix.creators[multirange] = append(ix.creators[multirange], o)
		}
	}
}

func (ix *Index) readAlter(o *Object, r reader) {
	if o.Item.Kind == kind.PublicationTable && r.s.Seek("TABLE") {
		o.Table = r.name()
		return
	}
	altered := r.object()
	if altered.Kind != kind.Table {
		o.ID, o.Rider = altered, true // such as a domain's constraint
		return
	}
	o.Table = altered.Name
	switch o.Item.Kind {
	case kind.TableAttach, kind.IndexAttach:
		r.s.Accept("ATTACH", "PARTITION")
		o.Table, o.Other = r.name(), altered.Name
	case kind.SequenceOwnedBy:
		r.s.Accept("OWNED", "BY")
		o.Table, o.Other = r.columnsTable(), altered.Name
	case kind.Sequence: // of an identity column
		if r.s.Seek("IDENTITY") && r.s.Accept("(", "SEQUENCE", "NAME") {
			o.ID = Relation(r.name())
		}
	default:
		o.ID = r.member(o.Table, "ADD")
		if o.Item.Kind == kind.FKConstraint && r.s.Seek("REFERENCES") {
			o.Other = r.name()
		}
		if o.Item.Kind == kind.Constraint {
			index := Relation(sqltext.Name{Schema: o.Table.Schema, Name: o.ID.Member})
			ix.creators[index] = append(ix.creators[index], o)
		}
	}
}

// member reads on from ALTER TABLE and its name to the constraint or default that is added or dropped.
func (r reader) member(table sqltext.Name, verb string) ID {
	switch {
	case r.s.Accept(verb, "CONSTRAINT"):
		return ID{kind.Constraint, table, r.name().Name}
	case r.s.Accept("ALTER", "COLUMN"):
		return ID{kind.Default, table, r.name().Name}
	}
	return ID{}
}

// drop reads one of the statements of pg_dump --clean.
func (r reader) drop(o *Object) {
	switch {
	case r.s.Accept("DROP"), r.s.Accept("CREATE", "OR", "REPLACE"):
		o.ID = r.object()
	case r.s.Accept("ALTER", "PUBLICATION"):
		r.s.Seek("TABLE")
		o.ID = ID{kind.PublicationTable, r.name(), o.Item.Tag}
	case r.s.Accept("ALTER"):
		if o.ID = r.object(); o.ID.Kind == kind.Table {
			o.ID = r.member(o.ID.Name, "DROP")
		}
	}
}

func (ix *Index) readRider(k kind.Kind, sql string, r reader) ID {
	switch k {
	case kind.MaterializedViewData:
		r.s.Accept("REFRESH")
		return r.object()
	case kind.SequenceSet:
		for name := range stmt.Mentions(ix.Dialect, sql) {
			if name.Quoted != "" {
				return Relation(name.In(r.schema))
			}
		}
	case kind.StatisticsData:
		return Relation(StatisticsOf(ix.Dialect, sql, ""))
	case kind.ExtendedStatisticsData:
		return ID{Kind: kind.Statistics, Name: StatisticsOf(ix.Dialect, sql, "statistics_")}
	case kind.Comment, kind.SecurityLabel, kind.ACL:
		// A grant may follow a switch to its grantor.
		for !r.s.Seek("ON") && !r.s.Done() {
			r.s.Advance()
		}
		ahead := *r.s
		if table, _ := ahead.Name(r.schema); k == kind.ACL && ahead.AtAny("TO", "FROM") { // the word TABLE may be left out
			return Relation(table)
		}
		return r.object()
	}
	return ID{}
}

// StatisticsOf returns the relation that some statistics are of, or with the prefix "statistics_" the extended statistics.
func StatisticsOf(d sqltext.Dialect, sql, prefix string) (name sqltext.Name) {
	for argument := range stmt.Arguments(d, sql) {
		switch argument.Key {
		case prefix + "schemaname":
			name.Schema = argument.Value
		case "relname", prefix + "name":
			name.Name = argument.Value
		}
	}
	return name
}
