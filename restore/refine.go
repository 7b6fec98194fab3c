package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/run/sieve"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// Rename gives roles and tables other names than the archive has. Names are in UTF-8, without quotes.
type Rename struct {
	// Roles maps the archive's roles to the target's.
	Roles map[string]string
	// IntoSchema makes a copy of the selected tables and their dependents in
	// this schema, which is created if need be.
	IntoSchema string
}

// maxNameBytes is the longest name that a server keeps whole.
const maxNameBytes = 63

// refinement sums up the options that package refine applies, or is empty
// without them. Its form is part of the ledger's format.
func (o *Options) refinement() string {
	s, l, r := &o.Select, &o.Load, &o.Rename
	patterns := [][]string{s.ExcludeTables, s.ExcludeTableData, s.ExcludeExtensions}
	if len(slices.Concat(patterns...))+len(r.Roles) == 0 && r.IntoSchema+l.Where == "" && !s.WithDependents && !l.OnConflictDoNothing {
		return ""
	}
	return fmt.Sprintf("%q %q %q %q %t %t\n", patterns, r.Roles, r.IntoSchema, l.Where, s.WithDependents, l.OnConflictDoNothing)
}

func (o *Options) validateRefinement() error {
	s, schema := &o.Select, o.Rename.IntoSchema
	for old, role := range o.Rename.Roles {
		if old == "" || !isName(role) || old == "public" || role == "public" || role == "none" {
			return fmt.Errorf("option --map-role cannot map %q to %q: both must be names that a role can have", old, role)
		}
	}
	switch {
	case s.WithDependents && len(s.Tables) == 0 && schema == "":
		return errors.New("option --with-dependents requires option -t/--table")
	case schema == "":
	case !isName(schema) || strings.HasPrefix(schema, "pg_") || schema == selection.LedgerSchema:
		return fmt.Errorf("option --into-schema cannot use the name %q: it is reserved, or longer than %d bytes", schema, maxNameBytes)
	case o.Statements.Create:
		return errors.New("options --into-schema and -C/--create cannot be used together")
	case o.Load.Swap:
		return errors.New("options --into-schema and --swap cannot be used together")
	case len(s.Indexes)+len(s.Functions)+len(s.Triggers) > 0:
		return errors.New("option --into-schema moves whole tables, and cannot be used with -I, -P or -T")
	}
	_, err := s.patterns()
	return cmp.Or(err, sieve.CheckCondition(o.Load.Where))
}

func isName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && !strings.Contains(name, "\x00")
}

func (s *Selection) patterns() (patterns subset.Patterns, err error) {
	parse := func(texts []string, inSchema bool) (parsed []*subset.Pattern) {
		for _, text := range texts {
			pattern, invalid := subset.ParsePattern(text, inSchema)
			parsed, err = append(parsed, pattern), cmp.Or(err, invalid)
		}
		return parsed
	}
	patterns = subset.Patterns{Tables: parse(s.ExcludeTables, true), Data: parse(s.ExcludeTableData, true), Extensions: parse(s.ExcludeExtensions, false)}
	return patterns, err
}

// refuseRowFilter is for the work that has no server.
func (o *Options) refuseRowFilter() error {
	if o.Load.Where == "" && !o.Load.OnConflictDoNothing {
		return nil
	}
	return diag.Refusef("--where and --on-conflict-do-nothing need a server, which picks the rows and counts them; restore with -d, or leave them out")
}

// newRefiner returns nil if no option needs one.
func (o *Options) newRefiner(selectOptions selection.Options) *rewrite.Refiner {
	s := &o.Select
	note := s.WarnOfDependents && len(s.Tables) > 0 && !s.WithDependents && o.Rename.IntoSchema == ""
	// -N needs one for the statistics in other schemas that quote its rows.
	if o.refinement() == "" && !note && len(s.ExcludeSchemas) == 0 {
		return nil
	}
	patterns, _ := s.patterns() // Validate has read them
	return &rewrite.Refiner{Options: rewrite.Options{
		Select: selectOptions, Roles: o.Rename.Roles, Exclude: patterns, WithDependents: s.WithDependents, IntoSchema: o.Rename.IntoSchema,
		Rows:        selection.RowFilter{Where: o.Load.Where, OnlyMissing: o.Load.Where != "" || o.Load.OnConflictDoNothing},
		NoteLeftOut: note, AskTarget: o.askTarget, OnlyReads: o.askTarget == nil && !o.decodeBound, Scripts: o.decodeBound, Warn: o.warn,
	}}
}

