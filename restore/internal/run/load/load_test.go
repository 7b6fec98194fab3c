package load

import (
	"bytes"
	"sync"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/testkit/fakeserver"
	"github.com/pgrush/pgrush/restore/option"
)

// eagerCrew has one other worker, which helps with every share.
type eagerCrew struct {
	helper  *Loader
	working sync.WaitGroup
}

func (c *eagerCrew) HasIdleWorker() bool { return true }
func (c *eagerCrew) Withdraw(*Share)     {}

func (c *eagerCrew) Offer(share *Share, _ bool) {
	c.working.Go(func() { _ = c.helper.Help(share) }) // the owner gets the same error
}

// loadItems loads the 800 rows of a_items, which are 36 KB.
func loadItems(t *testing.T, server *fakeserver.Server, fixture string, policy graph.Policy, pieceBytes int) *task.Task {
	t.Helper()
	r := server.NewRestore(t, fixture, option.Statements{})
	crew := &eagerCrew{}
	cfg := &Config{
		Feed: NewFeed(r.Archive), Generator: r.Generator, Journal: r.Journal, Notify: r.Notify,
		Policy: policy, PieceBytes: pieceBytes, Crew: crew, AddRows: func(int64) {}, DoneReading: func(*graph.Step) {},
	}
	runner := r.Leader(t, task.Autocommit{})
	crew.helper = New(cfg, r.Leader(t, task.Autocommit{}))
	step := graph.Forecast(graph.Input{Items: r.Selection.Ordered(), Selection: r.Selection, Generator: r.Generator, Policy: policy}).Loads()[0]
	if step.Item != r.Items(kind.TableData)[0] {
		t.Fatal("the first load is not a_items")
	}
	task := New(cfg, runner).Task(t.Context(), step)
	err := runner.RunAlone(task)
	crew.working.Wait()
	if err != nil {
		t.Fatal(err)
	}
	return task
}

func TestTheMethodFollowsThePolicyAndNotTheBuffer(t *testing.T) {
	for _, c := range []struct {
		policy graph.Policy
		want   graph.Method
	}{
		{graph.Policy{Jobs: 2}, graph.MethodCopy},
		{graph.Policy{Jobs: 1, Split: 20 << 10}, graph.MethodFreeze},
		{graph.Policy{Jobs: 2, Split: 20 << 10}, graph.MethodSplit},
	} {
		for _, memory := range []int64{0, 1 << 30} {
			server := &fakeserver.Server{}
			task := loadItems(t, server, "pg18-none.dump", c.policy, PieceBytes(memory, c.policy))
			if task.Outcome.Method != c.want || task.Outcome.Rows != 800 || server.Rows("a_items") != 800 {
				t.Errorf("%+v with %d bytes: %s of %d rows, want %s", c.policy, memory, task.Outcome.Method, server.Rows("a_items"), c.want)
			}
		}
	}
}

func TestAFailedSplitKeepsNoRows(t *testing.T) {
	// The frozen part has another statement, and succeeds.
	server := &fakeserver.Server{Refuse: fakeserver.RefuseAll("FROM stdin;", "22P02")}
	task := loadItems(t, server, "pg18-none.dump", graph.Policy{Jobs: 2, Split: 8 << 10}, 1<<10)
	if failures := task.Outcome.Failures; len(failures) != 1 || !failures[0].DataLost || server.Committed("FREEZE") != 1 || server.Rows("a_items") != 0 {
		t.Errorf("%d rows, failures %+v", server.Rows("a_items"), failures)
	}
}

func TestAnInsertFailsAlone(t *testing.T) {
	server := &fakeserver.Server{Refuse: fakeserver.RefuseAll("00, '", "23514")}
	task := loadItems(t, server, "pg18-inserts.dump", graph.Policy{Jobs: 1}, 4<<10)
	if len(task.Outcome.Failures) != 8 || task.Outcome.Rows != 792 || server.Rows("a_items") != 792 {
		t.Errorf("%d failures, %d rows reported, %d stored", len(task.Outcome.Failures), task.Outcome.Rows, server.Rows("a_items"))
	}
}

func TestPiecesFitTheBudget(t *testing.T) {
	const memory = 64 << 20
	for _, jobs := range []int{1, 8, 16, 256} {
		if held := PieceBytes(memory, graph.Policy{Jobs: jobs}) * 4 * jobs; held > memory/4 {
			t.Errorf("%d jobs hold %d bytes", jobs, held)
		}
	}
}

func TestObjectWritesEndOnPages(t *testing.T) {
	writes := newObjectWrites(make([]byte, 3*objectPage))
	if room := len(writes.room()); room != 2*objectPage {
		t.Fatalf("room for %d bytes", room)
	}
	writes.add(7, 0, copy(writes.room(), "abc"))
	want := []byte("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x11\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x03abc")
	if got := writes.request().Params[2]; !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
