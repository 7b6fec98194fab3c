package plain

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// claim checks statements against the header that they stand under. The graph
// judges an entry's reach by its kind and its first statement, so the check is
// strict for the kinds that may run beside others, and for tables, whose names
// decide what may be truncated.
type claim struct {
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
func (c *claim) covers(sql string, class stmt.Class, in context) (psql.Purpose, bool) {
	s := in.dialect.Scan(sql)
	first := len(c.entry.Text.Statements) == 0
	if class == stmt.Stateful {
		return psql.Defines, false
	}
	if s.At("ALTER") {
		if purpose := c.purposeOfAlter(in.dialect.Scan(sql), in); purpose != psql.Defines {
			return purpose, true
		}
	}
	switch c.entry.Subject {
	case kind.Table, kind.ForeignTable:
		if first {
			return psql.Defines, c.createsTable(s, in)
		}
		return psql.Defines, s.At("ALTER") && !s.Seek("RENAME")
	case kind.Index, kind.IndexAttach, kind.Constraint, kind.FKConstraint, kind.CheckConstraint, kind.Trigger, kind.Statistics:
		if first {
			return psql.Defines, c.readShape(sql, class, in)
		}
		return psql.Defines, c.adjustsShape(s, in)
	case kind.Comment:
		return psql.Defines, first && s.Accept("COMMENT", "ON") && c.describes(s, in)
	case kind.SecurityLabel:
		return psql.Defines, s.Accept("SECURITY", "LABEL") && s.Seek("ON") && c.describes(s, in)
	case kind.ACL, kind.ACLLanguage:
		return psql.Defines, (s.At("GRANT") || s.At("REVOKE")) && s.Seek("ON") && c.describes(s, in)
	case kind.DefaultACL:
		return psql.Defines, s.Accept("ALTER", "DEFAULT", "PRIVILEGES")
	case kind.BlobComments:
		return psql.Defines, s.Accept("COMMENT", "ON", "LARGE", "OBJECT")
	case kind.SequenceSet:
		return psql.Defines, first && callsWithConstants(s, "setval")
	case kind.Blob, kind.BlobMetadata:
		return psql.Defines, callsWithConstants(s, "lo_create")
	case kind.StatisticsData, kind.ExtendedStatisticsData:
		return psql.Defines, s.Accept("SELECT") && strings.HasPrefix(stmt.CalledFunction(s), "pg_restore_")
	case kind.MaterializedViewData:
		return psql.Defines, first && s.At("REFRESH")
	case kind.TableData, kind.Blobs:
		return psql.Defines, false
	case kind.Database, kind.DatabaseProperties:
		if first && (s.Accept("CREATE", "DATABASE") || s.Accept("ALTER", "DATABASE")) {
			c.entry.TOC.Tag, _ = s.Identifier()
			return psql.Defines, true
		}
		return psql.Defines, s.At("ALTER") || s.Accept("UPDATE", "pg_catalog", ".", "pg_database")
	}
	// The other kinds never run beside anything. A second CREATE makes another object.
	return psql.Defines, s.At("ALTER") || s.At("CREATE") && first
}

// purposeOfAlter recognises the statements that options leave out.
func (c *claim) purposeOfAlter(s *sqltext.Scanner, in context) psql.Purpose {
	s.Advance()
	o := readObject(s, in.schema)
	switch {
	case c.entry.Subject == kind.TableData:
		if s.Accept("DISABLE", "TRIGGER", "ALL", ";") && len(c.entry.Text.Statements) == 0 {
			return psql.SwitchesTriggers
		}
	case c.entry.Subject == kind.Table && s.Accept("SET", "ACCESS", "METHOD"):
		return psql.SetsAccessMethod
	case c.shape.Kind != stmt.Unknown && c.entry.Subject != kind.Statistics, usualSection(c.entry.Subject) == archive.SectionNone:
	case c.entry.Subject != kind.SequenceSet && s.Seek("OWNER", "TO"):
		if o.key().kind == kind.Function {
			c.about = o
		}
		c.entry.TOC.Owner.String, c.entry.TOC.Owner.Valid = s.Identifier()
		return psql.SetsOwner
	}
	return psql.Defines
}

func (c *claim) createsTable(s *sqltext.Scanner, in context) bool {
	if !s.Accept("CREATE") {
		return false
	}
	s.Accept("UNLOGGED")
	o := readObject(s, in.schema)
	// IF NOT EXISTS succeeds without creating the table, and is read here as a table named "if".
	if o.key().kind != kind.Table || o.schema == "" || s.At("NOT") {
		return false
	}
	c.entry.rename(sqltext.Name{Schema: o.schema, Name: o.tag})
	return true
}

func (e *Entry) rename(name sqltext.Name) {
	e.TOC.Namespace, e.TOC.Tag = archive.NullString{String: name.Schema, Valid: true}, name.Name
}

// readShape accepts a statement of any shape, since the graph keeps unknown ones
// in their place, unless the shape would hide some of its reach.
func (c *claim) readShape(sql string, class stmt.Class, in context) bool {
	s := in.dialect.Scan(sql)
	if class == stmt.Solitary || !s.At("CREATE") && !s.At("ALTER") || s.At("ALTER") && s.Seek(",") {
		return false
	}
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
func (c *claim) adjustsShape(s *sqltext.Scanner, in context) bool {
	if !s.Accept("ALTER") {
		return false
	}
	o := readObject(s, in.schema)
	switch o.key().kind {
	case kind.Table:
		own := sqltext.Name{Schema: o.schema, Name: o.tag} == c.shape.Table
		return own && slices.ContainsFunc([]string{"CLUSTER", "REPLICA", "ENABLE", "DISABLE"}, s.At) && !s.Seek(",")
	case kind.Index:
		return o.tag == c.shape.Name && (s.At("ALTER") || s.At("DEPENDS"))
	case kind.Statistics:
		return c.entry.Subject == kind.Statistics && s.Accept("SET", "STATISTICS")
	}
	return o.kind == kind.Trigger && c.entry.Subject == kind.Trigger && s.At("DEPENDS")
}

// describes reads the object of a comment, a label or a grant.
func (c *claim) describes(s *sqltext.Scanner, in context) bool {
	if len(c.entry.Text.Statements) == 0 {
		c.about = readObject(s, in.schema)
	}
	return true
}

func callsWithConstants(s *sqltext.Scanner, function string) bool {
	if !s.Accept("SELECT") || stmt.CalledFunction(s) != function || !s.Accept("(") {
		return false
	}
	for !s.Done() && !s.At("(") && !s.At(")") {
		s.Advance()
	}
	return s.Accept(")", ";")
}
