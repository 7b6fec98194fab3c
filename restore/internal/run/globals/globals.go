// Package globals restores what pg_dumpall -g writes, ahead of a dump.
//
// It only adds to a running server. The roles and tablespaces that are there already stay as
// they are, since others may be using them. So it may run any number of times, and needs no ledger.
package globals

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/run/roles"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// Check reads a dump to its end, and refuses one that is more than roles and tablespaces.
func Check(ctx context.Context, d source.Dump) error {
	const cure = "--globals takes what pg_dumpall -g writes"
	if !d.About().Plain {
		return diag.Refusef("the file is an archive; %s", cure)
	}
	known, err := d.Look(ctx, source.ToEnd)
	switch {
	case err != nil:
		return err
	case known.Damage != nil:
		return known.Damage
	case known.Drops():
		return diag.Refusef("the file drops something, and --globals only adds; dump it again without --clean")
	}
	for _, it := range known.Written() {
		if subject, _ := kind.OfStatement(it.Desc); it.HadDumper || subject == kind.Database || kind.Of(it.Desc) != kind.Unknown {
			return diag.Refusef("line %d belongs to a database; %s", it.Text.Line, cure)
		}
	}
	return nil
}

// Config is where the globals go.
type Config struct {
	Dial session.Dial
	// NewServer says that nobody uses the server yet, so that its superuser gets the file's password and attributes too.
	NewServer bool
	// Fail reports an entry's error. Its own error ends the run.
	Fail   func(*selection.Item, diag.Failure) error
	Notify diag.Sink
}

// object is named as in the descriptions of the entries that create or alter it.
type object struct{ noun, name string }

const existingSQL = `SELECT 'ROLE', rolname FROM pg_catalog.pg_roles UNION ALL SELECT 'TABLESPACE', spcname FROM pg_catalog.pg_tablespace`

type restoring struct {
	Config
	dump     source.Dump
	session  *session.Session
	existing map[object]bool
	kept     []string
	roles    *roles.Fitter
}

// Restore runs a dump that has passed Check.
func Restore(ctx context.Context, d source.Dump, cfg Config) error {
	r := &restoring{Config: cfg, dump: d}
	defer r.warn()
	for {
		database, err := d.NextDatabase(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && database.Generator != nil {
			err = r.connection(ctx, database.Generator)
		}
		if err != nil {
			return err
		}
	}
}

func (r *restoring) connection(ctx context.Context, gen *sqlgen.Generator) (err error) {
	if r.session, _, err = session.NewOpener(session.Config{Dial: r.Dial, Generator: gen, Notify: r.Notify}).OpenLeader(ctx, ""); err != nil {
		return err
	}
	defer r.session.Close()
	if r.existing == nil {
		rows, err := r.session.Query(existingSQL)
		if err != nil {
			return err
		}
		r.existing = map[object]bool{}
		for _, row := range rows {
			r.existing[object{row[0], row[1]}] = true
		}
		inUTF8 := func(sql string) ([][]string, error) {
			rows, err := r.session.Query(sql)
			for _, row := range rows {
				for i := range row {
					row[i] = gen.Encoding().ToUTF8(row[i])
				}
			}
			return rows, err
		}
		if r.roles, err = roles.Read(inUTF8); err != nil {
			return err
		}
	}
	for {
		part, err := r.dump.NextPart(ctx)
		if errors.Is(err, io.EOF) {
			return r.session.MakeDurable()
		} else if err != nil {
			return err
		}
		for _, it := range slices.DeleteFunc(part.Items, r.leavesAlone) {
			if err := r.run(it); err != nil {
				return err
			}
		}
	}
}

func (r *restoring) run(it *selection.Item) error {
	s := r.session
	if !r.roles.Fit(s.Generator().Dialect(), it) {
		return nil
	}
	statements, err := s.Generator().Create(&s.State, it)
	if err != nil {
		return err
	}
	for _, st := range s.Fit(statements) {
		results, err := s.Exchange(wire.Request{SQL: st.SQL})
		if err == nil && results[0].Err != nil {
			failure := s.Failure(results[0].Err, st.SQL)
			failure.Line = st.Line
			err = r.Fail(it, *failure)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leavesAlone reports whether an entry would create or alter something that exists, and notes that.
func (r *restoring) leavesAlone(it *selection.Item) bool {
	verb, noun, _ := strings.Cut(it.Desc, " ")
	if !r.existing[object{noun, it.Tag}] || verb != "CREATE" && (verb != "ALTER" || r.NewServer) {
		return false
	}
	if name := fmt.Sprintf(`%s "%s"`, strings.ToLower(noun), r.dump.ToUTF8(it.Tag)); !r.NewServer && !slices.Contains(r.kept, name) {
		r.kept = append(r.kept, name)
	}
	return true
}

func (r *restoring) warn() {
	if r.roles != nil {
		r.roles.Warn(r.Notify)
	}
	const shown = 10
	if len(r.kept) > 0 {
		r.Notify.Warn("--globals leaves what exists already as it is, passwords included: "+diag.List(r.kept, shown), "to change those too, restore the file by itself")
	}
}
