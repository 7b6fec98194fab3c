package recovery

import (
	"context"
	"io"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// exposure finds the entries whose result a ledger could change: a script's own
// statements, and materialized views, if they list tables or act on all of them.
type exposure struct {
	// unread holds views and functions. Most dumps run none of them, so they are read only when one might.
	unread []*selection.Item
	// reaching names those that were read and reach a ledger.
	reaching map[string]bool
	// inLatest is what add returned last.
	inLatest bool
	// published says that a ledger must be unlogged from its start. To make it so later takes a commit, which --transaction-size rules out.
	published bool
}

// add takes the entries of the next part, and reports whether any is exposed.
func (x *exposure) add(ctx context.Context, cfg *Config, items []*selection.Item) bool {
	d := cfg.Generator.Dialect()
	x.inLatest = false
	for _, it := range items {
		switch {
		case it.Kind == kind.View, it.Kind == kind.MaterializedView, it.Kind == kind.Function, it.Kind == kind.Rule:
			x.unread = append(x.unread, it)
		case it.Kind == kind.Publication && cfg.Generator.Options().TransactionSize > 0 && ledger.Reaches(d, it.Defn, nil):
			x.published = true
			x.inLatest = x.inLatest || cfg.Journal.State().HasLedger()
		case it.Kind == kind.MaterializedViewData, isScriptsOwn(it):
			x.read(d)
			x.inLatest = x.inLatest || ledger.Reaches(d, it.Defn+shortInserts(ctx, cfg.Archive, it), x.reaching)
		}
	}
	return x.inLatest
}

// maxQueries is the length beyond which a run of INSERTs is taken for rows, and not for queries.
const maxQueries = 256 << 10

// shortInserts returns the statements that an entry holds as its data, if they can be read twice.
func shortInserts(ctx context.Context, a *input.Archive, it *selection.Item) string {
	if !it.HasStream() || it.CopyStmt != "" {
		return ""
	}
	if size, known := a.Size(it.Entry); !known || size > maxQueries {
		return ""
	}
	data, err := a.Open(ctx, it.Entry)
	if err != nil {
		return ""
	}
	defer func() { _ = data.Close() }()
	text, _ := io.ReadAll(data) // the load reports any fault
	return string(text)
}

// read goes in the dump's order, in which a view follows what it uses.
func (x *exposure) read(d sqltext.Dialect) {
	if x.reaching == nil {
		x.reaching = map[string]bool{}
	}
	for _, it := range x.unread {
		if name := stmt.DefinedName(d, it.Defn); name != "" && ledger.Reaches(d, it.Defn, x.reaching) {
			x.reaching[name] = true
		}
	}
	x.unread = nil
}
