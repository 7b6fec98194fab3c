package advice

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// Action is what a failed statement was for.
type Action string

// The actions.
const (
	Set    Action = "set" // a setting of the session
	Drop   Action = "drop"
	Create Action = "create" // the entry's own SQL
	Own    Action = "owner"
	Load   Action = "load"
)

// actionOf does not look at the statement, because a ledger does not keep it, and
// a failure must mean the same when a later run reports it again.
func actionOf(step *journal.Outcome, index int) Action {
	f := step.Failures[index]
	switch {
	case f.DataLost:
		return Load
	case step.Item == nil:
		return Set
	case step.Key.Kind == ledger.Dropped:
		return Drop
	case step.Key.Kind == ledger.Loaded:
		return Load
	case isSetting(f):
		return Set
	case step.Key == (ledger.Key{}) && step.Item.Kind == kind.Database:
		return Own
	case step.Key.Kind != ledger.Defined || !hasOwner(step) || strings.Contains(f.Message, "access method"):
		return Create
	case step.Item.Kind == kind.BlobMetadata:
		// Each object has two statements of its own, and only the second needs a role or a right.
		if f.SQLState == undefinedObject || f.SQLState == insufficientPrivilege {
			return Own
		}
		return Create
	}
	// An entry's statements are its settings, its own SQL, and its change of owner.
	first := slices.IndexFunc(step.Failures, func(f diag.Failure) bool { return !isSetting(f) })
	if step.Undefined && index == first {
		return Create
	}
	return Own
}

func isSetting(f diag.Failure) bool {
	return f.SQLState == invalidParameterValue &&
		(strings.Contains(f.Message, "default_tablespace") || strings.Contains(f.Message, "default_table_access_method"))
}

func hasOwner(step *journal.Outcome) bool {
	switch step.Item.Kind {
	case kind.Cast, kind.CheckConstraint, kind.Constraint, kind.DatabaseProperties, kind.Default, kind.FKConstraint, kind.Index, kind.Rule,
		kind.Trigger, kind.RowSecurity, kind.Policy, kind.UserMapping:
		return false
	}
	return step.Item.Owner.String != "" && step.Item.DropStmt != ""
}

func classOf(f *failure) preflight.Class {
	switch f.action {
	case Load:
		return preflight.Data
	case Own:
		return preflight.Access
	case Set, Drop:
		return preflight.Schema
	}
	return preflight.ClassOf(f.kind)
}
