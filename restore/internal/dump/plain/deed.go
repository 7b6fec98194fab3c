package plain

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// deed is what a statement does, in the terms of the header that pg_dump would put above it.
// Its kind is Unknown for a statement that pg_dump does not write.
type deed struct {
	object
	// subject is the object that the statement creates, alters or describes.
	subject object
	// amends says that the statement changes an object which another has created.
	amends bool
	// fillsTable says that it creates a table together with its rows.
	fillsTable bool
}

func (in context) deedOf(sql string) deed {
	s := in.dialect.Scan(sql)
	switch {
	case s.Accept("CREATE"):
		return in.creation(s, sql)
	case s.Accept("ALTER", "DEFAULT", "PRIVILEGES"):
		o := object{kind: kind.DefaultACL}
		if s.Seek("IN", "SCHEMA") {
			o.schema, _ = s.Identifier()
		}
		return deed{object: o, subject: o}
	case s.Accept("ALTER"):
		return in.alteration(s)
	case s.At("GRANT"), s.At("REVOKE"):
		return in.annotation(s, kind.ACL)
	case s.At("COMMENT"):
		return in.annotation(s, kind.Comment)
	case s.Accept("SECURITY", "LABEL"):
		return in.annotation(s, kind.SecurityLabel)
	case s.Accept("REFRESH"):
		view := readObject(s, in.schema)
		return deedOn(kind.MaterializedViewData, sqltext.Name{Schema: view.schema, Name: view.tag})
	case s.Accept("SELECT"):
		return in.call(s, sql)
	}
	return deed{}
}

// deedOn returns a deed that is named after a relation.
func deedOn(k kind.Kind, name sqltext.Name) deed {
	return deed{object: object{k, name.Schema, name.Name}, subject: object{kind.Table, name.Schema, name.Name}}
}

// deedOnMember returns a deed that is named after a relation and one of its parts.
func deedOnMember(k kind.Kind, table sqltext.Name, member string) deed {
	d := deedOn(k, table)
	d.tag += " " + member
	return d
}

func (in context) creation(s *sqltext.Scanner, sql string) deed {
	s.Accept("OR", "REPLACE")
	for _, word := range []string{"UNLOGGED", "UNIQUE", "CONSTRAINT", "TRUSTED", "DEFAULT"} {
		s.Accept(word)
	}
	o := readObject(s, in.schema)
	if o.tag == "if" && s.Accept("NOT", "EXISTS") {
		name, _ := s.Name(o.schema)
		o.schema, o.tag = name.Schema, name.Name
	}
	switch o.kind {
	case kind.Database:
		return deed{}
	case kind.Table:
		if s.Seek("AS") {
			return deed{fillsTable: true}
		}
	case kind.Schema:
		if s.Seek("CREATE") || s.Seek("GRANT") {
			return deed{}
		}
	case kind.Index, kind.Trigger, kind.Rule:
		shape := stmt.ParseShape(in.dialect, sql, in.schema)
		switch {
		case shape.Kind == stmt.Unknown:
			return deed{}
		case o.kind != kind.Index:
			return deedOnMember(o.kind, shape.Table, o.tag)
		}
		o.schema = shape.Table.Schema
	}
	return deed{object: o, subject: o}
}

func (in context) alteration(s *sqltext.Scanner) deed {
	o := readObject(s, in.schema)
	name, ahead := sqltext.Name{Schema: o.schema, Name: o.tag}, *s
	switch {
	case o.kind == kind.Database, o.kind == kind.Blob, s.At("RENAME"), s.Accept("SET", "SCHEMA"):
		return deed{}
	case s.Accept("ADD", "CONSTRAINT"):
		member, _ := s.Identifier()
		if s.Accept("FOREIGN", "KEY") {
			return deedOnMember(kind.FKConstraint, name, member)
		}
		return deedOnMember(kind.Constraint, name, member)
	case s.Accept("ATTACH", "PARTITION"):
		child, _ := s.Name(in.schema)
		if o.kind == kind.Index {
			return deedOn(kind.IndexAttach, child)
		}
		return deedOn(kind.TableAttach, child)
	case s.Accept("OWNED", "BY"):
		return deedOn(kind.SequenceOwnedBy, name)
	case s.Accept("ENABLE", "ROW", "LEVEL", "SECURITY", ";"):
		return deedOn(kind.RowSecurity, name)
	case s.Accept("ADD", "TABLE"):
		s.Accept("ONLY")
		table, _ := s.Name(in.schema)
		return deedOn(kind.PublicationTable, table)
	case s.Accept("ADD", "TABLES", "IN", "SCHEMA"):
		schema, _ := s.Identifier()
		return deedOn(kind.PublicationTablesInSchema, sqltext.Name{Schema: schema, Name: o.tag})
	case s.Accept("ALTER", "COLUMN"):
		column, _ := s.Identifier()
		if s.Accept("SET", "DEFAULT") {
			return deedOnMember(kind.Default, name, column)
		}
		if ahead.Seek("IDENTITY") && ahead.Accept("(", "SEQUENCE", "NAME") {
			sequence, _ := ahead.Name(in.schema)
			return deedOn(kind.Sequence, sequence)
		}
	}
	return deed{object: o, subject: o, amends: true}
}

