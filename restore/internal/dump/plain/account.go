package plain

import (
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// headedEntry checks statements against the header that they stand under. The graph
// judges an entry's reach by its kind and its first statement, so the check is
// strict for the kinds that may run beside others, and for tables, whose names
// decide what may be truncated.
type headedEntry struct {
	entry *Entry
	// shape is that of the first statement of an index, a constraint or a trigger.
	shape stmt.Shape
	// about is the object as the SQL names it: the one that the entry creates, or that it describes.
	about object
	// subject is that of the first statement's deed.
	subject object
}

// context is what a statement's meaning depends on.
type context struct {
	dialect sqltext.Dialect
	schema  string // where a name without one is, or "" if that is in doubt
}

// covers reports whether the header accounts for a statement, and what for.
func (c *headedEntry) covers(sql string, sum stmt.Summary, class stmt.Class, in context) (psql.Purpose, bool) {
	first, alters := len(c.entry.Text.Statements) == 0, sum.Verb == "alter"
	if class == stmt.Stateful {
		return psql.Defines, false
	}
	if alters {
		if purpose := c.purposeOfAlter(sum); purpose != psql.Defines {
			return purpose, true
		}
	}
	switch c.entry.Subject {
	case kind.Table, kind.ForeignTable:
		if first {
			return psql.Defines, c.createsTable(sum)
		}
		return psql.Defines, alters && sum.Action != stmt.Rename && sum.Action != stmt.RenamePart
	case kind.Index, kind.IndexAttach, kind.Constraint, kind.FKConstraint, kind.CheckConstraint, kind.Trigger, kind.Statistics:
		if first {
			return psql.Defines, class != stmt.Solitary && (sum.Verb == "create" || alters && !sum.Several) && c.readShape(sql, in)
		}
		return psql.Defines, alters && c.adjustsShape(sum)
	case kind.Comment:
		return psql.Defines, first && c.describes(sum)
	case kind.SecurityLabel, kind.ACL, kind.ACLLanguage:
		return psql.Defines, c.describes(sum)
	case kind.DefaultACL:
		return psql.Defines, alters && sum.Kind == kind.DefaultACL
	case kind.BlobComments:
		return psql.Defines, sum.Verb == "comment" && sum.Kind == kind.Blob
	case kind.SequenceSet:
		return psql.Defines, first && sum.Call.Function == "setval" && sum.Call.Plain
	case kind.Blob, kind.BlobMetadata:
		return psql.Defines, sum.Call.Function == "lo_create" && sum.Call.Plain
	case kind.StatisticsData, kind.ExtendedStatisticsData:
		return psql.Defines, sum.Verb == "select" && (sum.Kind == kind.Table || sum.Kind == kind.Statistics)
	case kind.MaterializedViewData:
		return psql.Defines, first && sum.Verb == "refresh"
	case kind.TableData, kind.Blobs:
		return psql.Defines, false
	case kind.Database, kind.DatabaseProperties:
		if first && sum.Kind == kind.Database && (alters || sum.Verb == "create") {
			c.entry.TOC.Tag = sum.Name.Name
			return psql.Defines, true
		}
		return psql.Defines, alters || sum.Verb == "update" && sum.Kind == kind.Database
	}
	// The other kinds never run beside anything. A second CREATE makes another object.
	return psql.Defines, alters || sum.Verb == "create" && first
}

// purposeOfAlter recognises the statements that options leave out.
func (c *headedEntry) purposeOfAlter(sum stmt.Summary) psql.Purpose {
	switch {
	case c.entry.Subject == kind.TableData:
		if sum.Action == stmt.DisableAllTriggers && len(c.entry.Text.Statements) == 0 {
			return psql.SwitchesTriggers
		}
	case c.entry.Subject == kind.Table && sum.Action == stmt.SetAccessMethod:
		return psql.SetsAccessMethod
	case c.shape.Kind != stmt.Unknown && c.entry.Subject != kind.Statistics, usualSection(c.entry.Subject) == archive.SectionNone:
	case c.entry.Subject != kind.SequenceSet && sum.Owner != "":
		if sum.Kind.General() == kind.Function {
			c.about = objectOf(sum.Object)
		}
		c.entry.TOC.Owner = archive.NullString{String: sum.Owner, Valid: true}
		return psql.SetsOwner
	}
	return psql.Defines
}

func (c *headedEntry) createsTable(sum stmt.Summary) bool {
	// IF NOT EXISTS succeeds without creating the table.
	if sum.Verb != "create" || sum.Kind.General() != kind.Table || sum.Name.Schema == "" || sum.IfNotExists {
		return false
	}
	c.entry.rename(sum.Name)
	return true
}

func (e *Entry) rename(name sqltext.Name) {
	e.TOC.Namespace, e.TOC.Tag = archive.NullString{String: name.Schema, Valid: true}, name.Name
}

// readShape accepts a statement of any shape, since the graph keeps unknown ones
// in their place, unless the shape would hide some of its reach.
func (c *headedEntry) readShape(sql string, in context) bool {
	shape := stmt.ParseShape(in.dialect, sql, in.schema)
	for _, table := range []sqltext.Name{shape.Table, shape.Other} {
		if table.Name != "" && table.Schema == "" {
			return false
		}
	}
	if in.schema != "" && shape.Table.Schema == in.schema {
		c.entry.TOC.Namespace = archive.NullString{String: in.schema, Valid: true}
	}
	c.shape = shape
	return true
}

// adjustsShape recognises what pg_dump writes after an index, a constraint or a trigger.
func (c *headedEntry) adjustsShape(sum stmt.Summary) bool {
	switch sum.Kind.General() {
	case kind.Table:
		return sum.Name == c.shape.Table && sum.Action.Marks() && !sum.Several
	case kind.Index:
		return sum.Name.Name == c.shape.Name && (sum.Action == stmt.AlterColumn || sum.Action == stmt.DependOnExtension)
	case kind.Statistics:
		return c.entry.Subject == kind.Statistics && sum.Action == stmt.SetStatistics
	}
	return sum.Kind == kind.Trigger && c.entry.Subject == kind.Trigger && sum.Action == stmt.DependOnExtension
}

// describes reads the object of a comment, a label or a grant.
func (c *headedEntry) describes(sum stmt.Summary) bool {
	if sum.Type == "" || annotationKinds[sum.Verb] != likeKind(c.entry.Subject) {
		return false
	}
	if len(c.entry.Text.Statements) == 0 {
		c.about = objectOf(sum.Object)
	}
	return true
}
