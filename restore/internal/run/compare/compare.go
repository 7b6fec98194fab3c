// Package compare finds what differs between a dump and a live database.
//
// Most tables are equal, and most rows of the others. So each step hands the next only what is still in doubt.
//
//	outline  the dump's tables, beside the catalog: what one side lacks, and the units whose rows are compared
//	sums     both sides are read at once, and each row's digest is added to its unit and to one of that unit's buckets
//	suspects where sums differ, both sides are read again, and the rows of the buckets that differ go on a pile
//	cancel   the pile is sorted by digest, and rows that both sides have fall away
//	reread   the server reads the dump's rows that are left, since the same value has many spellings
//	match    a second pile is sorted by key, which tells changed rows from missing and added ones
//
// The buckets and the piles have a fixed size, and the piles spill to encrypted temporary files.
// Names and values are in the database's encoding, until they are reported.
package compare

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/server/snapshot"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Config is one comparison.
type Config struct {
	Dump    source.Dump
	Select  selection.Options
	Exclude subset.Patterns

	Connect snapshot.Connect
	Role    string
	Jobs    int
	// Memory is for the buckets and the piles.
	Memory int64

	// Differences may be nil. It gets a line of JSON for each row that differs.
	Differences io.Writer
	Notify      diag.Sink
}

type comparison struct {
	Config
	outline  *outline
	snapshot *snapshot.Snapshot
	catalog  snapshot.Catalog
	seeds    seeds

	units []*unit
	// pooled holds the live tables whose rows count as those of a parent.
	pooled map[*snapshot.Relation]bool
	// examined says that the options have left something to compare.
	examined bool

	mu     sync.Mutex
	result Result
}

// Run compares. A table that cannot be read is part of the Result, and no error.
func Run(ctx context.Context, cfg Config) (*Result, error) {
	// All of a pipe is read first, since a snapshot holds back the server's vacuum.
	known, err := cfg.Dump.Look(ctx, source.ToEnd)
	if err = cmp.Or(err, known.Damage); err == nil && !cfg.Dump.Input().Rereadable() {
		err = cfg.Dump.Spool(ctx)
	}
	if err != nil {
		return nil, err
	}
	items, dialect, err := itemsOfOneDatabase(known.Selection.Items, cfg.Dump.About())
	if err != nil {
		return nil, err
	}
	c := &comparison{Config: cfg, seeds: newSeeds(), pooled: map[*snapshot.Relation]bool{}}
	if c.snapshot, err = snapshot.Take(ctx, cfg.Connect, cfg.Role, cfg.Jobs, cfg.Notify); err != nil {
		return nil, err
	}
	defer c.snapshot.Close()
	if c.catalog, err = c.snapshot.Conns[0].Catalog(ctx); err != nil {
		return nil, fmt.Errorf("could not read the database's catalog: %w", err)
	}
	if c.readOutline(items, dialect); len(items) > 0 {
		c.result.Database = dialect.Encoding.ToUTF8(items[0].Database)
	}
	if o := c.outline; o.hasStrayParts && len(o.tables) == 0 {
		return nil, diag.Refusef("the dump has only what follows the data, such as indexes; compare one that has the tables too, with --section=post-data")
	}
	c.compareTables()
	c.noteUnmatched(known.Selection.Unmatched)
	for _, step := range []func(context.Context) error{c.compareSequences, c.addLargeObjects, c.compareRows} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if !c.examined && len(c.result.Objects) == 0 && len(c.outline.tables) > 0 {
		return nil, diag.Refusef("the options leave nothing that --compare looks at; select some tables")
	}
	return c.finish(), nil
}

// itemsOfOneDatabase returns those of the database that a script's wanted tables are in.
func itemsOfOneDatabase(all []*selection.Item, about source.About) (items []*selection.Item, _ sqltext.Dialect, err error) {
	dialect, databases := about.Dialect, map[string]bool{}
	for _, it := range all {
		if k := standIn(it).Kind; it.Wanted() && (k == kind.Table || k == kind.Sequence || it.HadDumper) {
			if databases[it.Database] = true; it.Text != nil && it.HadDumper {
				dialect = it.Text.Data.Dialect
			}
		}
	}
	if len(databases) > 1 {
		return nil, dialect, diag.Refusef("the script has tables in several databases; pass --from-database=NAME to compare one")
	}
	return slices.DeleteFunc(slices.Clone(all), func(it *selection.Item) bool {
		return !databases[it.Database] && (len(databases) > 0 || !it.Wanted() && it.Database != "")
	}), dialect, nil
}

// standIn returns the item that pg_dump's header would have made of some SQL, if it lacks one.
func standIn(it *selection.Item) *selection.Item { return cmp.Or(it.Implied, it) }

// converts reports whether the server would convert text from an encoding.
func (c *comparison) converts(from sqltext.Encoding) bool {
	var ascii sqltext.Encoding
	return !from.Is(c.snapshot.Encoding) && !from.Is(ascii) && !c.snapshot.Encoding.Is(ascii)
}

func (c *comparison) toUTF8(text string) string { return c.snapshot.Encoding.ToUTF8(text) }

// spell returns a name of the dump's in the database's encoding.
func (c *comparison) spell(name string) string {
	if from := c.outline.dialect.Encoding; c.converts(from) {
		if converted, ok := c.snapshot.Encoding.FromUTF8(from.ToUTF8(name)); ok {
			return converted
		}
	}
	return name
}

func (c *comparison) spellName(name sqltext.Name) sqltext.Name {
	return sqltext.Name{Schema: c.spell(name.Schema), Name: c.spell(name.Name)}
}
