package journal

import (
	"errors"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

func table(id int, name string) *selection.Item {
	return &selection.Item{Entry: &archive.Entry{DumpID: id, Tag: name}, Kind: kind.Table, Schema: true}
}

func defined(it *selection.Item, failures ...diag.Failure) Outcome {
	return Outcome{Key: KeyOf(graph.IDOf(graph.Define, it)), Item: it, Complete: true, Failures: failures, Undefined: len(failures) > 0}
}

func TestKeysAreThoseOfTheLedgerFormat(t *testing.T) {
	for id, want := range map[graph.ID]ledger.Kind{
		{Action: graph.Drop}: "drop", {Action: graph.Define}: "define", {Action: graph.Load}: "load",
		{Action: graph.Build}: "build", {Action: graph.Build, Substep: 2}: "build 2", {Action: graph.Analyze}: "",
	} {
		if got := KeyOf(id).Kind; got != want {
			t.Errorf("%+v is %q, want %q", id, got, want)
		}
	}
}

func TestOnlyATableWhoseStatementSucceededIsOurs(t *testing.T) {
	j, ours, theirs := New(Config{}), table(1, "ours"), table(2, "theirs")
	j.Add(defined(ours))
	j.Add(defined(theirs, diag.Failure{SQLState: "42P07"}))
	if created := j.Created(); len(created) != 1 || !created[ours.Relation()] {
		t.Errorf("got %v", created)
	}
}

func TestARollbackKeepsOnlyItsCause(t *testing.T) {
	j, first, second := New(Config{}), table(1, "a"), table(2, "b")
	sound, failed := defined(first), defined(second, diag.Failure{})
	failed.Rows = 5
	j.Add(sound)
	j.Add(failed)
	j.RolledBack([]ledger.Key{sound.Key, failed.Key})
	results := j.Results(nil, []*selection.Item{first, second})
	if j.Finished() != 0 || len(results.Entries) != 1 || results.Entries[0].Item != second || results.Entries[0].Rows != 0 || len(results.Failed) != 1 {
		t.Errorf("%d finished: %+v", j.Finished(), results)
	}
}

func TestUndoLastsUntilItsStepIsComplete(t *testing.T) {
	j, whole, half := New(Config{}), defined(table(1, "a")), defined(table(2, "b"))
	j.AddUndo(whole.Key, Undo{SQL: "whole"})
	j.AddUndo(half.Key, Undo{SQL: "first"})
	j.AddUndo(half.Key, Undo{SQL: "second"})
	j.Add(whole)
	if undos := j.TakeUndo(); len(undos) != 1 || len(undos[half.Key]) != 2 || undos[half.Key][0].SQL != "second" || len(j.TakeUndo()) != 0 {
		t.Errorf("got %+v", undos)
	}
}

func TestEveryFailureIsReportedAndFewAreKept(t *testing.T) {
	reported := 0
	j := New(Config{ExitOnError: true, Report: func(*archive.Entry, diag.Failure) { reported++ }})
	var o Outcome
	for range 250 {
		if _, stops := errors.AsType[*StopError](j.Fail(&o, diag.Failure{})); !stops {
			t.Fatal("the run goes on after a failure")
		}
	}
	if reported != 250 || len(o.Failures) != 100 || o.Failures[99].More != 150 {
		t.Errorf("%d reported, %d kept", reported, len(o.Failures))
	}
}
