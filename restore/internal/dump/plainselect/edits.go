package plainselect

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// An option that leaves something out holds for an edited script too. SQL without a header is judged
// as if it had one, where it is as pg_dump writes it. Any other is refused if it may break the promise.

// promises returns the check of what the options leave out, but for exclusions and masks, which belong to a database.
func (o *Options) promises() *subset.Promises {
	return &subset.Promises{Select: o.Select, NoOwner: o.Statements.NoOwner, Where: o.Refiner != nil && o.Refiner.Rows.Where != ""}
}

// MayRefuseEdits reports whether SQL that pg_dump did not write can be a cause for refusal.
func (o *Options) MayRefuseEdits() bool {
	return o.PicksSome() || !o.Purpose.IsHarmless() && (o.promises().Any() || o.Refiner != nil && len(o.Refiner.Roles) > 0)
}

// PicksSome reports whether the options leave out some objects or rows, and not just a sort of statement such as grants.
func (o *Options) PicksSome() bool {
	r := o.Refiner
	return o.omitsEdits() || !o.Purpose.IsHarmless() && (len(o.Select.ExcludeSchemas) > 0 || r != nil && (r.Excludes() || r.AddsToTarget()))
}

// awaitsWhole reports whether a script that is spooled must be read whole before it is refined. It then spools unwanted data too.
func (o *Options) awaitsWhole() bool {
	return o.Spool && o.Refiner != nil && o.Refiner.PicksDependents()
}

// chooseImplied judges an entry by the header that it lacks. It reports whether that has settled the matter.
func (j *judge) chooseImplied(e *plain.Entry, it *selection.Item) bool {
	it.Implied = &selection.Item{Entry: e.Implied.TOC, Kind: e.Implied.Subject, Text: e.Text, Amends: e.Implied.Amends, Standalone: e.Standalone}
	j.selector.Judge(it.Implied)
	followImplied(it)
	return it.Wanted() || !j.opts.Narrows || j.opts.Select.UseList || j.opts.Refiner != nil && j.opts.Refiner.PicksDependents() && !e.Standalone
}

func followImplied(it *selection.Item) {
	wanted := it.Implied.Wanted()
	it.Schema, it.Data = wanted && !it.HadDumper, wanted && it.HadDumper
}

// standIn returns the item that package rewrite is to see.
func standIn(it *selection.Item) *selection.Item {
	if it.Implied != nil && !it.Implied.Standalone {
		return it.Implied
	}
	return it
}

// followStandIn gives an item what package rewrite has made of its standIn.
func followStandIn(it *selection.Item, purpose dump.Purpose) error {
	refined := standIn(it)
	if refined == it {
		return nil
	}
	followImplied(it)
	it.Conditional, it.CreatesSchema, it.Mask = refined.Conditional, refined.CreatesSchema, refined.Mask
	if it.Defn != refined.Defn || it.CopyStmt != refined.CopyStmt { // an entry with data may be shared with its reader
		it.Defn, it.CopyStmt = refined.Defn, refined.CopyStmt
	}
	if it.HasStream() && refined.Rows != (selection.RowFilter{}) && !purpose.IsHarmless() {
		return psql.Refusef(it.Text.Line, "these rows are under none of pg_dump's headers, so they cannot be picked from or moved; "+
			`put "-- Data for Name: TABLE; Type: TABLE DATA; Schema: SCHEMA; Owner: -" above them, or leave them out with -L`)
	}
	return nil
}

// checkSiftable refuses to pick from rows that would be sent as they are written.
func checkSiftable(it *selection.Item, purpose dump.Purpose) error {
	if purpose != dump.Restoring || !it.HasStream() || it.Rows == (selection.RowFilter{}) || !it.Text.Verbatim() {
		return nil
	}
	return psql.Refusef(it.Text.Line, "these rows follow SQL that may rely on its session, so they cannot be picked from or moved; "+
		"move that SQL to a file for --sql-before, or leave it out with -L")
}

// precedesTies reports whether an entry's data may be for a table whose parent the script has yet to name.
func (r *refining) precedesTies(e *plain.Entry) bool {
	return e.Origin == plain.Unheaded && e.HasData() && r.judge.opts.Refiner.FollowsFamilies() &&
		slices.ContainsFunc(r.waiting, func(st step) bool { return st.item != nil && standIn(st.item).Kind == kind.Table })
}

// edits checks the wanted SQL that options could not judge.
type edits struct {
	connection *plain.Connection
	promises   *subset.Promises
	// unread holds the runs of statements that the reader has yet to come through.
	unread []run
}

type run struct {
	entry    *plain.Entry
	promises *subset.Promises
}

// check takes steps that are decided, and their database if package rewrite has seen them.
func (x *edits) check(opts *Options, steps []step, db *rewrite.Database) error {
	if opts.Purpose.IsHarmless() {
		return nil
	}
	for _, st := range steps {
		if st.entry.Connection != x.connection {
			x.connection, x.promises = st.entry.Connection, opts.promises()
		}
		if st.item == nil || !st.item.Wanted() {
			continue
		}
		if x.promises.Dialect = x.connection.Session.Dialect; db != nil {
			db.AddPromises(x.promises)
		}
		if !x.promises.Any() {
			return nil
		}
		if err := x.checkEntry(st.entry, st.item); err != nil {
			return err
		}
	}
	return nil
}

func (x *edits) checkEntry(e *plain.Entry, it *selection.Item) error {
	p, judged := x.promises, standIn(it)
	check, name := p.Check, sqltext.Name{Schema: judged.Namespace.String, Name: judged.Tag}
	switch k := judged.Kind; {
	case e.Origin != plain.Headed && e.Origin != plain.Unheaded, e.Subject == kind.Database, e.Subject == kind.DatabaseProperties:
		return nil
	case e.Sent != nil:
		x.unread = append(x.unread, run{e, p})
		return nil
	case k == kind.TableData:
		return p.CheckView(e.Text.Line, name)
	case e.HasData() && k == kind.Unknown:
		return p.Check(psql.Statement{SQL: it.CopyStmt, Line: e.Text.Line, Settings: e.Text.Data.Settings})
	case k == kind.Schema, judged.Amends:
		check = p.CheckClasses
	case k == kind.Function, k == kind.Procedure:
		p.Define(plain.RoutineName(judged.Tag), judged.Defn)
		return nil
	case k == kind.View:
		p.DefineView(name, judged.Defn)
		return nil
	case k != kind.Unknown:
		return nil
	}
	for _, statement := range e.Text.Statements {
		if statement.Purpose == psql.SetsOwner && p.NoOwner {
			continue
		}
		if err := check(statement); err != nil {
			return err
		}
	}
	return nil
}

// checkRuns follows the reading of the latest entry's data. whole says that none of it is left.
func (x *edits) checkRuns(whole bool) error {
	runs := x.unread
	x.unread = nil
	for _, r := range runs {
		if !whole || r.entry.Sent.Overflowed {
			return r.promises.RefuseUnseen(r.entry.Text.Line)
		}
		for _, statement := range r.entry.Sent.Statements {
			statement.Settings = r.entry.Text.Data.Settings
			if err := r.promises.Check(statement); err != nil {
				return err
			}
		}
	}
	return nil
}
