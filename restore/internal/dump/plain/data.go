package plain

import (
	"bytes"
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// pieceBytes is how many bytes of statements Data gathers.
// A statement of more than longPieceBytes is not copied.
const pieceBytes, longPieceBytes = 64 << 10, 256 << 10

// dataRun is the state of reading one entry's data.
type dataRun struct {
	entry *Entry
	// continues reports whether a statement is part of the data.
	continues func(*psql.Element) bool
	inRows    bool  // of a COPY
	line      int64 // that the text handed out has reached
	buffer    []byte
	long      []byte      // what is left of a statement that is lent in pieces
	titles    *titleWatch // set if any line would pass for one of its rows
	headers   headerWatch
}

// startsHeadedData begins an entry's data, if a statement is what the header promises.
func (r *Reader) startsHeadedData(e *psql.Element) bool {
	c := r.open
	if c == nil && r.filled != nil && r.enable.SQL == "" {
		// An edit has interrupted the data, and the rest is an entry of its own.
		toc := &archive.Entry{Tag: r.filled.TOC.Tag, Desc: r.filled.TOC.Desc, Namespace: r.filled.TOC.Namespace, Owner: r.filled.TOC.Owner}
		c = &headedEntry{entry: &Entry{TOC: toc, Subject: r.filled.Subject, Text: &psql.Text{}}}
	}
	if c == nil || !r.session.usualDialect() {
		return false
	}
	entry, data := c.entry, psql.Statements
	var continues func(*psql.Element) bool
	switch {
	case entry.Subject == kind.Blobs && e.Is("BEGIN") && !r.session.stateful:
		r.ahead = nil // the engine has a transaction of its own
		return true
	case entry.Subject == kind.Blobs && isQuery(e):
		continues = isQuery
	case entry.Subject != kind.TableData:
		return false
	case e.HasRows:
		statement, ok := stmt.ParseCopy(r.session.dialect, e.String(), r.session.context().schema)
		if !ok || !r.fills(entry, statement.Table, true) {
			return false
		}
		data = psql.CopyRows
	default:
		table, head := r.insertHead(e)
		continues = func(e *psql.Element) bool { return isSimpleInsert(e) && !e.Nested && bytes.HasPrefix(e.Text, head) }
		if head == nil || !continues(e) || !r.fills(entry, table, false) {
			return false
		}
	}
	r.open, r.filled, entry.Text.Line, entry.TOC.HadDumper = nil, entry, e.Line, true
	if len(entry.Text.Statements) > 0 {
		r.enable = entry.Text.Statements[0]
		r.enable.SQL = stmt.WithTriggers(r.session.dialect, r.enable.SQL, "ENABLE")
		entry.Text.After = []psql.Statement{r.enable}
	}
	if r.table == nil && data == psql.Statements && entry.Subject == kind.TableData {
		r.table = entry
	}
	r.emitHeaded(c)
	r.startData(entry, e, data, continues)
	return true
}

func isQuery(e *psql.Element) bool { return e.Is("SELECT") && !e.Compound && !e.Unterminated }

// insertHead returns the table of an INSERT of constants, and its text up to the values.
func (r *Reader) insertHead(e *psql.Element) (sqltext.Name, []byte) {
	insert, _ := stmt.ParseInsert(r.session.dialect, e.String(), r.session.context().schema)
	if insert.ValuesAt == 0 {
		return insert.Table, nil
	}
	return insert.Table, bytes.Clone(e.Text[:insert.ValuesAt])
}

// fills names a data entry after the table that its SQL fills. The header
// stands only if that may be the root of the partition that it names, which
// older dumps do not mark.
func (r *Reader) fills(entry *Entry, table sqltext.Name, isCopy bool) bool {
	if table.Schema == "" {
		return false
	}
	entry.rename(r.holderOf(entry, table, isCopy))
	return true
}

// isDueAfterData consumes a statement that ends a data entry. Such an entry is
// handed out before its data is read, so it has been given its ending already.
func (r *Reader) isDueAfterData(e *psql.Element) bool {
	var due bool
	switch {
	case r.enable.SQL != "":
		due = e.String() == r.enable.SQL
	case r.open != nil && r.open.entry.Subject == kind.TableData && len(r.open.entry.Text.Statements) > 0:
		// A table without rows, whose triggers are disabled and enabled again.
		if due = e.String() == stmt.WithTriggers(r.session.dialect, r.open.entry.Text.Statements[0].SQL, "ENABLE"); due {
			r.open = nil
		}
	case r.open != nil:
		due = r.open.entry.Subject == kind.Blobs && e.Is("COMMIT") && !r.session.stateful
	case r.filled != nil:
		due = r.filled.Subject == kind.Blobs && e.Is("COMMIT") && !r.session.stateful
	}
	if due {
		r.ahead, r.enable, r.filled, r.table = nil, psql.Statement{}, nil, nil
	}
	return due
}

// settleTriggers disables a table's triggers again, if the script did not enable them after its data.
func (r *Reader) settleTriggers() {
	statement := r.enable
	if statement.SQL == "" || r.ended != nil && !errors.Is(r.end(), io.EOF) {
		return
	}
	r.enable = psql.Statement{}
	statement.SQL, statement.Purpose = stmt.WithTriggers(r.session.dialect, statement.SQL, "DISABLE"), psql.Defines
	r.emitUnheaded(&psql.Text{Line: statement.Line, Statements: []psql.Statement{statement}})
}

// startData begins an entry's data at a statement.
func (r *Reader) startData(entry *Entry, first *psql.Element, data psql.DataKind, continues func(*psql.Element) bool) {
	entry.TOC.HadDumper = true
	entry.Text.Data = psql.Data{Kind: data, Line: first.Line, Settings: r.session.use(), Dialect: r.session.dialect}
	entry.Start = first.Start
	if data == psql.CopyRows {
		entry.TOC.CopyStmt = first.String() + "\n"
		entry.Start, entry.Text.Data.Line = r.script.Position()
		r.ahead = nil
	}
	if data == psql.Statements {
		entry.Text.Data.Values = stmt.GivenValues(r.session.dialect, first.String())
	}
	entry.End = entry.Start
	r.data = &dataRun{entry: entry, continues: r.watchUnheaded(entry, first, r.noteLoads(entry, continues)), inRows: data == psql.CopyRows, line: first.Line}
	if statement, _ := stmt.ParseCopy(r.session.dialect, entry.TOC.CopyStmt, ""); statement.Fields() == 1 && r.InDump() {
		r.data.titles = &titleWatch{}
	}
}

// Data lends the next piece of the latest entry's data, until the Reader's next
// call. It returns io.EOF only if the data is whole. Statements keep their
// lines, but not the comments between them.
func (r *Reader) Data() ([]byte, error) {
	if len(r.ready) > 0 || r.data == nil && r.err == nil {
		return nil, io.EOF
	}
	var piece []byte
	for len(piece) == 0 && r.data != nil {
		piece = r.readData(true)
	}
	if len(piece) > 0 {
		return piece, nil
	}
	if r.err != nil {
		return nil, r.err
	}
	return nil, io.EOF
}

// SkipData passes over the rest of the latest entry's data, and fails unless that is whole.
func (r *Reader) SkipData() error {
	if len(r.ready) > 0 || r.data == nil {
		return nil
	}
	r.skipData()
	return r.err
}

func (r *Reader) skipData() {
	for r.data != nil {
		r.readData(false)
	}
}

// readData reads on, and gathers statements if they are wanted. It ends the run at the end or at an error.
func (r *Reader) readData(wanted bool) []byte {
	run := r.data
	if piece := run.long[:min(len(run.long), longPieceBytes)]; len(piece) > 0 {
		if run.long = run.long[len(piece):]; len(run.long) == 0 {
			run.long = nil
		}
		return piece
	}
	if run.inRows {
		return r.readRows()
	}
	run.buffer = run.buffer[:0]
	for !run.inRows && len(run.buffer) < pieceBytes && run.long == nil {
		e := r.peek()
		if e != nil && e.Kind == psql.Comment && !isLandmark(e.Text) {
			r.ahead = nil
			continue
		}
		if e == nil || e.Kind != psql.SQL || e.Setting != nil || !run.continues(e) {
			r.endData(e)
			break
		}
		r.ahead, run.inRows, run.entry.End = nil, e.HasRows, e.End
		if wanted {
			run.gather(e)
		}
	}
	return run.buffer
}

func (run *dataRun) gather(e *psql.Element) {
	for ; run.line < e.Line; run.line++ {
		run.buffer = append(run.buffer, '\n')
	}
	run.line += int64(bytes.Count(e.Text, []byte{'\n'}))
	if len(e.Text) > longPieceBytes && !e.HasRows {
		run.long = e.Text
		return
	}
	run.buffer = append(run.buffer, e.Text...)
	if e.HasRows {
		run.buffer = append(run.buffer, '\n')
	}
}

// endData ends a run of statements before next, which is nil at the script's
// end. Only what follows a table's last INSERT shows that none is missing.
// Other statements stand by themselves, so a closing comment that is missing is met after them.
func (r *Reader) endData(next *psql.Element) {
	standsAlone := r.data.entry.Text.Data.Kind == psql.AnySQL && r.table == nil && errors.Is(r.ended, io.EOF)
	r.data = nil
	if err := r.end(); next == nil && !errors.Is(err, io.EOF) && !standsAlone {
		r.err = err
	}
}

func (r *Reader) readRows() []byte {
	run := r.data
	piece, err := r.script.Rows()
	run.entry.End, run.line = r.script.Position()
	if run.titles != nil && run.titles.feed(piece) > 0 && errors.Is(err, io.EOF) {
		err = psql.Cut(run.entry.Text.Line, "inside the data of the COPY that starts here, which runs into another dump")
	}
	if r.stated.HasMasks && run.headers.feed(piece) {
		piece, err = nil, psql.Refusef(run.entry.Text.Line, `the rows of this COPY lack their last line of \., so those of the next table would go unmasked; put it back`)
	}
	switch {
	case err == nil:
	case !errors.Is(err, io.EOF):
		r.data, r.err = nil, err
	case run.continues == nil:
		r.data = nil
	default:
		run.inRows = false
	}
	return piece
}
