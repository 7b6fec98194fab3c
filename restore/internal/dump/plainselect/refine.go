package plainselect

import (
	"cmp"
	"context"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
)

// refining holds judged steps back until package rewrite can decide on them.
// That takes a whole connection where it can be had. Otherwise it takes all of
// pre-data, which says what a table's partitions are, and then each entry as it comes.
type refining struct {
	judge *judge
	whole bool

	waiting    []step
	connection *plain.Connection
	database   *rewrite.Database
	edits      edits
}

// ReadThrough refines all of a script that could not be swept. Its result is Options.Refined for a second reading.
func ReadThrough(ctx context.Context, source Source, opts Options) (*selection.Selection, error) {
	opts.ReadsThrough, opts.Notify = true, diag.Quiet
	s, err := New(ctx, source, opts)
	if err != nil {
		return nil, err
	}
	return s.Selection(), s.Skip(ctx)
}

// add takes one more step, and returns those that are decided.
func (r *refining) add(st step) (decided []step, err error) {
	opts := &r.judge.opts
	if err := r.edits.checkRuns(true); err != nil {
		return nil, err
	}
	switch {
	case opts.Refiner == nil:
		if err := r.edits.check(opts, []step{st}, nil); err != nil {
			return nil, err
		}
		return []step{st}, nil
	case opts.Refined != nil:
		r.adopt(st.item)
		return []step{st}, nil
	}
	if st.entry.Connection != r.connection {
		decided, err = r.flush()
		r.connection, r.database = st.entry.Connection, nil
	}
	r.waiting = append(r.waiting, st)
	if err != nil || r.whole || st.item == nil || st.item.Section <= archive.PreData && !st.item.HadDumper || st.entry.Origin == plain.Drop {
		return decided, err
	}
	more, err := r.flush()
	return append(decided, more...), err
}

// flush decides on all steps that wait.
func (r *refining) flush() ([]step, error) {
	steps, opts, sel := r.waiting, &r.judge.opts, r.judge.selector.Selection
	r.waiting = nil
	var items []*selection.Item
	for _, st := range steps {
		if st.item != nil && r.judge.inScope(st.entry) {
			items = append(items, standIn(st.item))
		}
	}
	if len(items) == 0 {
		return steps, nil
	}
	if r.database == nil {
		var name string
		if opts.FollowsScript() {
			name = r.connection.Database
		}
		var err error
		if r.database, err = opts.Refiner.Database(name, sqlgen.ForScript(&r.connection.Session, sel, opts.Statements)); err != nil {
			return nil, err
		}
	}
	if err := r.database.Refine(items); err != nil {
		return nil, err
	}
	for _, st := range steps {
		if st.item == nil {
			continue
		}
		if err := cmp.Or(followStandIn(st.item, opts.Purpose), checkSiftable(st.item, opts.Purpose)); err != nil {
			return nil, err
		}
	}
	if opts.Refiner.AddsToTarget() && !opts.Statements.Clean {
		leaveOutDrops(steps)
	}
	if err := r.edits.check(opts, steps, r.database); err != nil {
		return nil, err
	}
	if r.whole {
		sel.Recount()
	}
	return steps, nil
}

// leaveOutDrops makes a dump that was made with --clean act as an archive does without it.
func leaveOutDrops(steps []step) {
	for _, st := range steps {
		if st.entry.Origin == plain.Drop {
			st.item.LeaveOut()
		}
	}
}

// adopt makes an item what an earlier reading of the script made of it.
func (r *refining) adopt(it *selection.Item) {
	if it == nil {
		return
	}
	refined := r.judge.opts.Refined
	known := refined.ByID(it.DumpID)
	if known == nil {
		it.LeaveOut() // the script has grown since
		return
	}
	// The reader finds an entry's data by its address.
	entry := it.Entry
	*entry, *it = *known.Entry, *known
	it.Entry = entry
	r.judge.selector.Selection.Schemaless = refined.Schemaless
}

// finish follows the last entry, or the error that ended the script. It returns what ends it now.
func (r *refining) finish(ending error) (decided []step, err error) {
	opts, sel := &r.judge.opts, r.judge.selector.Selection
	if opts.Refined != nil {
		sel.Unmatched = opts.Refined.Unmatched
		return nil, ending
	}
	if decided, err = r.flush(); err != nil {
		return nil, err
	}
	if err := r.edits.checkRuns(true); err != nil {
		return nil, err
	}
	if ending != nil {
		return decided, ending
	}
	if err := r.judge.checkOmissions(); err != nil || opts.Refiner == nil {
		return decided, err
	}
	sel.Unmatched = opts.Refiner.WithoutParents(sel.Unmatched)
	return decided, opts.Refiner.Finish()
}
