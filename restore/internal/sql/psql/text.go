package psql

import (
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Session is what a script sets up on one of psql's connections.
type Session struct {
	// Dialect is the one in force at the first entry.
	Dialect sqltext.Dialect
	// Preamble holds those of pg_dump's usual settings that precede the first
	// entry. Every connection starts with them.
	Preamble *Settings
	// Varying names all other settings that have been read so far.
	Varying []string
}

// Purpose tells apart the statements that options can leave out.
type Purpose uint8

// The purposes.
const (
	Defines Purpose = iota
	SetsOwner
	SetsAccessMethod
	SwitchesTriggers
)

// Statement is a statement as the script has it.
type Statement struct {
	SQL      string
	Line     int64
	Purpose  Purpose
	Settings *Settings
}

// DataKind is what an entry's data consists of.
type DataKind uint8

// The kinds of data.
const (
	NoData DataKind = iota
	// CopyRows follow the entry's COPY statement, up to and including the end marker.
	CopyRows
	// Statements are INSERTs or writes to large objects, with one semicolon each.
	Statements
	// AnySQL is any SQL, COPY and its rows included, to be read by a Reader.
	AnySQL
)

// Data describes the part of an entry that is too long to keep in memory.
type Data struct {
	Kind     DataKind
	Line     int64 // where it starts
	Settings *Settings
	Dialect  sqltext.Dialect
	// Values is what stmt.GivenValues says of the first of a table's INSERTs.
	Values int
}

// Text is an entry of a plain dump, as it is written there. An entry of an
// archive has none, and its statements are generated.
type Text struct {
	Line int64
	// Digest stands for the entry's text and place, and for its dump.
	Digest int64
	// Class is the highest of its statements'. Once a Stateful entry is selected,
	// all that follow on its connection become Stateful too.
	Class      stmt.Class
	Effects    stmt.Effects
	Statements []Statement
	Data       Data
	After      []Statement // what follows the data
	// SessionCall is the first INSERT of the data that calls a SessionFunction, once the data has been read.
	SessionCall *Statement
}

// Verbatim reports whether the entry must be sent just as psql sends it, with no transaction around it.
func (t *Text) Verbatim() bool { return t != nil && t.Class == stmt.Stateful }
