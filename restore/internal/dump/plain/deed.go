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
	// summary is the statement in its own terms.
	summary stmt.Summary
}

func (in context) deedOf(sql string) (d deed) {
	sum := stmt.Summarize(in.dialect, sql, in.schema)
	switch sum.Verb {
	case "create":
		d = in.creation(sum, sql)
	case "alter":
		d = alteration(sum)
	case "refresh":
		d = deedOn(kind.MaterializedViewData, sum.Name)
	case "select":
		if k, known := callKinds[sum.Kind]; known {
			d = deedOn(k, sum.Name)
		}
	case "grant", "revoke", "comment", "security":
		d = annotation(sum)
	}
	d.summary = sum
	return d
}

// callKinds holds the header of a call, by the object that it is for.
var callKinds = map[kind.Kind]kind.Kind{kind.Sequence: kind.SequenceSet, kind.Table: kind.StatisticsData, kind.Statistics: kind.ExtendedStatisticsData}

// annotationKinds holds the header of a statement, by its verb.
var annotationKinds = map[string]kind.Kind{"grant": kind.ACL, "revoke": kind.ACL, "comment": kind.Comment, "security": kind.SecurityLabel}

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

func (in context) creation(sum stmt.Summary, sql string) deed {
	o := objectOf(sum.Object)
	switch {
	case sum.Temporary, o.kind == kind.Database, o.kind == kind.Schema && stmt.HoldsStatements(in.dialect, sql):
		return deed{}
	case o.kind == kind.Table && stmt.FromQuery(in.dialect, sql):
		return deed{fillsTable: true}
	case o.kind == kind.Index, o.kind == kind.Trigger, o.kind == kind.Rule:
		shape := stmt.ParseShape(in.dialect, sql, in.schema)
		switch {
		case shape.Kind == stmt.Unknown:
			return deed{}
		case o.kind != kind.Index:
			return deedOnMember(o.kind, shape.Table, sum.Member)
		}
		o.schema = shape.Table.Schema
	}
	return deed{object: o, subject: o}
}

func alteration(sum stmt.Summary) deed {
	o := objectOf(sum.Object)
	switch o.kind {
	case kind.Unknown, kind.Database, kind.Blob:
		return deed{}
	case kind.DefaultACL:
		return deed{object: o, subject: o}
	}
	switch sum.Action {
	case stmt.Rename, stmt.RenamePart, stmt.SetSchema:
		return deed{}
	case stmt.AddForeignKeyConstraint:
		return deedOnMember(kind.FKConstraint, sum.Name, sum.Element)
	case stmt.AddConstraint:
		return deedOnMember(kind.Constraint, sum.Name, sum.Element)
	case stmt.Attach:
		if o.kind == kind.Index {
			return deedOn(kind.IndexAttach, sum.Other)
		}
		return deedOn(kind.TableAttach, sum.Other)
	case stmt.OwnedBy:
		return deedOn(kind.SequenceOwnedBy, sum.Name)
	case stmt.EnableRowSecurity:
		return deedOn(kind.RowSecurity, sum.Name)
	case stmt.AddTable:
		return deedOn(kind.PublicationTable, sum.Other)
	case stmt.AddSchema:
		return deedOn(kind.PublicationTablesInSchema, sqltext.Name{Schema: sum.Other.Schema, Name: o.tag})
	case stmt.SetDefault:
		return deedOnMember(kind.Default, sum.Name, sum.Element)
	case stmt.AlterColumn:
		if sum.IdentitySequence.Name != "" {
			return deedOn(kind.Sequence, sum.IdentitySequence)
		}
	}
	return deed{object: o, subject: o, amends: true}
}

// annotation leaves the subject empty if the statement may be about several objects.
func annotation(sum stmt.Summary) (d deed) {
	if sum.Type != "" { // or else it is roles that are granted
		d.kind = annotationKinds[sum.Verb]
	}
	if !sum.Several && sum.Kind != kind.Unknown {
		d.subject = objectOf(sum.Object)
	}
	return d
}

// agrees reports whether a statement does what its header says, so that options may go by the header.
// A statement that is not recognised is left to covers.
func (c *headedEntry) agrees(d deed) bool {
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
func (c *headedEntry) accepts(sql string, class stmt.Class, in context) (psql.Purpose, bool) {
	d, first := in.deedOf(sql), len(c.entry.Text.Statements) == 0
	if !c.agrees(d) {
		return psql.Defines, false
	}
	purpose, covered := c.covers(sql, d.summary, class, in)
	if covered && first && d.kind != kind.Unknown && c.entry.Subject != kind.TableData {
		c.subject = d.subject
		c.correct(d)
	}
	return purpose, covered
}

func (c *headedEntry) correct(d deed) {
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
