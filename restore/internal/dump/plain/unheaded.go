package plain

import (
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// maxUnheaded bounds the entries that a script without headers may keep in
// memory. The rest of its connection is read as data, and sent as it comes.
const maxUnheaded = 10000

// unheadedStatement makes an entry of a statement that no header accounts for.
func (r *Reader) unheadedStatement(e *psql.Element) {
	r.settleTriggers()
	session, text := &r.session, &psql.Text{Line: e.Line}
	sql := e.String()
	text.Class = stmt.Classify(session.dialect, sql)
	if text.Class != stmt.Stateful {
		if entry := r.dumpedWithoutHeader(sql); entry != nil {
			entry.Text = text
			r.add(entry, e, sql, psql.Defines)
			r.emit(entry)
			return
		}
	}
	r.unheaded++
	switch {
	case session.stateful || text.Class == stmt.Stateful || r.unheaded > maxUnheaded:
		text.Class = stmt.Stateful
		r.startVerbatim(text, e, sql)
	case e.HasRows:
		r.startData(r.emitUnheaded(text), e, psql.CopyRows, nil)
	case isSimpleInsert(e) && session.usualDialect():
		r.startInserts(text, e)
	default:
		r.add(&Entry{Text: text}, e, sql, psql.Defines)
		r.emitUnheaded(text)
	}
}

func isSimpleInsert(e *psql.Element) bool { return e.Is("INSERT") && !e.Compound && !e.Unterminated }

func (r *Reader) emitUnheaded(text *psql.Text) *Entry {
	entry := &Entry{Origin: Unheaded, Text: text, TOC: &archive.Entry{Desc: "SQL", Tag: tagOfLine(text.Line), Section: archive.PreData}}
	r.emit(entry)
	r.imply(entry)
	return entry
}

// dumpedWithoutHeader returns the entry for one of the statements that pg_dump
// and pg_dumpall write under no header, or nil.
func (r *Reader) dumpedWithoutHeader(sql string) *Entry {
	in := r.session.context()
	sum, outsideDatabases := stmt.Summarize(in.dialect, sql, in.schema), r.inCluster && !r.inDump
	if outsideDatabases || r.inDump && r.outline.headers == 0 {
		if o, drops := droppedObject(sum); drops && (r.inDump || o.kind == kind.Database && sum.Verb == "drop") {
			entry := &Entry{Origin: Drop, Subject: o.kind, TOC: o.entry(strings.TrimSpace("DROP " + o.kind.String()))}
			entry.TOC.Section = max(usualSection(o.kind), archive.PreData)
			return entry
		}
	}
	if !outsideDatabases {
		return nil
	}
	switch subject, annotates := annotationKinds[sum.Verb]; {
	case subject == kind.ACL && sum.Type == "":
		return &Entry{Origin: Global, TOC: object{tag: tagOfLine(r.ahead.Line)}.entry("ROLE MEMBERSHIP")}
	case annotates: // so that options such as -x and --no-comments apply to roles and tablespaces
		return &Entry{Origin: Global, Subject: subject, TOC: object{tag: tagOfLine(r.ahead.Line)}.entry("GLOBAL " + subject.String())}
	case sum.Verb != "update" && (sum.Type == "ROLE" || sum.Type == "TABLESPACE" || sum.Type == "DATABASE"):
		return &Entry{Origin: Global, TOC: object{tag: sum.Name.Name}.entry(strings.ToUpper(sum.Verb) + " " + sum.Type)}
	}
	return nil
}

func (o object) entry(desc string) *archive.Entry {
	return &archive.Entry{Desc: desc, Tag: o.tag, Namespace: archive.NullString{String: o.schema, Valid: o.schema != ""}, Section: archive.PreData}
}
