package journal

import (
	"maps"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/server/ledger"
)

// Undo takes back work that is committed but not whole.
type Undo struct {
	SQL string
	// Fallback, if set, is tried if the server refuses SQL.
	Fallback string
	// Leftover tells the user what remains if SQL cannot be run.
	Leftover string
}

// AddUndo notes committed work that is whole only once the step with the given key is complete.
func (j *Journal) AddUndo(key ledger.Key, u Undo) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.undo[key] = append(j.undo[key], u)
}

// DropUndo says that nothing of a step is left to take back.
func (j *Journal) DropUndo(key ledger.Key) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.undo, key)
}

// TakeUndo empties the list of what is not whole. Each step has a list of its own, with the latest work first.
func (j *Journal) TakeUndo() map[ledger.Key][]Undo {
	j.mu.Lock()
	defer j.mu.Unlock()
	all := maps.Clone(j.undo)
	for _, list := range all {
		slices.Reverse(list)
	}
	clear(j.undo)
	return all
}
