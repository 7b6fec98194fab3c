// Package source turns bytes into a Dump. Its packages find, fetch and unpack the bytes;
// package input puts those together, and its comment maps them.
//
// Above this package, an archive, plain SQL and pg_dumpall's output are read in the same way.
package source

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Dump is an input with the options applied. One goroutine uses it.
type Dump interface {
	// Input serves the data of the entries.
	Input() *input.Archive
	About() About
	// Selection is the verdict on all entries that have been read.
	Selection() *selection.Selection
	// ToUTF8 converts a name by the encoding of the database that has been reached. Any goroutine may call it.
	ToUTF8(string) string
	// Identity returns what a ledger knows the dump by, and what has been picked from it.
	// picking sums up the options that pick entries.
	Identity(picking string) (name, picked string)

	// NextDatabase passes over what is left of the current one. After the last it returns io.EOF.
	NextDatabase(context.Context) (*dump.Database, error)
	// NextPart returns io.EOF after the current database's last. The previous part's data can then be read no longer.
	NextPart(context.Context) (*dump.Part, error)
	// Finish follows the last part, or the error that ended the work. It returns that error, explained.
	Finish(error) error

	// Look judges entries ahead of their turn, and uses up no data. Damage is in the Outlook, and is no error.
	Look(context.Context, Distance) (plainselect.Outlook, error)
	// ReadAhead lends the data of some items, or of all that are still to come if there are none, and
	// leaves it to be read again in its turn. For that it opens a file a second time, or spools a pipe.
	ReadAhead(ctx context.Context, only []*selection.Item, use Borrower) (plainselect.Outlook, error)
	// Spool copies the rest of a pipe to a temporary file.
	Spool(context.Context) error
}

// LargeDump is the stored size from which a server's free space is checked.
const LargeDump = 256 << 20

// Borrower reads the data of some items from an input, before it returns.
type Borrower func(*input.Archive, []*selection.Item) error

// Distance is how far Look goes.
type Distance uint8

// The distances.
const (
	SoFar  Distance = iota // reads nothing
	ToData                 // up to the first wanted data, which takes no room
	ToEnd                  // may open a file a second time, or spool a pipe
)

// About is what a dump says of itself. A script's is known once its first entry has been read.
type About struct {
	ServerVersion, DumpVersion string
	// Dialect is that of the database that has been reached, or of the first.
	Dialect sqltext.Dialect
	// DatabaseEntries are those that Options.NewCluster sets aside: the database, its settings, comments and privileges.
	DatabaseEntries []*selection.Item
	// Plain says that it is a script. Cluster says that pg_dumpall wrote it.
	Plain, Cluster bool
	// OwnDatabases says that entries go to the databases that the dump connects to.
	OwnDatabases bool
	// Foreseen is the number of wanted entries of a script that was judged whole from the start, or else 0.
	Foreseen int
	// OnePart says that all data is known to be in one part.
	OnePart bool
}

// Noun is what messages call the dump.
func (a About) Noun() string {
	if a.Plain {
		return "script"
	}
	return "archive"
}

// Open applies the options to an input, which stays the caller's to close.
// A listing is worth writing even if a name matched nothing, so that Dump may come with an error.
func Open(ctx context.Context, a *input.Archive, opts dump.Options) (Dump, error) {
	open := openArchive
	if a.Format == archive.Plain {
		open = openScript
	}
	d, err := open(ctx, a, opts)
	if err == nil && opts.Masks() != nil {
		err = checkMasks(ctx, d, &opts)
	}
	return d, err
}

// EachPart hands out the rest of a dump.
func EachPart(ctx context.Context, d Dump, use func(*dump.Part) error) error {
	for {
		part, err := d.NextPart(ctx)
		switch {
		case errors.Is(err, io.EOF):
			if _, err = d.NextDatabase(ctx); errors.Is(err, io.EOF) {
				return nil
			}
		case err == nil:
			err = use(part)
		}
		if err != nil {
			return err
		}
	}
}

// EachStream has the data of some items read in the order in which it is stored, several at once where the input allows. It stops at the first error.
func EachStream(ctx context.Context, a *input.Archive, items []*selection.Item, jobs int, read func(context.Context, *selection.Item) error) error {
	entries, byID := a.InStoredOrder(selection.Streams(items)), selection.Of(items)
	if len(entries) == 0 {
		return nil
	}
	if err := a.Expect(ctx, entries); err != nil {
		return err
	}
	readers, ctx := errgroup.WithContext(ctx)
	if readers.SetLimit(jobs); a.Sequential() {
		readers.SetLimit(1)
	}
	for _, e := range entries {
		readers.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return read(ctx, byID.ByID(e.DumpID))
		})
	}
	return readers.Wait()
}

// WithData lends the data of an item that holds one stream.
func WithData(ctx context.Context, a *input.Archive, it *selection.Item, read func(copytext.Source) error) error {
	data, err := a.Open(ctx, it.Entry)
	if err != nil {
		return err
	}
	defer func() { _ = data.Close() }() // whatever matters was reported by reading
	return read(data)
}
