package recovery

import (
	"errors"
	"slices"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/testkit/fakeserver"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
	"github.com/pgrush/pgrush/restore/option"
)

func configOf(r *fakeserver.Restore) Config {
	return Config{
		Archive: r.Archive, Selection: r.Selection, Items: r.Selection.Ordered(),
		Generator: r.Generator, Opener: r.Opener, Journal: r.Journal, Notify: r.Notify, Ledgers: &Ledgers{},
		Identity: Identity{Identity: ledger.Identity{Archive: "a", Options: "b"}},
	}
}

func TestTheStatesOfAResumableRun(t *testing.T) {
	r := (&fakeserver.Server{}).NewRestore(t, "pg18-none.dump", option.Statements{})
	resuming := NewResuming(configOf(r))
	want := func(state journal.State) {
		t.Helper()
		if got := r.Journal.State(); got != state {
			t.Fatalf("the state is %d, want %d", got, state)
		}
	}
	leader := inputtest.Must(resuming.Connect(t.Context()))(t)
	want(journal.InMemory)
	inputtest.Check(t, resuming.Begin(leader))
	want(journal.Started)

	// The ledger has no record of this, as if a crash had taken the commit.
	table := r.Items(kind.Table)[0]
	r.Journal.Add(journal.Outcome{Key: journal.KeyOf(graph.IDOf(graph.Define, table)), Item: table, Complete: true})
	resuming.End(t.Context())
	leader = inputtest.Must(resuming.Connect(t.Context()))(t)
	want(journal.Continued)
	if r.Journal.Finished() != 0 {
		t.Error("a step that the ledger lacks still counts as done")
	}

	inputtest.Check(t, resuming.Finish(t.Context(), leader))
	want(journal.Removing)
	resuming.End(t.Context())
	inputtest.Must(resuming.Connect(t.Context()))(t)
	want(journal.Removed)
}

func TestAnotherRestoresLedgerIsRefused(t *testing.T) {
	server := &fakeserver.Server{}
	first := NewResuming(configOf(server.NewRestore(t, "pg18-none.dump", option.Statements{})))
	inputtest.Check(t, first.Begin(inputtest.Must(first.Connect(t.Context()))(t)))
	for _, id := range []ledger.Identity{{Archive: "a", Options: "c"}, {Archive: "c", Options: "b"}} {
		other := configOf(server.NewRestore(t, "pg18-none.dump", option.Statements{}))
		other.Identity.Identity = id
		if _, err := NewResuming(other).Connect(t.Context()); !errors.Is(err, diag.ErrRefused) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnUnreadableCatalogDoesNotPassForEmptyTables(t *testing.T) {
	server := &fakeserver.Server{Refuse: fakeserver.RefuseAll("pg_depend", "42501")}
	resuming := NewResuming(configOf(server.NewRestore(t, "pg18-none.dump", option.Statements{Clean: true})))
	err := resuming.Begin(inputtest.Must(resuming.Connect(t.Context()))(t))
	inputtest.WantError(t, err, "which tables hold rows")
}

func TestRecordingTakesBackWhatItCanAndNamesTheRest(t *testing.T) {
	server := &fakeserver.Server{Refuse: fakeserver.RefuseAll("denied", "42501")}
	r := server.NewRestore(t, "pg18-none.dump", option.Statements{})
	recording := NewRecording(configOf(r))
	leader := task.NewRunner(inputtest.Must(recording.Connect(t.Context()))(t), r.Journal, task.Autocommit{}, func(int64) {})
	inputtest.Check(t, recording.Keep(leader, r.Selection.Ordered()))
	for i, sql := range []string{"allowed", "denied"} {
		r.Journal.AddUndo(journal.KeyOf(graph.ID{Action: graph.Load, DumpID: i}), journal.Undo{SQL: sql, Leftover: sql + " is left"})
	}
	recording.End(t.Context())
	if server.Committed("allowed") != 1 || !slices.Equal(r.Warnings, []string{"denied is left"}) {
		t.Errorf("sent %q, warnings %q", server.Received(), r.Warnings)
	}
}

func TestNoWorkerJoinsAfterAnUnnoticedCrash(t *testing.T) {
	const crashAt = 100
	server := &fakeserver.Server{FailAt: crashAt, Fault: fakeserver.Crash}
	resuming := NewResuming(configOf(server.NewRestore(t, "pg18-none.dump", option.Statements{})))
	inputtest.Check(t, resuming.Begin(inputtest.Must(resuming.Connect(t.Context()))(t)))
	worker := inputtest.Must(resuming.Join(t.Context()))(t)
	for range crashAt {
		_ = worker.Exec("SELECT")
	}
	if _, err := resuming.Join(t.Context()); !errors.Is(err, diag.ErrConnectionLost) {
		t.Errorf("got %v", err)
	}
}
