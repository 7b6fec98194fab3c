package ledger_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/testkit/sessiontest"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestALedgerFromCreationToRemoval(t *testing.T) {
	s := sessiontest.Open(t, sessiontest.Start(t))
	read := func() *ledger.Ledger {
		t.Helper()
		found, err := ledger.Read(s)
		restoretest.Require(t, err)
		return found
	}
	dropped := ledger.Record{Key: ledger.Key{Kind: ledger.Dropped, DumpID: 1}}
	failed := ledger.Record{Key: ledger.Key{Kind: ledger.Defined, DumpID: 1}, Rows: 3, Undefined: true,
		Failures: []diag.Failure{{SQLState: "42P07", Message: "it's \\ \"表\"", Command: "PASSWORD 'secret'"}}}
	id := ledger.Identity{Archive: "a", Options: "o"}
	restoretest.Require(t, ledger.Create(s, id, []ledger.Record{dropped}, false))
	restoretest.Require(t, s.Exec(ledger.InsertSQL([]ledger.Record{failed})+ledger.DeleteSQL(dropped.Key)))

	failed.Failures[0].Command = ""
	if diff := cmp.Diff(&ledger.Ledger{Identity: id, Records: []ledger.Record{failed}}, read()); diff != "" {
		t.Error(diff)
	}

	restoretest.Require(t, s.Exec("TRUNCATE pgrush_ledger.uptime"))
	if !read().Crashed {
		t.Error("an empty unlogged table does not count as a crash")
	}

	restoretest.Require(t, s.Exec("UPDATE pgrush_ledger.run SET format = 99"))
	if _, err := ledger.Read(s); !errors.Is(err, diag.ErrRefused) {
		t.Errorf("a later format: got %v", err)
	}

	restoretest.Require(t, ledger.Remove(s))
	if found := read(); found != nil {
		t.Errorf("after its removal: %+v", found)
	}
}
