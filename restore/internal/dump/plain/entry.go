package plain

import (
	"fmt"
	"hash/fnv"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// Origin says what accounts for an entry.
type Origin uint8

// The origins.
const (
	Headed   Origin = iota // one of pg_dump's headers
	Drop                   // its place before the first header, where --clean writes
	Global                 // its place outside the databases of pg_dumpall's output
	Unheaded               // nothing: a person or another tool wrote it
	Command                // it is one of psql's commands, and has no number and no SQL
)

// Connection is one of psql's connections: the stretch of a script up to the next \connect.
type Connection struct {
	// Database is empty for the one that the user names.
	Database string
	Line     int64
	// Interlude says that no \connect starts it. It is where pg_dumpall goes on
	// after one database to create the next, which any connection can do.
	Interlude bool
	Session   psql.Session
}

// Entry is one step of a script.
type Entry struct {
	// TOC is the entry as an archive would list it.
	TOC    *archive.Entry
	Text   *psql.Text
	Origin Origin
	// Subject is the kind of object that the entry creates, fills or drops.
	Subject    kind.Kind
	Connection *Connection
	// Dump counts pg_dump's opening comments up to here. It is 0 in a script from another source.
	Dump    int
	Command psql.Command
	// Implied is set for unheaded SQL that is as pg_dump writes it, and Sent for a run of any other.
	Implied *Implied
	Sent    *Sent
	// Standalone marks a comment or a grant whose object has no entry to go by.
	Standalone bool
	// Table is the entry that began a table's INSERT statements, from there up to pg_dump's
	// next header. Only that shows them whole, since edits may stand among them.
	Table *Entry

	// Start and End are the extent of the entry's data. End holds once the data has been read.
	Start, End int64
	// Within sums up data that consists of statements, once it has been read: those that
	// may define something, and the table and columns of each kind of INSERT.
	Within []psql.Statement

	drops bool
}

// HasData reports whether data follows the entry.
func (e *Entry) HasData() bool { return e.TOC != nil && e.TOC.HadDumper }

// digest leaves out the data, which a pipe has yet to bring. The lines of later
// entries show its length. Its form is part of the ledger's format.
func (e *Entry) digest(dumpKey string) int64 {
	sum := fnv.New64a()
	fmt.Fprintf(sum, "%s %d %s %q %q %q\n", dumpKey, e.Text.Line, e.TOC.Desc, e.TOC.Namespace.String, e.TOC.Tag, e.TOC.CopyStmt)
	if e.Origin != Global { // a role's may hold its password
		for _, s := range e.Text.Statements {
			fmt.Fprintln(sum, s.SQL)
		}
	}
	return int64(sum.Sum64() >> 1)
}

// Info is what a script says of itself, as far as it has been read.
type Info struct {
	Dumped                     bool // it has pg_dump's comments
	Cluster                    bool // pg_dumpall wrote it
	ServerVersion, DumpVersion string
}
