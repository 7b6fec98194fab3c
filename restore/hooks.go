package restore

import (
	"github.com/pgrush/pgrush/restore/internal/run/hook"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
)

// Hooks holds the paths of SQL files that Run runs once each, in the restored
// database. An error in one ends the run. An empty path runs nothing.
type Hooks struct {
	Before     string // ahead of every drop and entry
	BeforeData string // once the tables exist, ahead of their rows
	After      string // behind the last entry, and ahead of Load.Swap
}

type hookPath struct {
	point ledger.Kind
	path  string
}

// given returns the files in the order in which they run.
func (h Hooks) given() []hookPath {
	var given []hookPath
	for _, file := range []hookPath{{ledger.HookBefore, h.Before}, {ledger.HookBeforeData, h.BeforeData}, {ledger.HookAfter, h.After}} {
		if file.path != "" {
			given = append(given, file)
		}
	}
	return given
}

func (r *restoring) readHooks() error {
	for _, given := range r.Hooks.given() {
		file, err := hook.Read(given.point, given.path)
		if err == nil && r.Statements.SingleTransaction {
			err = file.RefuseOwnCommits()
		}
		if err != nil {
			return err
		}
		r.hooks, r.ownSQL = append(r.hooks, file), append(r.ownSQL, file.Statements()...)
	}
	return nil
}
