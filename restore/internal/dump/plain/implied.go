package plain

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Implied is the header that pg_dump would have put above SQL that has none. Options go by it.
// The entry still keeps its place in the serial order, since nothing says that pg_dump chose that.
type Implied struct {
	TOC     *archive.Entry
	Subject kind.Kind
	// Amends says that the SQL changes the header's object, which another entry creates.
	Amends bool
}

// imply works out the header of an entry that consists of one statement.
func (r *Reader) imply(e *Entry) {
	if len(e.Text.Statements) != 1 {
		return
	}
	statement := &e.Text.Statements[0]
	d := r.session.context().deedOf(statement.SQL)
	if sum := d.summary; sum.Action == stmt.SetOwner && !sum.Several && sum.Kind != kind.Unknown {
		statement.Purpose = psql.SetsOwner
	}
	switch {
	case d.kind == kind.Unknown:
	case d.amends:
		if owner := r.outline.amendedBy(d); owner != nil {
			toc := *owner.TOC
			toc.DumpID, toc.Defn = e.TOC.DumpID, e.TOC.Defn
			e.Implied = &Implied{TOC: &toc, Subject: owner.Subject, Amends: true}
		}
	case isAnnotation(d.kind):
		d.tag = e.TOC.Tag
		r.place(e, d)
		e.Standalone = e.Standalone || len(e.Implied.TOC.Dependencies) == 0
	case d.schema != "" || d.kind.IsOutsideSchemas() || d.kind == kind.DefaultACL:
		r.place(e, d)
	}
}

// mayBeImplied reports whether a statement amid verbatim SQL is worth an entry of its own, so that options
// can judge it. A table gets one in any script, since the target may have it already.
func (r *Reader) mayBeImplied(sql string) bool {
	k := r.session.context().deedOf(sql).kind
	return r.unheaded < maxUnheaded && (k == kind.Table || k != kind.Unknown && r.Info.Dumped)
}

func isAnnotation(k kind.Kind) bool {
	return k == kind.ACL || k == kind.Comment || k == kind.SecurityLabel
}

// place gives an entry the header of a deed, and makes its object known.
func (r *Reader) place(e *Entry, d deed) {
	toc := d.entry(d.kind.String())
	toc.DumpID, toc.Defn, toc.HadDumper, toc.CopyStmt = e.TOC.DumpID, e.TOC.Defn, e.TOC.HadDumper, e.TOC.CopyStmt
	e.Implied = &Implied{TOC: toc, Subject: d.kind}
	c := &headedEntry{entry: &Entry{TOC: toc, Subject: d.kind, Text: e.Text}, subject: d.subject}
	if isAnnotation(d.kind) {
		c.about = d.subject
	}
	// An edit may stand anywhere, so it says nothing of how far the dump has come.
	reached := r.outline.section
	r.outline.place(c, true)
	r.outline.section, e.Standalone = reached, r.standsAlone(c)
}

// amendedBy returns the entry of the object that a statement changes, or nil.
func (o *outline) amendedBy(d deed) *Entry {
	// These follow the index, key, trigger or rule that they are about, and name its table.
	if d.summary.Action.Marks() && o.previous != nil && o.previous.TOC.Namespace.String == d.schema {
		switch o.previous.Subject {
		case kind.Index, kind.Constraint, kind.Trigger, kind.Rule:
			if previous := o.previous; previous.Subject == kind.Index || strings.HasPrefix(previous.TOC.Tag, d.tag+" ") {
				return previous
			}
		}
	}
	return o.find(d.key(), d.bySignature())
}

// standsAlone reports a comment or a grant on the schema public, where an archive has an entry for that and the script has none.
// That is so without owners, and before pg_dump 11.
func (r *Reader) standsAlone(c *headedEntry) bool {
	if c.about.kind != kind.Schema {
		return false
	}
	if schema := r.outline.find(c.about); schema != nil {
		return len(schema.Text.Statements) == 0
	}
	major, _, _ := strings.Cut(r.Info.DumpVersion, ".")
	version, err := strconv.Atoi(major)
	return c.about.tag == "public" && (r.Info.DumpVersion == "" || err == nil && version < 11)
}

// holderOf returns the table whose rows are under a data header, given the one that the SQL fills.
// The two differ only for a partition that is loaded through its root.
func (r *Reader) holderOf(entry *Entry, table sqltext.Name, isCopy bool) sqltext.Name {
	named := object{kind.Table, entry.TOC.Namespace.String, entry.TOC.Tag}
	marked, root := entry.TOC.Defn != "", r.outline.objects[object{kind.Table, table.Schema, table.Name}]
	spelled := r.outline.flattened[named]
	if r.outline.objects[named] != nil {
		spelled = append(slices.Clip(spelled), sqltext.Name{Schema: named.schema, Name: named.tag})
	}
	entry.TOC.Defn = ""
	switch {
	case r.open == nil: // the header is that of earlier rows
		return table
	case root != nil && !r.isPartitioned(root):
		return table
	case !marked && (!isCopy || table.Name == named.tag || len(spelled) == 0):
		return table
	case marked:
		entry.TOC.Defn = selection.ViaRootMark + r.session.dialect.Encoding.Qualified(table.Schema, table.Name)
	}
	switch len(spelled) {
	case 0:
		return sqltext.Name{Schema: named.schema, Name: named.tag}
	case 1:
		return spelled[0]
	}
	return table
}

