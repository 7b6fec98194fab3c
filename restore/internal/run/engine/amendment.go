package engine

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
)

// Amendment changes the entries that follow pre-data, by what that made of the
// target. Its methods are called on the leader, and again in each attempt.
type Amendment interface {
	// Before returns the items to plan in place of the input's, under the same dump ids.
	Before(catalog.Querier, graph.Input) ([]*selection.Item, error)
	// After is called once all those items have been tried.
	After(catalog.Querier) error
}

type noAmendment struct{}

func (noAmendment) After(catalog.Querier) error { return nil }

func (noAmendment) Before(_ catalog.Querier, in graph.Input) ([]*selection.Item, error) {
	return in.Items, nil
}

func (e *Engine) amendment() Amendment {
	if e.cfg.Amendment == nil {
		return noAmendment{}
	}
	return e.cfg.Amendment
}
