// Package hook runs the user's own SQL at fixed points of a restore.
//
// Such a file is written for psql, and must behave as it does there, although
// the restore's sessions have an empty search path and the archive's encoding.
// So a session is given the database's own settings for the length of the file.
// The file is one transaction where it can be, which also holds its record in
// the ledger. It has then either run once or not at all. After the last file,
// the materialized views and statistics of what it changed are made anew.
package hook

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// File is one option's SQL, read whole before the restore starts.
type File struct {
	// Point is when it runs, and the name of its option.
	Point ledger.Kind

	path       string
	statements []statement
	// ownCommits is the first line that cannot run inside a transaction of ours, or 0.
	ownCommits int64
}

type statement struct {
	request wire.Request
	line    int64
	// Either of these takes the place of a request.
	echo string
	do   func() error
	// These say what it does to the transaction. One that ends in AND CHAIN both ends and begins.
	begins, ends, commits bool
	// standsAlone says that it gets no transaction of ours, and hidesCommits that it may change rows and commit them.
	standsAlone, hidesCommits bool
}

// Read reads and checks a file.
func Read(point ledger.Kind, path string) (*File, error) {
	f := &File{Point: point, path: path}
	err := f.read()
	if err == nil {
		return f, nil
	}
	// A faulty file must not pass for a damaged archive.
	if fault, ok := errors.AsType[*psql.LineError](err); ok && fault.CutAt != "" {
		return nil, diag.Refusef("%s: line %d: the file ends %s", f, fault.Line, fault.CutAt)
	}
	return nil, diag.Refusef("%s: %s", f, err.Error())
}

// String names the file as the command line does.
func (f *File) String() string { return fmt.Sprintf("--%s=%s", f.Point, f.path) }

// RefuseOwnCommits returns an error if the file cannot be part of a larger transaction.
func (f *File) RefuseOwnCommits() error {
	if f.ownCommits == 0 {
		return nil
	}
	return diag.Refusef("%s: line %d cannot be part of the transaction of -1 (--single-transaction); remove it, or leave out -1", f, f.ownCommits)
}

func (f *File) read() error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(psql.Decode(file))
	if err != nil {
		return err
	}
	script := psql.NewReader(once(text), psql.DefaultDialect(), 1)
	var begun int64 // the line of a BEGIN that is still open
	for {
		e, err := script.Next()
		switch {
		case errors.Is(err, io.EOF) && begun > 0:
			return fmt.Errorf("the transaction that line %d begins is never committed; add COMMIT", begun)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if control := stmt.ControlOf(script.Dialect(), string(e.Text)); control == stmt.BeginsTransaction {
			begun = e.Line
		} else if control.Ends() {
			begun = 0
		}
		if err := f.add(script, e); err != nil {
			return err
		}
	}
}

func once(text []byte) psql.Source {
	return func() (piece []byte, err error) {
		if len(text) == 0 {
			return nil, io.EOF
		}
		piece, text = text, nil
		return piece, nil
	}
}

func (f *File) add(script *psql.Reader, e *psql.Element) (err error) {
	st := statement{line: e.Line}
	switch {
	case e.Kind == psql.SQL:
		d, sql := script.Dialect(), string(e.Text)
		control := stmt.ControlOf(d, sql)
		st.request, st.standsAlone = wire.Request{SQL: sql, Copy: e.HasRows}, stmt.CommitsByItself(d, sql)
		st.ends, st.commits = control.Ends(), control == stmt.Commits
		st.begins = control == stmt.BeginsTransaction || st.ends && stmt.Chains(d, sql)
		st.hidesCommits = st.standsAlone && (e.Is("CALL") || e.Is("DO") || e.Is("COMMIT"))
		if f.ownCommits == 0 && st.standsAlone {
			f.ownCommits = e.Line
		}
	case e.Setting != nil:
		st.request.SQL = e.Setting.SQL
	case e.Command.Action == psql.Echo:
		st.echo = e.Command.Argument
	case e.Command.Action == psql.Connect:
		return fmt.Errorf(`line %d: the file runs in the restored database; remove \connect`, e.Line)
	case e.Command.Action == psql.GoOnAfterError:
		return fmt.Errorf("line %d: an error in the file always stops the restore; leave ON_ERROR_STOP on", e.Line)
	default:
		return nil
	}
	if st.request.Copy {
		st.request.Data, err = readRows(script)
	}
	f.statements = append(f.statements, st)
	return err
}

// readRows leaves out the end marker.
func readRows(script *psql.Reader) ([]byte, error) {
	var rows []byte
	for {
		piece, err := script.Rows()
		if errors.Is(err, io.EOF) {
			return rows[:bytes.LastIndex(rows, []byte(`\.`))], nil
		} else if err != nil {
			return nil, err
		}
		rows = append(rows, piece...)
	}
}
