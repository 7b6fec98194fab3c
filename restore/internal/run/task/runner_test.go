package task_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/testkit/fakeserver"
	"github.com/pgrush/pgrush/restore/option"
)

// tasks returns a task for each statement, as if it defined one of the archive's tables.
func tasks(r *fakeserver.Restore, eventTriggers bool, statements ...string) (batch []*task.Task) {
	for i, step := range graph.Chain(graph.Define, r.Items(kind.Table)[:len(statements)], eventTriggers).Steps {
		t := task.New(step)
		t.Statements = []task.Statement{task.SQL(statements[i], sqlgen.Definition)}
		batch = append(batch, t)
	}
	return batch
}

// transcript gives the first word of each statement.
func transcript(statements []string) string {
	words := make([]string, len(statements))
	for i, sql := range statements {
		words[i], _, _ = strings.Cut(sql, " ")
	}
	return strings.Join(words, " ")
}

func TestWhatEachRegimeSends(t *testing.T) {
	for _, c := range []struct {
		name          string
		regime        task.Regime
		eventTriggers bool
		batch, want   string
	}{
		{"one transaction if all goes well", task.Autocommit{}, false, "a b c", "BEGIN a b c COMMIT"},
		{"a replay after a failure", task.Autocommit{}, false, "a bad c", "BEGIN a bad c ROLLBACK a bad c"},
		{"nothing twice under event triggers", task.Autocommit{}, true, "a bad c", "a bad c"},
		{"the record with its work", task.Recorded{}, false, "a b", "BEGIN a b SAVEPOINT INSERT COMMIT"},
		{"a failure is recorded too", task.Recorded{}, false, "bad", "BEGIN bad ROLLBACK BEGIN SAVEPOINT bad RELEASE ROLLBACK SAVEPOINT INSERT COMMIT"},
		{"no commit under -1", &task.Outer{}, false, "a b c", "BEGIN a b c"},
		{"a commit at each transaction size", &task.Outer{Size: 2}, false, "a b c", "BEGIN a b COMMIT BEGIN c"},
	} {
		server := &fakeserver.Server{Refuse: fakeserver.RefuseAll("bad", "42601")}
		r := server.NewRestore(t, "pg18-none.dump", option.Statements{})
		runner := r.Leader(t, c.regime)
		setUp := len(server.Received())
		batch := tasks(r, c.eventTriggers, strings.Fields(c.batch)...)
		err := runner.RunBatch(batch)
		if got := transcript(server.Received()[setUp:]); err != nil || got != c.want || r.Journal.Finished() != len(batch) {
			t.Errorf("%s: sent %q, want %q; %d done; error %v", c.name, got, c.want, r.Journal.Finished(), err)
		}
	}
}

func TestClosingTakesBackWhatAnOuterTransactionHeld(t *testing.T) {
	r := (&fakeserver.Server{}).NewRestore(t, "pg18-none.dump", option.Statements{})
	runner := r.Leader(t, &task.Outer{Size: 2})
	if err := runner.RunBatch(tasks(r, false, "a", "b", "c")); err != nil {
		t.Fatal(err)
	}
	runner.Close()
	if done := r.Journal.Finished(); done != 2 {
		t.Errorf("%d entries count as done, and 2 were committed", done)
	}
}

func TestAStatementThatRefusesATransactionRunsOutside(t *testing.T) {
	refusals := 1
	server := &fakeserver.Server{Refuse: func(sql string) string {
		if sql != "alone" || refusals == 0 {
			return ""
		}
		refusals--
		return "25001"
	}}
	r := server.NewRestore(t, "pg18-none.dump", option.Statements{})
	first := tasks(r, false, "alone")[0]
	err := r.Leader(t, task.Recorded{}).RunAlone(first)
	if got := transcript(server.Received()); err != nil || len(first.Outcome.Failures) > 0 || !strings.HasSuffix(got, "COMMIT alone BEGIN SAVEPOINT INSERT COMMIT") {
		t.Errorf("sent %q; error %v", got, err)
	}
}

func TestAFailedChangeOfUserEndsTheRun(t *testing.T) {
	server := &fakeserver.Server{Refuse: fakeserver.RefuseAll("AUTHORIZATION", "42501")}
	r := server.NewRestore(t, "pg18-none.dump", option.Statements{})
	batch := tasks(r, false, "a")
	batch[0].Statements = slices.Insert(batch[0].Statements, 0, task.SQL("SET SESSION AUTHORIZATION x", sqlgen.Authorization))
	err := r.Leader(t, task.Autocommit{}).RunBatch(batch)
	if _, stopped := errors.AsType[*journal.StopError](err); err == nil || stopped || server.Committed("a") > 0 {
		t.Errorf("got %v, and %d statements ran as the wrong user", err, server.Committed("a"))
	}
}
