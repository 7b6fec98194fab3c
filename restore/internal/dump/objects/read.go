package objects

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// idOf returns the zero ID for an object that no table can have or need.
func idOf(o stmt.Object) ID {
	switch k := o.Kind.General(); k {
	case kind.Index:
		return Relation(o.Name)
	case kind.Constraint, kind.Trigger, kind.Policy, kind.Rule:
		if o.OfDomain {
			return ID{Kind: kind.Type, Name: o.Name}
		}
		return ID{k, o.Name, o.Member}
	case kind.Table, kind.Function, kind.Type, kind.Schema, kind.Extension, kind.Statistics, kind.Collation,
		kind.Operator, kind.OperatorClass, kind.OperatorFamily, kind.TextSearchConfiguration, kind.TextSearchDictionary:
		return ID{Kind: k, Name: o.Name}
	}
	return ID{}
}

// idOfPart returns the constraint or default that an ALTER TABLE adds or drops.
func idOfPart(sum stmt.Summary) ID {
	switch sum.Action {
	case stmt.AddConstraint, stmt.AddForeignKeyConstraint, stmt.DropConstraint:
		return ID{kind.Constraint, sum.Name, sum.Element}
	case stmt.AlterColumn, stmt.SetDefault, stmt.DropDefault:
		return ID{kind.Default, sum.Name, sum.Element}
	}
	return ID{}
}

// read fills in an object from its entry.
func (ix *Index) read(o *Object) {
	it, schema := o.Item, o.Item.Namespace.String
	switch sum := stmt.Summarize(ix.Dialect, it.Defn, schema); {
	case it.IsScriptDrop():
		o.ID, o.Rider, o.Drop = idOfDropped(sum, it.Tag), true, true
	case it.Kind == kind.TableData:
		o.ID, o.Rider = Relation(sqltext.Name{Schema: schema, Name: it.Tag}), true
		o.Other = ix.filledBy(it)
	case it.Kind == kind.Unknown, it.HadDumper:
	case it.Amends:
		o.ID, o.Rider = idOf(sum.Object), true
	case sum.Verb == "create":
		ix.readCreate(o, sum)
	case sum.Verb == "alter":
		ix.readAlter(o, sum)
	default:
		o.ID, o.Rider = ix.idOfRidden(it), true
	}
	// Until PostgreSQL 14, a partition's own entry attaches it. An edit may do so anywhere.
	if !o.Drop && !it.HadDumper {
		ties, partitioned := stmt.Ties(ix.Dialect, it.Defn, schema)
		for _, tie := range ties {
			ix.AddTie(tie)
		}
		for _, table := range partitioned {
			ix.partitioned[table] = true
		}
	}
}

func (ix *Index) readCreate(o *Object, sum stmt.Summary) {
	o.ID = idOf(sum.Object)
	switch it := o.Item; it.Kind {
	case kind.Index, kind.Statistics:
		o.Table = stmt.ParseShape(ix.Dialect, it.Defn, it.Namespace.String).Table
		if it.Kind == kind.Index {
			o.ID.Name.Schema = o.Table.Schema
		}
	case kind.Trigger, kind.Policy, kind.Rule:
		// A view that is part of a cycle gets its query from a second entry.
		o.Table, o.Rider = o.ID.Name, sum.OrReplace && o.ID.Kind == kind.Table
	case kind.Type:
		if name := stmt.ParseType(ix.Dialect, it.Defn, it.Namespace.String).Multirange; name.Name != "" {
			multirange := ID{Kind: kind.Type, Name: name}
			ix.creators[multirange] = append(ix.creators[multirange], o)
		}
	}
}

func (ix *Index) readAlter(o *Object, sum stmt.Summary) {
	switch k, altered := o.Item.Kind, idOf(sum.Object); {
	case k == kind.PublicationTable:
		o.Table = sum.Other
	case altered.Kind != kind.Table:
		o.ID, o.Rider = altered, true // such as a domain's constraint
	case k == kind.TableAttach, k == kind.IndexAttach, k == kind.SequenceOwnedBy:
		o.Table, o.Other = sum.Other, sum.Name
	case k == kind.Sequence: // of an identity column
		if o.Table = sum.Name; sum.IdentitySequence.Name != "" {
			o.ID = Relation(sum.IdentitySequence)
		}
	default:
		o.ID, o.Table = idOfPart(sum), sum.Name
		if k == kind.FKConstraint {
			o.Other = sum.Other
		}
		if k == kind.Constraint {
			index := Relation(sqltext.Name{Schema: o.Table.Schema, Name: o.ID.Member})
			ix.creators[index] = append(ix.creators[index], o)
		}
	}
}

// idOfDropped reads one of the statements of pg_dump --clean.
func idOfDropped(sum stmt.Summary, tag string) ID {
	switch id := idOf(sum.Object); {
	case sum.Verb == "alter" && sum.Kind == kind.Publication:
		return ID{kind.PublicationTable, sum.Other, tag}
	case sum.Verb == "alter" && id.Kind == kind.Table:
		return idOfPart(sum)
	default:
		return id
	}
}

// idOfRidden returns the first object that an entry names. A grant may follow a switch to its grantor.
func (ix *Index) idOfRidden(it *selection.Item) ID {
	for statement := range stmt.Split(ix.Dialect, it.Defn) {
		if sum := stmt.Summarize(ix.Dialect, statement, it.Namespace.String); sum.Type != "" {
			return idOf(sum.Object)
		}
	}
	return ID{}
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
