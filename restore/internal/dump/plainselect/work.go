package plainselect

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Source yields a script's entries. Package sqlscript says what its methods do.
type Source interface {
	Next(ctx context.Context) (*plain.Entry, error)
	Hold(ctx context.Context, e *plain.Entry) (whole bool, err error)
	Release()
	Spool(ctx context.Context) error
	Swept() bool
	Info() plain.Info
}

// step is a judged entry. A command has no item.
type step struct {
	entry *plain.Entry
	item  *selection.Item
}

// Work hands out the work of one script.
type Work struct {
	source   Source
	judge    *judge
	refining refining
	parting  parting

	heldAhead int64             // the last line whose data LookAhead has held
	spooling  bool              // the source holds data in a temporary file
	skipped   bool              // the entries were judged, and their data passed over
	latest    []*selection.Item // of the part that was handed out last
	queue     []step
	verbatim  []*plain.Entry // among all that were queued
	ending    error          // what follows the queue, once that is known
	current   *plain.Connection
	dialect   atomic.Pointer[sqltext.Dialect]

	// These are known only of a script that New has judged whole.
	foreseen int
	onePart  bool
}

// New returns the work in a source. If that has been swept, or must be spooled, New judges all of it.
func New(ctx context.Context, source Source, opts Options) (*Work, error) {
	if opts.Statements.UseSetSessionAuthorization {
		return nil, diag.Refusef("plain SQL sets owners in the way that it was dumped; leave out --use-set-session-authorization, or give it to pg_dump")
	}
	reorders := opts.Select.UseList && !slices.IsSorted(opts.Select.List)
	readsAll := source.Swept() || opts.Spool || reorders && !opts.ReadsThrough
	s := &Work{source: source, judge: newJudge(opts, source.Info)}
	s.Selection().MoreRows = opts.Select.WantsRows()
	s.refining = refining{judge: s.judge, whole: source.Swept() || reorders || opts.ReadsThrough || opts.awaitsWhole()}
	if !readsAll {
		return s, nil
	}
	if err := s.ReadRest(ctx); err != nil {
		return s, err
	}
	if err := s.reorder(); err != nil {
		return s, err
	}
	s.survey()
	return s, nil
}

// Selection returns the verdict on all entries that have been read.
func (s *Work) Selection() *selection.Selection { return s.judge.selector.Selection }

// Dialect returns that of the current connection, or of the first. Any goroutine may call it.
func (s *Work) Dialect() sqltext.Dialect {
	if dialect := s.dialect.Load(); dialect != nil {
		return *dialect
	}
	return psql.DefaultDialect()
}

// Foreseen returns the number of wanted entries, or 0 if that is not known ahead.
func (s *Work) Foreseen() int { return s.foreseen }

// IsOnePart reports whether all data is known to be in one part.
func (s *Work) IsOnePart() bool { return s.onePart }

func (s *Work) survey() {
	part, partsWithData := &dump.Part{}, 0
	for _, st := range s.queue {
		if !admits(part, st) {
			partsWithData += min(len(selection.Streams(part.Items)), 1)
			part = &dump.Part{}
		}
		add(part, st)
		if st.item != nil {
			s.foreseen++
		}
	}
	s.onePart = partsWithData+min(len(selection.Streams(part.Items)), 1) <= 1
}

// Skip judges the rest of the entries, and hands none out.
func (s *Work) Skip(ctx context.Context) error {
	for s.ending == nil {
		s.read(ctx)
	}
	s.queue, s.skipped = nil, true
	if errors.Is(s.ending, io.EOF) {
		return nil
	}
	return s.ending
}

// firstVerbatim returns the line of the first entry that needs its session to itself, from the current connection on, or 0.
func (s *Work) firstVerbatim() int64 {
	for ; len(s.verbatim) > 0; s.verbatim = s.verbatim[1:] {
		if e := s.verbatim[0]; e.Connection.Line >= s.current.Line {
			return e.Text.Line
		}
	}
	return 0
}

// read judges one more entry.
func (s *Work) read(ctx context.Context) {
	e, err := s.source.Next(ctx)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is damage, not the end
		s.end(s.judge.finish())
		return
	}
	var it *selection.Item
	if err == nil {
		it, err = s.judge.see(e)
	}
	if it != nil {
		s.dialect.CompareAndSwap(nil, &e.Connection.Session.Dialect)
	}
	if err != nil {
		s.end(err)
		return
	}
	if s.awaitWhole(ctx, e); s.ending != nil {
		return
	}
	var decided []step
	decided, s.ending = s.refining.add(step{e, it})
	s.enqueue(decided)
	s.spool(ctx, step{e, it})
}

// end follows the last entry, with nil, or else whatever went wrong.
func (s *Work) end(cause error) {
	s.Selection().MoreRows = false
	decided, err := s.refining.finish(cause)
	s.enqueue(decided)
	s.ending = cmp.Or(err, io.EOF)
}

func (s *Work) enqueue(steps []step) {
	opts := &s.judge.opts
	for _, st := range steps {
		switch {
		case st.item != nil && !st.item.Wanted():
		case st.item == nil && st.entry.Command.Action == psql.Connect && (opts.FromDatabase != "" || !opts.FollowsScript()):
			// Only the connections that have wanted entries matter.
		default:
			if s.queue = append(s.queue, st); st.item != nil && st.item.Text.Verbatim() {
				s.verbatim = append(s.verbatim, st.entry)
			}
		}
	}
}

