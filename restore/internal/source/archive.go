package source

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// archiveDump is one database of one part, all of which its table of contents tells.
type archiveDump struct {
	input       *input.Archive
	selection   *selection.Selection
	generator   *sqlgen.Generator
	fingerprint string
	setAside    []*selection.Item
	// entered and handedOut say that NextDatabase and NextPart have had their turn.
	entered, handedOut bool
}

func openArchive(ctx context.Context, a *input.Archive, opts dump.Options) (_ Dump, err error) {
	if err := refuseScriptOptions(a, &opts); err != nil {
		return nil, err
	}
	if opts.Select.List, err = readList(&opts, highestID(a.TOC)); err != nil {
		return nil, err
	}
	setsAside := opts.NewCluster && !opts.Statements.Create
	opts.Select.Create = opts.Select.Create || setsAside
	sel, notFound := selection.Select(a.TOC, opts.Select)
	if sel == nil {
		return nil, notFound
	}
	d := &archiveDump{input: a, selection: sel}
	if d.generator, err = sqlgen.New(a.TOC, sel, opts.Statements); err != nil {
		return nil, err
	}
	if notFound != nil {
		return d, suggestName(d, notFound)
	}
	if opts.Purpose == dump.Restoring {
		d.fingerprint = fingerprint(a.TOC) // before any entry is rewritten
	}
	if err := d.rewrite(newRefiner(ctx, &opts)); err != nil {
		return nil, err
	}
	if setsAside {
		d.setDatabaseAside()
	}
	warnOfUnmatched(d, opts.Notify)
	if opts.Purpose == dump.Scripting && sel.Schemaless && !opts.Select.NoSchema {
		opts.Notify.Info("implied no-schema restore")
	}
	if !opts.Purpose.IsHarmless() {
		d.passOnWarnings(opts.Notify)
	}
	return d, nil
}

func refuseScriptOptions(a *input.Archive, opts *dump.Options) error {
	// An archive drops nothing without --clean. A compressed pipe may be checked all the same, and so may the free space.
	hasPrecheck := opts.Statements.Clean || !a.Rereadable() && a.ChecksLate() || opts.NewCluster || opts.Masks() != nil || a.StoredSize() >= LargeDump
	switch {
	case opts.Purpose == dump.Restoring && opts.Load.NoPrecheck && !hasPrecheck:
		return diag.Refusef("option --no-precheck requires option -c/--clean, unless the input is plain SQL")
	case opts.FromDatabase != "":
		return diag.Refusef("an archive holds one database, so --from-database applies only to plain SQL; leave it out")
	}
	return nil
}

func highestID(toc *archive.TOC) (id int) {
	for _, e := range toc.Entries {
		id = max(id, e.DumpID)
	}
	return id
}

func (d *archiveDump) rewrite(refiner *rewrite.Refiner) error {
	if refiner == nil {
		return nil
	}
	database, err := refiner.Database("", d.generator)
	if err != nil {
		return err
	}
	if err := database.Refine(d.selection.Items); err != nil {
		return err
	}
	d.selection.Recount()
	d.selection.Unmatched = refiner.WithoutParents(d.selection.Unmatched)
	return refiner.Finish()
}

func (d *archiveDump) setDatabaseAside() {
	for _, it := range d.selection.Ordered() {
		if it.IsAboutDatabase() {
			d.setAside = append(d.setAside, it.Clone())
			it.LeaveOut()
		}
	}
	d.selection.Recount()
}

// passOnWarnings shows those that old releases of pg_dump stored as entries.
func (d *archiveDump) passOnWarnings(notify diag.Sink) {
	for _, it := range d.selection.Items {
		text := it.Defn
		if text == "" || d.selection.Schemaless {
			text = it.CopyStmt
		}
		if it.Kind == kind.Warning && it.Wanted() && text != "" {
			notify.Warn("warning from original dump file: "+text, "")
		}
	}
}

// fingerprint leaves out offsets, so that the same dump matches from a file and from a pipe.
// Its form is part of the ledger's format.
func fingerprint(toc *archive.TOC) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %d\n", toc.Database, toc.Stamp)
	for _, e := range toc.Entries {
		fmt.Fprintf(sum, "%d %d %q %q %q %q %q %q\n", e.DumpID, e.OID, e.Desc, e.Namespace.String, e.Tag, e.Owner.String, e.Defn, e.CopyStmt)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Identity goes by the entries, so it makes no difference which options picked them.
func (d *archiveDump) Identity(string) (name, picked string) {
	var entries strings.Builder
	for _, it := range d.selection.Ordered() {
		fmt.Fprintln(&entries, it.DumpID, it.Schema, it.Data, it.Statistics)
	}
	return d.fingerprint, entries.String()
}

func (d *archiveDump) Input() *input.Archive           { return d.input }
func (d *archiveDump) Selection() *selection.Selection { return d.selection }
func (d *archiveDump) ToUTF8(s string) string          { return d.generator.Encoding().ToUTF8(s) }
func (d *archiveDump) Finish(err error) error          { return err }
func (d *archiveDump) Spool(ctx context.Context) error { return d.input.Spool(ctx) }

func (d *archiveDump) About() About {
	return About{
		ServerVersion: d.input.ServerVersion, DumpVersion: d.input.DumpVersion,
		Dialect: d.generator.Dialect(), DatabaseEntries: d.setAside, OnePart: true,
	}
}

func (d *archiveDump) NextDatabase(context.Context) (*dump.Database, error) {
	if d.entered {
		return nil, io.EOF
	}
	d.entered = true
	return &dump.Database{Generator: d.generator, Whole: true}, nil
}

func (d *archiveDump) NextPart(context.Context) (*dump.Part, error) {
	if !d.entered || d.handedOut {
		return nil, io.EOF
	}
	d.handedOut = true
	return &dump.Part{Items: d.selection.Ordered()}, nil
}

func (d *archiveDump) Look(context.Context, Distance) (plainselect.Outlook, error) {
	return plainselect.Outlook{Selection: d.selection, Complete: true}, nil
}

func (d *archiveDump) ReadAhead(ctx context.Context, items []*selection.Item, use Borrower) (plainselect.Outlook, error) {
	outlook, _ := d.Look(ctx, ToEnd)
	if items == nil {
		items = d.selection.Ordered()
	}
	switch {
	case !d.input.Sequential() || len(selection.Streams(items)) == 0:
	case d.input.Rereadable():
		return outlook, d.input.Reread(ctx, func(again *input.Archive) error { return use(again, withDataOf(again, items)) })
	default:
		if err := d.Spool(ctx); err != nil {
			return outlook, err
		}
	}
	return outlook, use(d.input, items)
}

// withDataOf returns copies of some items, whose data is found in a second reading of their archive.
func withDataOf(again *input.Archive, items []*selection.Item) []*selection.Item {
	byID := make(map[int]*archive.Entry, len(again.Entries))
	for _, e := range again.Entries {
		byID[e.DumpID] = e
	}
	copies := slices.Clone(items)
	for i, it := range items {
		if it.HasStream() {
			copied := *it
			copied.Entry, copies[i] = byID[it.DumpID], &copied
		}
	}
	return copies
}
