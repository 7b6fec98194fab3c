package ledger

import "strings"

// Kind is what was done with an entry.
type Kind string

// The kinds of step.
const (
	Dropped Kind = "drop"
	Defined Kind = "define"
	Loaded  Kind = "load"
	Built   Kind = "build"  // a key's index exists, perhaps without its constraint
	Split   Kind = "split"  // without Loaded, the table may hold some of its rows; Rows is its transaction, or 0
	Digest  Kind = "digest" // of an entry of plain SQL, in place of a number of rows

	// Without Loaded, these say how far an entry's INSERT statements have come.
	// Rows counts the statements in the first, and the rows in the second.
	InsertsRun    Kind = "inserts run"
	InsertsStored Kind = "inserts stored"
	InsertsDigest Kind = "inserts digest" // of those statements

	// StatementsRun, without Defined, counts the statements of an entry that are committed. Settings do not count.
	StatementsRun Kind = "statements run"

	// These say what data an entry was loaded from.
	Bytes     Kind = "bytes"     // Rows is its digest
	Version   Kind = "version"   // Rows stands for the remote file that held it
	Unchecked Kind = "unchecked" // its stream's checksum was yet to come
	Damaged   Kind = "damaged"   // and then failed, or a sound copy differed
)

// Key names one step.
type Key struct {
	Kind   Kind
	DumpID int
}

const splitTransaction = "split by "

// SplitTransaction names a transaction that has committed rows of a split table.
func SplitTransaction(dumpID int, id string) Key { return Key{Kind(splitTransaction + id), dumpID} }

// Transaction returns the id in a key that SplitTransaction made.
func (k Key) Transaction() (id string, ok bool) {
	id, ok = strings.CutPrefix(string(k.Kind), splitTransaction)
	return id, ok && id != "" && strings.Trim(id, "0123456789") == ""
}

// IsPartial reports whether the key stands for some of an entry's rows.
func (k Key) IsPartial() bool {
	_, isTransaction := k.Transaction()
	return isTransaction || k.Kind == Split || k.Kind == InsertsRun || k.Kind == InsertsStored || k.Kind == InsertsDigest
}