func (r *Reader) isPartitioned(table *Entry) bool {
	t, _ := stmt.ParseTable(r.session.dialect, table.TOC.Defn, "")
	return t.Partitioned
}

// noteSpellings lets an object be found under the other names that a script has for it.
func (o *outline) noteSpellings(c *headedEntry) {
	own := c.entry.object().key()
	switch own.kind {
	case kind.Function:
		o.objects[own.bySignature()], o.objects[c.subject.bySignature()] = c.entry, c.entry
	case kind.ProceduralLanguage: // old releases list it in its handler's schema
		o.objects[c.subject] = c.entry
	case kind.Table:
		if flat := (object{kind.Table, objects.OnOneLine(own.schema), objects.OnOneLine(own.tag)}); flat != own {
			o.flattened[flat] = append(o.flattened[flat], sqltext.Name{Schema: own.schema, Name: own.tag})
		}
	}
}

// The bounds of a Sent.
const (
	maxSent      = 10000
	maxSentBytes = 16 << 20
)

// Sent sums up a run of statements that no header accounts for.
type Sent struct {
	// Statements holds them, without rows. Of the INSERTs into one table, only the start of the first is there.
	Statements []psql.Statement
	// Overflowed says that some are missing.
	Overflowed bool

	bytes   int
	inserts map[string]bool
	latest  []byte
}

// watchUnheaded follows the start of an entry's data. It returns the test of whether a statement continues that.
func (r *Reader) watchUnheaded(entry *Entry, first *psql.Element, continues func(*psql.Element) bool) func(*psql.Element) bool {
	in, data := r.session.context(), entry.Text.Data.Kind
	switch {
	case entry.Origin != Unheaded:
		return continues
	case data == psql.CopyRows:
		if statement, ok := stmt.ParseCopy(in.dialect, entry.TOC.CopyStmt, in.schema); ok && statement.Table.Schema != "" {
			r.place(entry, deedOn(kind.TableData, statement.Table))
		}
		return continues
	case data == psql.Statements && r.Info.Dumped:
		// Each table gets an entry of its own, so that options can tell them apart.
		if table, start := in.startOfInsert(first.Text); table.Schema != "" {
			r.place(entry, deedOn(kind.TableData, table))
			return func(e *psql.Element) bool { return continues(e) && bytes.HasPrefix(e.Text, start) }
		}
	}
	entry.Sent = &Sent{}
	return func(e *psql.Element) bool {
		if !continues(e) {
			return false
		}
		entry.Sent.add(e, in)
		return true
	}
}

// startOfInsert returns the table of an INSERT, and its text as far as the byte that ends the name.
func (in context) startOfInsert(sql []byte) (sqltext.Name, []byte) {
	sql = sql[:min(len(sql), maxLoadBytes)]
	insert, ok := stmt.ParseInsert(in.dialect, string(sql), in.schema)
	if !ok || insert.Span.End == len(sql) || !strings.ContainsRune("( \t\n", rune(sql[insert.Span.End])) {
		return sqltext.Name{}, nil // the name may go on
	}
	return insert.Table, bytes.Clone(sql[:insert.Span.End+1])
}

func writesLargeObject(call stmt.Call) bool {
	return call.Plain && slices.Contains([]string{"lo_open", "lowrite", "lo_close"}, call.Function)
}

func (s *Sent) add(e *psql.Element, in context) {
	text := e.Text
	if s.Overflowed || s.latest != nil && isSimpleInsert(e) && bytes.HasPrefix(text, s.latest) {
		return
	}
	if e.Is("SELECT") && writesLargeObject(stmt.Summarize(in.dialect, string(text), "").Call) {
		return
	}
	if isSimpleInsert(e) {
		if _, s.latest = in.startOfInsert(text); s.latest != nil {
			text = s.latest
		}
		if s.repeatsInsert(string(text)) {
			return
		}
	}
	if s.bytes += len(text); s.bytes > maxSentBytes || len(s.Statements) == maxSent {
		s.Statements, s.inserts, s.Overflowed = nil, nil, true
		return
	}
	s.Statements = append(s.Statements, psql.Statement{SQL: string(text), Line: e.Line})
}

// repeatsInsert makes no map for the first statement, since most runs have only one.
func (s *Sent) repeatsInsert(start string) bool {
	if len(s.Statements) == 0 {
		return false
	}
	if s.inserts == nil {
		s.inserts = map[string]bool{s.Statements[0].SQL: true}
	}
	repeats := s.inserts[start]
	s.inserts[start] = true
	return repeats
}
