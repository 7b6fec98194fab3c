package progress

import (
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// evenArchive has 100 bytes in every entry.
type evenArchive struct{}

func (evenArchive) Size(*archive.Entry) (int64, bool) { return 100, true }
func (evenArchive) TotalSize() int64                  { return 200 }

func TestTheTimeLeftFollowsTheCostLeft(t *testing.T) {
	g := &graph.Graph{}
	for i, action := range []graph.Action{graph.Load, graph.Load, graph.Define} {
		g.Steps = append(g.Steps, &graph.Step{Action: action, Index: i, Item: &selection.Item{Entry: &archive.Entry{}}})
		g.Steps[i].Cost.Store(1000)
	}
	m := New(evenArchive{}, func() int64 { return 150 })
	m.SetPhase(Data)
	m.BeginStage(g)
	worker := m.AddWorker(7)
	m.Finish(g.Steps[0])
	worker.Show(g.Steps[1], func() int64 { return 50 })
	later := m.since.Add(time.Minute)
	if snap := m.Snapshot(later); snap.Remaining != 0 {
		t.Errorf("%v are left, by costs that rest on no sizes", snap.Remaining)
	}

	m.SetGrounded(true)
	snap := m.Snapshot(later)
	if snap.Remaining != time.Minute || snap.Phase != Data || snap.TotalBytes != 200 || snap.Loading != 1 || snap.Workers[0].Fraction != 0.5 {
		t.Errorf("halfway: %+v", snap)
	}

	m.Finish(g.Steps[1])
	worker.Show(g.Steps[2], nil)
	m.ShowBuild(7, Build{Phase: "building index: scanning table", Fraction: 0.25})
	if snap := m.Snapshot(later); snap.Phase != PostData || snap.Loading != 0 || snap.Workers[0].Fraction != 0.25 {
		t.Errorf("during a build: %+v", snap)
	}
}

func TestThePrechecksBytesAreNotCountedTwice(t *testing.T) {
	consumed := int64(200)
	m := New(evenArchive{}, func() int64 { return consumed })
	m.RestartBytes()
	consumed += 30
	if got := m.Snapshot(time.Now()).Bytes; got != 30 {
		t.Errorf("got %d bytes", got)
	}
}
