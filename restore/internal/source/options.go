package source

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// What follows is the part of applying the options that is the same for every kind of dump.

// readList returns the dump ids that -L lists, if it was given.
func readList(opts *dump.Options, maxID int) ([]int, error) {
	path := opts.ListPath
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("could not open TOC file: %w", err)
	}
	defer func() { _ = f.Close() }()
	ids, err := selection.ReadList(f, maxID, func(line string) { opts.Notify.Warn(fmt.Sprintf("line ignored: %.200s", line), "") })
	if err != nil {
		return nil, fmt.Errorf(`could not read TOC file "%s": %w`, path, err)
	}
	if len(ids) == 0 {
		opts.Notify.Warn(`TOC file "`+path+`" lists no entry`, "make one with -l, and keep the lines that you want")
	}
	return ids, nil
}

// newRefiner returns nil if no option rewrites entries.
func newRefiner(ctx context.Context, opts *dump.Options) *rewrite.Refiner {
	if opts.Rewrite == nil {
		return nil
	}
	r := &rewrite.Refiner{Options: *opts.Rewrite}
	r.Select, r.Warn, r.Scripts = opts.Select, opts.Notify.Warn, opts.Purpose == dump.Scripting
	r.Compares = opts.Purpose == dump.Comparing
	r.OnlyReads = opts.Ask == nil && !r.Scripts || r.Compares
	if ask := opts.Ask; ask != nil {
		r.AskTarget = func(database string) (rewrite.Target, error) { return readTables(ctx, ask, database) }
		r.Ask = func(database, sql string) ([][]string, error) { return ask(ctx, database, sql) }
	}
	return r
}

// tablesSQL lists each table once for each of its parents, or once with none.
const tablesSQL = `SELECT n.nspname, c.relname, pn.nspname, p.relname, p.relkind = 'p'
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_inherits i ON i.inhrelid = c.oid
LEFT JOIN pg_catalog.pg_class p ON p.oid = i.inhparent LEFT JOIN pg_catalog.pg_namespace pn ON pn.oid = p.relnamespace
WHERE c.relkind IN ('r', 'p', 'f') ORDER BY c.oid, i.inhseqno`

// readTables learns the children of tables from the target, for a dump that does not name them.
func readTables(ctx context.Context, ask dump.Ask, database string) (tables rewrite.Target, err error) {
	rows, err := ask(ctx, database, tablesSQL)
	if err != nil {
		return tables, fmt.Errorf("could not ask the target which tables are partitions or inherit, which the dump does not say: %w", err)
	}
	for _, row := range rows {
		table := sqltext.Name{Schema: row[0], Name: row[1]}
		tables.Tables = append(tables.Tables, table)
		if row[3] != "" {
			tables.Ties = append(tables.Ties, stmt.Tie{Parent: sqltext.Name{Schema: row[2], Name: row[3]}, Child: table, Partition: row[4] == "t"})
		}
	}
	return tables, nil
}

// suggestName adds advice to the failure of --strict-names.
func suggestName(d Dump, err error) error {
	if notFound, ok := errors.AsType[*selection.NotFoundError](err); ok {
		return fmt.Errorf("%w; %s", err, d.Selection().Suggest(notFound.Name, d.ToUTF8))
	}
	return err
}

// maxNameWarnings bounds the names that get advice, each of which costs a pass over the archive.
const maxNameWarnings = 20

func warnOfUnmatched(d Dump, notify diag.Sink) {
	sel := d.Selection()
	for i, name := range sel.Unmatched {
		if i == maxNameWarnings {
			notify.Warn(fmt.Sprintf("%d more names match nothing", len(sel.Unmatched)-i), "")
			break
		}
		notify.Warn(fmt.Sprintf(`%s "%s" matches nothing`, name.Kind, name.Text), sel.Suggest(name, d.ToUTF8))
	}
}