// reorder puts each run of entries on one connection in the order of Select.List.
func (s *Work) reorder() error {
	list := s.judge.opts.Select.List
	places := make(map[int]int, len(list))
	for place, id := range list {
		places[id] = place + 1
	}
	for rest := s.queue; len(rest) > 0 && len(list) > 0; {
		end := slices.IndexFunc(rest, func(st step) bool { return st.item == nil || st.entry.Connection != rest[0].entry.Connection })
		if end < 0 {
			end = len(rest)
		}
		slices.SortStableFunc(rest[:end], func(a, b step) int { return cmp.Compare(places[a.item.DumpID], places[b.item.DumpID]) })
		if err := s.checkOrder(rest[:end]); err != nil {
			return err
		}
		rest = rest[max(end, 1):]
	}
	return nil
}

// checkOrder refuses an ordinary entry after one that keeps the session to itself until the connection ends.
func (s *Work) checkOrder(run []step) error {
	if s.judge.opts.Purpose != dump.Restoring {
		return nil
	}
	for i := 1; i < len(run); i++ {
		if before, after := run[i-1].item.Text, run[i].item.Text; before.Verbatim() && !after.Verbatim() {
			return psql.Refusef(before.Line, "from here on the script may rely on the state of its session, so the list cannot put line %d later; "+
				"keep the order of the listing, or write the entries to a file with -f and restore that", after.Line)
		}
	}
	return nil
}

// peek returns the step at an index of the queue, if the script has that many.
// It reads no further than the first entry, whose data may yet be held.
func (s *Work) peek(ctx context.Context, index int) (step, bool) {
	for len(s.queue) <= index && s.ending == nil {
		s.read(ctx)
	}
	if len(s.queue) <= index {
		return step{}, false
	}
	return s.queue[index], true
}

// NextDatabase passes over what is left of the current connection, and
// returns the next. After the last of a whole script it returns io.EOF.
func (s *Work) NextDatabase(ctx context.Context) (*dump.Database, error) {
	first, ok := s.peek(ctx, 0)
	for ok && first.entry.Connection == s.current {
		s.queue = s.queue[1:]
		first, ok = s.peek(ctx, 0)
	}
	if !ok {
		return nil, s.ending
	}
	s.current = first.entry.Connection
	c := &dump.Database{Line: s.current.Line, Interlude: s.current.Interlude}
	if s.judge.opts.FollowsScript() {
		c.Name = s.current.Database
	}
	for i := 1; ok && first.item == nil && first.entry.Connection == s.current; i++ {
		first, ok = s.peek(ctx, i)
	}
	if ok && first.entry.Connection == s.current {
		c.Generator = sqlgen.ForScript(&s.current.Session, s.Selection(), s.judge.opts.Statements)
		s.dialect.Store(&s.current.Session.Dialect)
		if isAboutDatabase(first.entry) {
			c.Subject = first.item.Tag
		}
	}
	c.FirstVerbatim = s.firstVerbatim()
	return c, nil
}

// NextPart returns the next part of the current connection, or io.EOF after its
// last. The previous part's data can then be read no longer.
func (s *Work) NextPart(ctx context.Context) (*dump.Part, error) {
	s.release()
	part := &dump.Part{}
	for open := false; !open; {
		next, ok := s.peek(ctx, 0)
		if !ok || next.entry.Connection != s.current || !admits(part, next) && !s.spares(part, next) {
			break
		}
		s.queue = s.queue[1:]
		if next.item != nil && next.item.HasStream() {
			whole, err := s.source.Hold(ctx, next.entry)
			if err = cmp.Or(err, s.refining.edits.checkRuns(whole)); err != nil {
				s.ending = err
				break
			}
			open = !whole
		}
		add(part, next)
	}
	s.latest = part.Items
	s.parting.count(part)
	switch {
	case len(part.Items)+len(part.Commands) > 0:
		return part, nil
	case len(s.queue) == 0:
		return nil, s.ending
	}
	return nil, io.EOF
}

// spares is only for a restore. A script is written part by part, each with or without headers.
func (s *Work) spares(part *dump.Part, next step) bool {
	return s.judge.opts.Purpose != dump.Scripting && s.parting.spares(part, next)
}

func admits(p *dump.Part, next step) bool {
	if len(p.Items) == 0 {
		return true
	}
	e := next.entry
	if e.Origin == plain.Unheaded && len(p.Items) >= maxUnheadedPart {
		return false
	}
	return next.item != nil && e.Dump == p.Dump && (e.Origin == plain.Headed) == p.Headed && e.Text.Verbatim() == p.Items[0].Text.Verbatim()
}

func add(p *dump.Part, next step) {
	e := next.entry
	switch {
	case next.item != nil:
		p.Items, p.Dump, p.Headed, p.Drops = append(p.Items, next.item), e.Dump, e.Origin == plain.Headed, p.Drops || e.Drops()
	case e.Command.Action != psql.Connect:
		p.Commands = append(p.Commands, e.Command)
	}
}
