package fakeserver

import (
	"strings"
	"sync"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
	"github.com/pgrush/pgrush/restore/option"
)

// RefuseAll returns a Server.Refuse for the statements that contain text.
func RefuseAll(text, code string) func(string) string {
	return func(sql string) string {
		if strings.Contains(sql, text) {
			return code
		}
		return ""
	}
}

// Restore is what a run starts with, for one of the archives in testdata.
type Restore struct {
	Archive   *input.Archive
	Selection *selection.Selection
	Generator *sqlgen.Generator
	Journal   *journal.Journal
	Opener    *session.Opener
	Notify    diag.Sink

	mu       sync.Mutex
	Warnings []string
}

// NewRestore opens an archive for a restore into the server.
func (s *Server) NewRestore(tb testing.TB, fixture string, options option.Statements) *Restore {
	tb.Helper()
	r := &Restore{Archive: inputtest.Open(tb, input.Config{Path: inputtest.Fixture(fixture)})}
	r.Selection = inputtest.Must(selection.Select(r.Archive.TOC, selection.Options{}))(tb)
	r.Generator = inputtest.Must(sqlgen.New(r.Archive.TOC, r.Selection, options))(tb)
	r.Journal = journal.New(journal.Config{Report: func(*archive.Entry, diag.Failure) {}})
	r.Notify = diag.Sink{Info: func(string) {}, Warn: func(message, _ string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.Warnings = append(r.Warnings, message)
	}}
	r.Opener = session.NewOpener(session.Config{Dial: s.Dial, Generator: r.Generator, Notify: r.Notify})
	return r
}

// Items returns the wanted items of one kind.
func (r *Restore) Items(k kind.Kind) (items []*selection.Item) {
	for _, it := range r.Selection.Ordered() {
		if it.Kind == k {
			items = append(items, it)
		}
	}
	return items
}

// Leader opens the first connection.
func (r *Restore) Leader(tb testing.TB, regime task.Regime) *task.Runner {
	tb.Helper()
	s, _, err := r.Opener.OpenLeader(tb.Context(), "")
	inputtest.Check(tb, err)
	return task.NewRunner(s, r.Journal, regime, func(int64) {})
}
