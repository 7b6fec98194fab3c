package plain

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Reader reads the entries of a script. Its first error sticks.
type Reader struct {
	Info Info

	script *psql.Reader
	ahead  *psql.Element // read, and not yet dealt with
	ended  error         // what the script's reader returned in place of an element
	ready  []*Entry      // complete, and not yet handed out
	data   *dataRun      // of the latest entry, while some is unread
	err    error

	entries, unheaded int
	dumps             int
	inDump, inCluster bool // between an opening comment and its closing one
	outline           *outline
	dropFinder        stmt.DropFinder
	signs             signs

	stated     Stated
	firstNamed *sqltext.Encoding // by a dump, if one is stated

	session session
	open    *headedEntry   // the headed entry whose statements are being read
	filled  *Entry         // the entry that the current header's data went to
	enable  psql.Statement // that is due after that data, and already part of the entry
	table   *Entry         // see Entry.Table
}

// NewReader returns a Reader for a script.
func NewReader(source psql.Source, stated Stated) *Reader {
	r := &Reader{script: psql.NewReader(source, psql.DefaultDialect(), 1), stated: stated, outline: newOutline()}
	r.connect(&Connection{Line: 1})
	return r
}

// Next returns the next entry, or io.EOF after the last of a whole script. It
// skips what is unread of the previous entry's data.
func (r *Reader) Next() (*Entry, error) {
	for len(r.ready) == 0 && r.err == nil {
		if r.data != nil {
			r.skipData()
		} else {
			r.err = r.step()
		}
	}
	if len(r.ready) == 0 {
		return nil, r.err
	}
	e := r.ready[0]
	r.ready = r.ready[1:]
	if e.TOC != nil {
		e.Text.Digest = e.digest(r.script.FirstKey)
	}
	return e, nil
}

// peek returns the next element without consuming it, or nil at the end or at an error.
func (r *Reader) peek() *psql.Element {
	if r.ahead != nil || r.ended != nil {
		return r.ahead
	}
	if r.ahead, r.ended = r.script.Next(); r.ahead != nil {
		r.ended = cmp.Or(r.checkWhole(r.ahead), r.checkStated(r.ahead))
		if r.isOneTooMany(r.ahead) {
			r.ahead.Setting = nil
		}
	}
	if r.ended != nil {
		r.ahead = nil
	}
	return r.ahead
}

// end returns the reason why there are no more elements.
func (r *Reader) end() error {
	if errors.Is(r.ended, io.EOF) {
		return cmp.Or(r.checkEnd(), r.ended)
	}
	return r.ended
}

// step deals with one element.
func (r *Reader) step() error {
	e := r.peek()
	switch {
	case e == nil:
		r.closeHeader()
		if errors.Is(r.end(), io.EOF) {
			r.useSettings()
		}
		return r.end()
	case e.Setting != nil:
		r.set(e.Setting)
	case e.Kind == psql.Comment:
		r.comment(e)
	case e.Kind == psql.Backslash:
		r.command(e)
	default:
		r.statement(e)
		return nil
	}
	r.ahead = nil
	return nil
}

func (r *Reader) comment(e *psql.Element) {
	text := string(commentText(e.Text))
	toc := parseHeader(e.Text)
	if toc == nil && !isLandmark(e.Text) {
		r.Info.noteVersion(text)
		if r.open != nil && r.open.entry.Subject == kind.TableData && strings.HasPrefix(text, selection.ViaRootMark) {
			r.open.entry.TOC.Defn = text
		}
		return
	}
	r.closeHeader()
	r.Info.Dumped, r.table = true, nil
	switch text {
	case clusterOpening:
		r.Info.Cluster, r.inCluster = true, true
	case clusterClosing:
		r.inCluster = false
	case dumpClosing:
		r.inDump, r.session.hadDump = false, true
	case dumpOpening:
		if r.inCluster && r.session.hadDump {
			r.connect(&Connection{Line: e.Line, Interlude: true})
			r.emitCommand(e.Line, psql.Command{Action: psql.Connect})
		}
		r.dumps, r.inDump, r.outline = r.dumps+1, true, newOutline()
	default:
		r.open = &headedEntry{entry: &Entry{TOC: toc, Subject: kind.Of(toc.Desc), Text: &psql.Text{Line: e.Line}}}
		r.outline.headers++
	}
}

