// Package dump holds the words in which archives and plain SQL are alike. The packages
// beneath it pick entries, rewrite them and turn them into SQL. None of them does I/O.
//
// A dump is a sequence of databases, and each of those a sequence of parts. An archive is
// one database of one part. Plain SQL has a database for each \connect, and a part ends
// wherever what follows cannot be planned with it.
package dump

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// Database is the entries that go to one database over one connection.
type Database struct {
	// Name is empty for the one that the user names.
	Name string
	// Generator is nil if no entry is selected.
	Generator *sqlgen.Generator
	// Whole says that there is one part, and that it is all of the dump's selection.
	Whole bool

	// Line is where plain SQL connects.
	Line int64
	// Interlude says that the entries only create or drop a database, which any connection to another can do.
	Interlude bool
	// Subject is the database that the first entry is about, if any.
	Subject string
	// FirstVerbatim is the line from which a script is known to need its session to itself, or 0.
	FirstVerbatim int64
}

// Part is some entries that are planned together, once those before them are done.
type Part struct {
	// Commands come before the items: psql's \echo, and changes of ON_ERROR_STOP.
	Commands []psql.Command
	Items    []*selection.Item // wanted, in serial order
	// Dump tells apart the dumps in pg_dumpall's output, and is 0 outside them.
	Dump int
	// Headed says that the items have pg_dump's headers.
	Headed bool
	// Drops says that the items' own statements remove something.
	Drops bool
	// ExitOnError makes the first failure in this part end the run.
	ExitOnError bool
}
