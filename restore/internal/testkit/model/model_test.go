package model

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// stageOf makes steps a, b, c and so on, which take the given seconds.
func stageOf(seconds ...int) engine.Trace {
	t := engine.Trace{Graph: &graph.Graph{LockCount: 1}, Ranks: make([]int64, len(seconds))}
	for i, s := range seconds {
		item := &selection.Item{Entry: &archive.Entry{Desc: "INDEX", Tag: string(rune('a' + i))}}
		t.Graph.Steps = append(t.Graph.Steps, &graph.Step{Action: graph.Define, Index: i, Item: item})
		t.Elapsed = append(t.Elapsed, time.Duration(s)*time.Second)
	}
	return t
}

func TestReplayKeepsToWorkersOrderAndClaims(t *testing.T) {
	stage := stageOf(2, 3, 4, 1)
	a, b, c, d := stage.Graph.Steps[0], stage.Graph.Steps[1], stage.Graph.Steps[2], stage.Graph.Steps[3]
	a.Claims, b.Claims = []graph.Claim{{Exclusive: true}}, []graph.Claim{{Exclusive: true}}
	b.Next, c.Next, d.Waits = []*graph.Step{d}, []*graph.Step{d}, 2
	for workers, want := range map[int]struct {
		seconds int
		path    string
	}{1: {17, "aabcd"}, 2: {13, "aabd"}, 64: {13, "aabd"}} {
		p, path := Replay([]engine.Trace{stageOf(7), stage}, workers), ""
		for _, span := range p.CriticalPath {
			path += span.Step.Item.Tag
		}
		if p.Total != time.Duration(want.seconds)*time.Second || path != want.path {
			t.Errorf("%d workers take %v, by this path:\n%s", workers, p.Total, p)
		}
	}
}

func TestARecordedRunHasTheParallelPlanAndSplitsInTheModel(t *testing.T) {
	server, err := restoretest.Start(restoretest.Config{})
	restoretest.Require(t, err)
	defer func() { _ = server.Close() }()
	_, err = server.Exec("postgres", `CREATE DATABASE target; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1);
		CREATE TABLE t AS SELECT 1 AS id, repeat('x', 1000) FROM generate_series(1, 20000); ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES u`)
	restoretest.Require(t, err)
	path := filepath.Join(t.TempDir(), "archive")
	restoretest.Require(t, server.Command("pg_dump", "-Fc", "-Z0", "-f", path, "postgres").Run())
	stages, err := Record(t.Context(), path, server.URL("target"))
	if err != nil {
		t.Fatal(err)
	}
	// The times are replaced, so that the outcome does not depend on them.
	last := stages[len(stages)-1]
	for i, step := range last.Graph.Steps {
		if step.HasWork() && last.Elapsed[i] == 0 {
			t.Errorf("step %d was not timed", i)
		}
		last.Elapsed[i] = time.Second
		if step.Action == graph.Load && step.Item.Tag == "t" {
			last.Elapsed[i] = time.Minute
		}
	}
	text := Replay([]engine.Trace{last}, 16).String()
	for _, want := range []string{`+15.000 s  TABLE DATA "t", on 4 connections`, "part 2 of 2"} {
		if !strings.Contains(text, want) {
			t.Errorf("the critical path lacks %q:\n%s", want, text)
		}
	}
}