// refineArchive changes the selection, and the archive's entries with it.
func (o *Options) refineArchive(toc *archive.TOC, sel *selection.Selection, gen *sqlgen.Generator, selectOptions selection.Options) error {
	refiner := o.newRefiner(selectOptions)
	if refiner == nil {
		return nil
	}
	if options := o.refinement(); options != "" {
		sel.Refinement = &selection.Refinement{Options: options, Dumped: copyOf(toc)}
	}
	database, err := refiner.Database("", gen)
	if err != nil {
		return err
	}
	if err := database.Refine(sel.Items); err != nil {
		return err
	}
	sel.Recount()
	sel.Unmatched = refiner.WithoutParents(sel.Unmatched)
	return refiner.Finish()
}

func copyOf(toc *archive.TOC) *archive.TOC {
	copied := &archive.TOC{Header: toc.Header, Size: toc.Size}
	for _, e := range toc.Entries {
		entry := *e
		copied.Entries = append(copied.Entries, &entry)
	}
	return copied
}

// refinePlain sets up the refining of plain SQL. Where that needs to know what
// comes later, or an edit may be refused, it first reads through a script that has not been swept.
func (o *Options) refinePlain(ctx context.Context, a *input.Archive, opts *plainselect.Options) (err error) {
	opts.Refiner = o.newRefiner(opts.Select)
	refiner := opts.Refiner
	needsWhole := refiner != nil && (refiner.PicksDependents() || len(refiner.Exclude.Tables) > 0)
	checksEdits := opts.Purpose == plainselect.Restoring && !o.Load.NoPrecheck
	switch {
	case o.listOnly || a.Script().Swept():
	case !a.Rereadable():
		// What belongs to a table is known only at the end of the script, and so is an edit that must be refused.
		opts.Spool = refiner != nil && refiner.PicksDependents() || checksEdits && opts.PicksPart()
		if opts.Spool {
			err = o.beforeSpooling(ctx)
		}
	case needsWhole:
		o.info("reading the script through, to learn what belongs to each table")
		opts.Refined, err = readThrough(ctx, a, *opts)
	case checksEdits && opts.MayRefuseEdits() && !o.editsChecked:
		o.info("reading the script through, to check that the options hold for all of it")
		trial := *opts
		trial.Refiner, o.editsChecked = o.quiet().newRefiner(opts.Select), true
		if _, err = readThrough(ctx, a, trial); errors.Is(err, diag.ErrDamaged) {
			return nil // it is met in its turn
		}
	}
	return err
}

// beforeSpooling connects, since a wrong address must not use up a pipe. The database of a swap need not exist.
func (o *Options) beforeSpooling(ctx context.Context) error {
	if o.askTarget != nil && !o.Load.Swap {
		if _, err := o.Target.query(ctx, "", "SELECT"); err != nil {
			return err
		}
	}
	o.info("copying the selected data to a temporary file, to check that the options hold for all of the script")
	return nil
}

// explainSpoolForEdits names the way round a temporary file that only the check of the options needs.
func explainSpoolForEdits(opts *plainselect.Options, err error) error {
	if !errors.Is(err, input.ErrNoRoom) || !opts.Spool || opts.Refiner != nil && opts.Refiner.PicksDependents() {
		return err
	}
	return diag.Refusef("the options must be checked against all of the script before it runs, so nothing was changed: %w, or pass --no-precheck", err)
}

func (o *Options) quiet() *Options {
	quiet := *o
	quiet.OnEvent = nil
	return &quiet
}

func readThrough(ctx context.Context, a *input.Archive, opts plainselect.Options) (*selection.Selection, error) {
	again, err := a.Reopen(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = again.Close() }()
	return plainselect.ReadThrough(ctx, again.Script(), opts)
}