func (r *Reader) command(e *psql.Element) {
	command := e.Command
	if command.Action == psql.NoAction {
		return
	}
	r.closeHeader()
	if command.Action == psql.Connect {
		r.useSettings()
		if command.Argument == "" {
			command.Argument = r.session.connection.Database
		}
		r.connect(&Connection{Database: command.Argument, Line: e.Line})
	}
	r.emitCommand(e.Line, command)
}

func (r *Reader) emitCommand(line int64, command psql.Command) {
	r.ready = append(r.ready, &Entry{Origin: Command, Command: command, Text: &psql.Text{Line: line}, Connection: r.session.connection, Dump: r.dumps, Table: r.table})
}

// statement gives a statement to the open header, or else makes an entry of it.
// It leaves the statement unconsumed if it starts an entry's data.
func (r *Reader) statement(e *psql.Element) {
	if r.startsHeadedData(e) || r.isDueAfterData(e) {
		return
	}
	if r.open != nil && !e.HasRows && !e.Is("INSERT") {
		sql := e.String()
		class := stmt.Classify(r.session.dialect, sql)
		if purpose, covered := r.open.accepts(sql, class, r.session.context()); covered {
			r.add(r.open.entry, e, sql, purpose)
			r.open.entry.raiseClass(class)
			if shape := r.open.shape.Kind; shape == stmt.Index || shape == stmt.Key {
				r.open.entry.Text.Effects = stmt.Effects{} // the graph judges these by the target's functions
			}
			return
		}
	}
	r.interruptHeader()
	r.unheadedStatement(e)
}

// interruptHeader makes way for other SQL. A header still stands if an edit has put that before its own.
func (r *Reader) interruptHeader() {
	if r.open != nil && len(r.open.entry.Text.Statements) > 0 {
		r.closeEntry()
	}
}

// add consumes a statement into an entry.
func (r *Reader) add(entry *Entry, e *psql.Element, sql string, purpose psql.Purpose) {
	if e.Unterminated {
		sql += "\n;"
	}
	if len(entry.Text.Statements) == 0 {
		entry.Text.Line = e.Line
	}
	if purpose == psql.Defines {
		entry.Text.Effects = entry.Text.Effects.Or(stmt.EffectsOf(r.session.dialect, sql))
	}
	entry.Text.Statements = append(entry.Text.Statements, psql.Statement{SQL: sql, Line: e.Line, Purpose: purpose, Settings: r.session.use()})
	r.ahead = nil
}

// raiseClass notes the class of one of a headed entry's statements.
func (e *Entry) raiseClass(class stmt.Class) {
	// As pg_dump writes these, they are as harmless as an archive's.
	if e.Subject == kind.SequenceSet || e.Subject == kind.Subscription || e.Subject == kind.SubscriptionTable {
		return
	}
	e.Text.Class = max(e.Text.Class, class)
}

// closeEntry ends the open headed entry.
func (r *Reader) closeEntry() {
	c := r.open
	r.open = nil
	switch {
	case c == nil:
	case len(c.entry.Text.Statements) > 0 && c.entry.Subject == kind.TableData:
		// Triggers were disabled for a table that has no rows to insert.
		c.entry.Text.Statements[0].Purpose = psql.Defines
		r.emitUnheaded(c.entry.Text)
	case len(c.entry.Text.Statements) > 0, c.entry.Subject == kind.Schema: // pg_dump does not create public
		r.emitHeaded(c)
	}
}

// closeHeader ends all that the current header accounts for.
func (r *Reader) closeHeader() {
	r.closeEntry()
	r.settleTriggers()
	r.filled = nil
}

func (r *Reader) emitHeaded(c *headedEntry) {
	r.emit(c.entry)
	r.outline.place(c, r.Info.DumpVersion != "")
	c.entry.Standalone = r.standsAlone(c)
}

// emit numbers an entry and hands it out.
func (r *Reader) emit(e *Entry) {
	r.session.begin()
	r.entries++
	r.noteDrops(e)
	e.TOC.DumpID, e.Connection, e.Dump, e.Table = r.entries, r.session.connection, r.dumps, r.table
	r.session.stateful = r.session.stateful || e.Text.Class == stmt.Stateful
	if !e.TOC.HadDumper {
		e.TOC.Defn = definition(e.Text.Statements)
	}
	r.ready = append(r.ready, e)
}

// definition returns what an archive would store of an entry's statements.
func definition(statements []psql.Statement) string {
	var parts []string
	for _, s := range statements {
		if s.Purpose == psql.Defines {
			parts = append(parts, s.SQL)
		}
	}
	if len(parts) == 0 && len(statements) > 0 {
		return "-- the object exists already"
	}
	return strings.Join(parts, "\n")
}
