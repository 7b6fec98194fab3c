package sieve

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// tally is what became of the rows that met the condition.
type tally struct {
	stored int64
	held   int64 // by the target already
	// failures account for the rows that are neither.
	failures []diag.Failure
}

// storeMissing stores the rows that the target lacks. No trigger or rule sees any other.
func (st *scratch) storeMissing(own sqltext.Name) (t tally, err error) {
	c, err := newComparison(st, own)
	if err != nil {
		return t, err
	}
	if t.held, err = c.removeHeld(c.liveRows()); err != nil || t.held == st.matched {
		return t, err
	}
	var blocked int64
	if blocked, t.failures, err = c.removeBlocked(); err != nil {
		return t, err
	}
	missing := st.matched - t.held - blocked
	switch {
	case missing == 0: // an INSERT of nothing would still fire the triggers for each statement
	case c.intake.HasHeirs && !c.intake.Routes && (c.intake.Triggers || c.intake.Rules):
		err = c.storeThroughParent(missing, &t)
	default:
		// The dump's own rows may collide with each other, or with one that is being added just now.
		t.stored, err = st.insert(c.intake.SkipsQuietly() && (len(c.keys) > 0 || c.intake.Routes))
		// As in any load, a trigger has the last word on its rows.
		if lost := missing - t.stored; lost > 0 && !c.intake.Triggers {
			t.failures = append(t.failures, st.notRestored(lost, "a unique index, an exclusion constraint or a rule stood in the way", ""))
		}
	}
	return t, err
}

// storeThroughParent is for a table whose triggers or rules may pass its rows on to those that inherit
// from it. Only trying tells. If they do, the rows that the target has already are in those tables too.
func (c *comparison) storeThroughParent(missing int64, t *tally) (err error) {
	c.session.SendWithNext("SAVEPOINT trial")
	c.session.KeptSavepoints(1)
	if t.stored, err = c.insert(false); err != nil || t.stored == missing {
		return err
	}
	if _, err := c.exchange(wire.Request{SQL: "ROLLBACK TO trial"}); err != nil {
		return err
	}
	held, err := c.removeHeld(c.heirsRows())
	if t.stored, t.held = 0, t.held+held; err == nil && held < missing {
		t.stored, err = c.insert(false)
	}
	return err
}

func (st *scratch) notRestored(rows int64, reason, hint string) diag.Failure {
	message := fmt.Sprintf("%d missing rows of %s were not restored, because %s", rows, st.describe(), reason)
	if rows == 1 {
		message = fmt.Sprintf("1 missing row of %s was not restored, because %s", st.describe(), reason)
	}
	failure := *st.failure(message, hint).Failure
	failure.DataLost = true
	return failure
}