// annotation leaves the subject empty if the statement may be about several objects.
func (in context) annotation(s *sqltext.Scanner, k kind.Kind) deed {
	if !s.Seek("ON") {
		return deed{} // it is roles that are granted
	}
	ahead := *s
	if name, _ := ahead.Name(in.schema); k == kind.ACL && ahead.AtAny("TO", "FROM") { // the word TABLE may be left out
		return deed{object: object{kind: k}, subject: object{kind.Table, name.Schema, name.Name}}
	}
	d := deed{object: object{kind: k}, subject: readObject(s, in.schema)}
	if s.At(",") || d.subject.kind == kind.Unknown {
		d.subject = object{}
	}
	return d
}

func (in context) call(s *sqltext.Scanner, sql string) deed {
	switch stmt.CalledFunction(s) {
	case "setval":
		s.Accept("(")
		spelled, _ := s.Literal()
		if name, ok := in.dialect.Scan(spelled).Name(in.schema); ok {
			return deedOn(kind.SequenceSet, name)
		}
	case "pg_restore_relation_stats", "pg_restore_attribute_stats":
		return deedOn(kind.StatisticsData, objects.StatisticsOf(in.dialect, sql, ""))
	case "pg_restore_extended_stats":
		return deedOn(kind.ExtendedStatisticsData, objects.StatisticsOf(in.dialect, sql, "statistics_"))
	}
	return deed{}
}

// agrees reports whether a statement does what its header says, so that options may go by the header.
// A statement that is not recognised is left to covers.
func (c *claim) agrees(d deed) bool {
	header, first := c.entry.object(), len(c.entry.Text.Statements) == 0
	switch {
	case d.fillsTable:
		return false
	case d.kind == kind.Unknown, header.kind == kind.TableData, header.kind == kind.BlobComments, d.subject.kind == kind.Blob && first:
		return true
	case first && d.amends && header.kind == kind.Trigger: // a partition's trigger is only enabled or disabled
		return true
	case first && d.amends:
		return d.key().kind == header.key().kind && d.schema == header.schema && objects.OnOneLine(d.withoutArguments().tag) == header.withoutArguments().tag
	case first:
		return likeKind(d.kind) == likeKind(header.kind) || d.kind == kind.View && header.kind == kind.Rule
	case c.shape.Kind != stmt.Unknown:
		return true
	case d.subject.kind == kind.Blob:
		return c.subject.kind == kind.Blob
	}
	// Releases differ in what a table's own entry holds.
	inTable := (header.kind == kind.Table || header.kind == kind.ForeignTable) && (d.kind == kind.TableAttach || d.kind == kind.Constraint)
	repeats := d.kind == likeKind(header.kind) && slices.Contains(repeatedKinds, d.kind)
	if d.amends || inTable {
		return d.subject.withoutArguments() == c.subject.withoutArguments()
	}
	return repeats && d.subject.key() == c.subject.key()
}

// repeatedKinds are those whose entries may have several statements of one sort.
var repeatedKinds = []kind.Kind{kind.ACL, kind.DefaultACL, kind.SecurityLabel, kind.StatisticsData, kind.ExtendedStatisticsData}

// likeKind merges the kinds of header that stand above the same SQL.
func likeKind(k kind.Kind) kind.Kind {
	switch k {
	case kind.ShellType:
		return kind.Type
	case kind.CheckConstraint:
		return kind.Constraint
	case kind.ACLLanguage:
		return kind.ACL
	}
	return k
}

// accepts is covers for a header that may be wrong. The first statement has the last word on the entry's name and schema.
func (c *claim) accepts(sql string, class stmt.Class, in context) (psql.Purpose, bool) {
	d, first := in.deedOf(sql), len(c.entry.Text.Statements) == 0
	if !c.agrees(d) {
		return psql.Defines, false
	}
	purpose, covered := c.covers(sql, class, in)
	if covered && first && d.kind != kind.Unknown && c.entry.Subject != kind.TableData {
		c.subject = d.subject
		c.correct(d)
	}
	return purpose, covered
}

func (c *claim) correct(d deed) {
	toc := c.entry.TOC
	if d.schema != "" {
		toc.Namespace = archive.NullString{String: d.schema, Valid: true}
	}
	switch c.entry.Subject {
	case kind.Function, kind.Procedure, kind.Aggregate:
		// A header has the types of the arguments alone.
		name, _ := splitRoutine(d.tag)
		if arguments, found := strings.CutPrefix(toc.Tag, objects.OnOneLine(name)+"("); found {
			toc.Tag = name + "(" + arguments
		} else {
			toc.Tag = d.tag
		}
	case kind.View, kind.MaterializedView, kind.MaterializedViewData, kind.Sequence, kind.SequenceSet, kind.Index, kind.StatisticsData,
		kind.Schema, kind.Extension, kind.Type, kind.Domain:
		toc.Tag = d.tag
	default: // releases differ in these
		if objects.OnOneLine(d.tag) == toc.Tag {
			toc.Tag = d.tag
		}
	}
}
