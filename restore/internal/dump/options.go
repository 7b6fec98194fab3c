package dump

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/mask"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/option"
)

// Purpose is what a dump's entries are wanted for.
type Purpose uint8

// The purposes.
const (
	Restoring Purpose = iota
	Scripting
	Verifying
	Listing
	Comparing
)

// IsHarmless reports whether no SQL will ever run because of it.
func (p Purpose) IsHarmless() bool { return p != Restoring && p != Scripting }

// Ask runs a query in a database of the target, or in the user's own if the name is empty.
// The values are in UTF-8, and NULL is "".
type Ask func(ctx context.Context, database, sql string) (rows [][]string, err error)

// Options say what is wanted of a dump.
type Options struct {
	Purpose Purpose

	Select selection.Options
	// ListPath is the file from which Select.List is read.
	ListPath string
	// FromDatabase picks one database of a script that connects to its own.
	FromDatabase string
	// Rewrite is nil if none of pgrush's own options changes the entries.
	Rewrite    *rewrite.Options
	Statements option.Statements
	Load       option.Load

	// Narrows says that the options pick entries, and do not merely leave some out.
	Narrows bool
	// NeedsHeaders says that some option depends on knowing what each entry is.
	NeedsHeaders bool
	// OneDatabase, if set, names an option that works only in the database that the user names.
	OneDatabase string
	// HookBeforeData says that the run must stop between the tables and their data.
	HookBeforeData bool

	// Ask is nil if there is no target.
	Ask Ask
	// FreshTarget says that the run goes into a database that is yet to be made.
	FreshTarget bool
	// NewCluster says that the target makes its own server. An archive's entries for its database are then set aside for it.
	NewCluster bool

	Notify diag.Sink
}

// FollowsScript reports whether a script's own databases are created and connected to.
func (o *Options) FollowsScript() bool {
	return o.Statements.Create || o.FromDatabase == "" && (!o.Narrows || o.Purpose.IsHarmless())
}

// Masks returns nil if there are none.
func (o *Options) Masks() *mask.Set {
	if o.Rewrite == nil {
		return nil
	}
	return o.Rewrite.Masks
}
