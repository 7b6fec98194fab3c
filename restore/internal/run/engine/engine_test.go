package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/testkit/fakeserver"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
	"github.com/pgrush/pgrush/restore/option"
)

// sourceRows is what every archive in testdata holds.
var sourceRows = map[string]int64{"a_items": 800, "b_empty": 0, "c_no_columns": 2, "d (odd, name)": 2}

// setup is how a test restores.
type setup struct {
	load       option.Load
	statements option.Statements
	shuffle    uint64
	dial       session.Dial
}

// newEngine prepares a restore of a fixture into a fake server.
func newEngine(t *testing.T, server *fakeserver.Server, fixture string, s setup) *Engine {
	t.Helper()
	cfg := Config{Load: s.load, Dial: s.dial}
	cfg.Identity.Archive, cfg.Identity.Options = "a", "b"
	// Little memory cuts the fixture's largest table into several pieces.
	cfg.Archive = inputtest.Open(t, input.Config{Path: inputtest.Fixture(fixture), IO: readahead.Config{Memory: 256 << 10}})
	cfg.Selection = inputtest.Must(selection.Select(cfg.Archive.TOC, selection.Options{}))(t)
	cfg.Generator = inputtest.Must(sqlgen.New(cfg.Archive.TOC, cfg.Selection, s.statements))(t)
	cfg.Notify = diag.Sink{Info: func(string) {}, Warn: func(string, string) {}}
	cfg.ServerIsLocal = func() bool { return false }
	cfg.Fail = func(*archive.Entry, diag.Failure) {}
	if cfg.Dial == nil {
		cfg.Dial = server.Dial
	}
	return New(cfg)
}

// checkReport compares what a run says it has done with what the server has committed.
func checkReport(t *testing.T, e *Engine, server *fakeserver.Server) {
	t.Helper()
	for _, o := range e.Results().Entries {
		it := o.Item
		switch {
		case !o.Complete:
			t.Errorf("%s %s is reported, and neither done nor failed", it.Desc, it.Tag)
		case it.Kind == kind.TableData && (o.Rows != sourceRows[it.Tag] || server.Rows(it.Tag) != o.Rows):
			t.Errorf("%s: %d rows are reported, and %d committed", it.Tag, o.Rows, server.Rows(it.Tag))
		case it.Kind == kind.Table && server.Committed(it.Defn) != 1,
			it.Kind == kind.Constraint && server.Committed("ADD CONSTRAINT a_items_pkey") != 1,
			it.Kind == kind.BlobMetadata && server.Committed("lo_create") == 0,
			it.Kind == kind.Blobs && server.Committed("lo_put") == 0:
			t.Errorf("%s %s is reported, and was not committed once", it.Desc, it.Tag)
		}
	}
}

func checkWholeTables(t *testing.T, server *fakeserver.Server) {
	t.Helper()
	for table, want := range sourceRows {
		if got := server.Rows(table); got != 0 && got != want {
			t.Errorf("%s holds %d rows of %d", table, got, want)
		}
	}
}

func TestFailingEveryExchange(t *testing.T) {
	// The split is beyond the first piece, so that some rows are committed frozen and need undoing.
	const copies, inserts, split = "pg18-none.dump", "pg18-inserts.dump", 24 << 10
	for name, c := range map[string]struct {
		fixture string
		cfg     setup
	}{
		"autocommit":         {copies, setup{}},
		"autocommit, split":  {copies, setup{load: option.Load{Jobs: 3, Split: split}}},
		"autocommit, INSERT": {inserts, setup{}},
		"one transaction":    {copies, setup{load: option.Load{Split: split}, statements: option.Statements{SingleTransaction: true}}},
		"transaction size":   {copies, setup{statements: option.Statements{TransactionSize: 3}}},
		"ledger":             {copies, setup{load: option.Load{Resume: true}, shuffle: 1}},
		"ledger, split":      {copies, setup{load: option.Load{Resume: true, Jobs: 3, Split: split}}},
		"ledger, INSERT":     {inserts, setup{load: option.Load{Resume: true}}},
	} {
		for fault := range fakeserver.Faults {
			// Without a ledger, a crash may lose commits that were seen to succeed.
			if fault == fakeserver.Crash && !c.cfg.load.Resume {
				continue
			}
			for n, reached := 1, true; reached && !t.Failed(); n++ {
				reached = false
				t.Run(fmt.Sprintf("%s/fault %d/exchange %d", name, fault, n), func(t *testing.T) {
					server := &fakeserver.Server{FailAt: n, Fault: fault}
					restoreDespiteFault(t, server, c.fixture, c.cfg)
					reached = server.Failed()
				})
			}
		}
	}
}

func restoreDespiteFault(t *testing.T, server *fakeserver.Server, fixture string, cfg setup) {
	e := newEngine(t, server, fixture, cfg)
	ctx := t.Context()
	if cfg.shuffle != 0 {
		ctx = WithShuffle(ctx, cfg.shuffle)
	}
	err := e.Run(ctx)
	if err != nil && (!server.Failed() || !errors.Is(err, diag.ErrConnectionLost)) {
		t.Fatalf("the error is not the fault: %v", err)
	}
	if err != nil && cfg.load.Resume {
		// The fault came before the ledger was known to exist, so the user runs the command again.
		e = newEngine(t, server, fixture, cfg)
		if err = e.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	checkReport(t, e, server)
	checkWholeTables(t, server)
	if done := len(e.Results().Entries); err == nil && (done != e.Selected() || !server.Durable()) {
		t.Errorf("success with %d of %d entries; durable: %v", done, e.Selected(), server.Durable())
	}
}

func TestADeniedConnectionLowersOnlyItsOwnAttempt(t *testing.T) {
	e := newEngine(t, &fakeserver.Server{}, "pg18-none.dump", setup{load: option.Load{Jobs: 4}})
	e.jobs.Add(-1)
	a := &attempt{run: e, ctx: t.Context()}
	if err := a.connect(); err != nil || a.policy.Jobs != 4 || e.Jobs() != 4 {
		t.Errorf("the next attempt has %d jobs, and reports %d; error %v", a.policy.Jobs, e.Jobs(), err)
	}
}

func TestAutoJobsShareTheMemoryBudget(t *testing.T) {
	e := newEngine(t, &fakeserver.Server{}, "pg18-none.dump", setup{load: option.Load{Jobs: -1}})
	a := &attempt{run: e, ctx: t.Context()}
	if err := a.connect(); err != nil {
		t.Fatal(err)
	}
	if policy := a.newStage(&graph.Graph{}, e.Jobs()).loading.Policy; policy.Jobs != 16 {
		t.Errorf("the buffers are sized for %d jobs, and the server allows 16", policy.Jobs)
	}
}

func TestEveryConnectionEmptiesItsSearchPathFirst(t *testing.T) {
	server := &fakeserver.Server{}
	var dials atomic.Int32
	dial := func(ctx context.Context, database string) (session.Conn, error) {
		dials.Add(1)
		return server.Dial(ctx, database)
	}
	e := newEngine(t, server, "pg18-none.dump", setup{load: option.Load{Resume: true}, dial: dial})
	if err := e.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	emptied := slices.DeleteFunc(server.Received(), func(sql string) bool { return !strings.HasSuffix(sql, "'search_path', '', false);") })
	if len(emptied) != int(dials.Load()) {
		t.Errorf("%d of %d connections emptied it", len(emptied), dials.Load())
	}
}
