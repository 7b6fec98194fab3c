package restore

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/swap"
)

// swapping leads a run's connections to the new database of Load.Swap. That is
// made for the first of them, so a run that is refused before then leaves none.
type swapping struct {
	ctx     context.Context
	options *Options
	dryRun  bool

	// dump returns the entries that have been read. Where they matter, that is all by the first connection.
	dump func() swap.Dump

	start    sync.Once
	swap     *swap.Swap
	startErr error
	// continues says that a dry run has found a restore to resume in the new database.
	continues bool
}

// withSwap does a run's work, in a new database that then replaces the target if Load.Swap says so.
func (o *Options) withSwap(ctx context.Context, report *Report, work func() error) error {
	if !o.Load.Swap {
		return work()
	}
	s := &swapping{ctx: ctx, options: o}
	o.swapping = s
	defer s.close()
	err := work()
	switch {
	case s.swap != nil:
		return s.conclude(report, err)
	case err == nil:
		return errNothingToSwap
	}
	return err
}

var errNothingToSwap = diag.Refusef("nothing is selected, so --swap would replace the target with an empty database")

// rehearseSwap makes a dry run check what a swap needs. Its connections stay in the target, unless there is a ledger to read.
func (o *Options) rehearseSwap(ctx context.Context) (done func()) {
	if !o.Load.Swap {
		return func() {}
	}
	o.swapping = &swapping{ctx: ctx, options: o, dryRun: true}
	return o.swapping.close
}

// redirect returns how the engine connects.
func (o *Options) redirect(direct session.Dial) session.Dial {
	s := o.swapping
	if s == nil {
		return direct
	}
	return func(ctx context.Context, database string) (session.Conn, error) {
		s.start.Do(func() { s.swap, s.startErr = s.open(direct) })
		switch {
		case s.startErr != nil:
			return nil, s.startErr
		case s.dryRun && !s.continues:
			return direct(ctx, database)
		}
		return s.swap.Dial(ctx, database)
	}
}

func (s *swapping) open(dial session.Dial) (*swap.Swap, error) {
	o := s.options
	sw, err := swap.Open(s.ctx, swap.Config{
		Dial: dial, Role: o.Statements.Role, Resume: o.Load.Resume, DropPrevious: o.Load.DropPrevious,
		Request: o.swapRequest(), Notify: diag.Sink{Info: o.info, Warn: o.warn},
	})
	if err != nil {
		return nil, err
	}
	if err := s.prepare(sw); err != nil {
		sw.Close()
		return nil, err
	}
	return sw, nil
}

func (s *swapping) prepare(sw *swap.Swap) (err error) {
	if err := sw.CheckSelection(s.dump()); err != nil {
		return err
	}
	if !s.dryRun {
		return sw.Prepare(s.ctx)
	}
	if s.continues, err = sw.WouldContinue(s.ctx); err != nil {
		return err
	}
	return sw.NameWhatWouldStay(s.dump())
}

func (o *Options) swapRequest() swap.Request {
	request := swap.Request{Select: o.selectOptions(), Where: o.Load.Where, MakesTables: o.Hooks.Before != "" || o.Hooks.BeforeData != ""}
	request.Exclude, _ = o.Select.patterns() // Validate has read them
	return request
}

// learnArchive tells a swap, if there is one, what is selected.
func (s *swapping) learnArchive(sel *selection.Selection, toUTF8 func(string) string) {
	if s != nil {
		s.dump = func() swap.Dump { return swap.Dump{Items: sel.Items, ToUTF8: toUTF8} }
	}
}

// learnScript is learnArchive for plain SQL. It reads a stream ahead if a refusal may come of it.
func (s *swapping) learnScript(p *plainWork) error {
	if s == nil {
		return nil
	}
	s.dump = p.swapDump
	// A dry run reads all entries anyway before it connects.
	if request := s.options.swapRequest(); s.dryRun || !request.IsPartial() {
		return nil
	}
	whole, err := p.readWhole(s.ctx)
	if err != nil {
		return err
	}
	s.dump = whole.swapDump
	return whole.script.Damage()
}

// swapDump leaves out the entries of the script's other databases.
func (p *plainWork) swapDump() swap.Dump {
	dump, picked := swap.Dump{ToUTF8: p.toUTF8}, p.options.Select.FromDatabase
	for _, it := range p.script.Selection().Items {
		if database := p.script.DatabaseOf(it); picked == "" || database == picked || p.toUTF8(database) == picked {
			dump.Items = append(dump.Items, it)
		}
	}
	return dump
}

func (s *swapping) close() {
	if s.swap != nil {
		s.swap.Close()
	}
}

// conclude swaps if the restore succeeded, and otherwise says what has become of it.
func (s *swapping) conclude(report *Report, err error) error {
	names, resumable := s.swap.Names, s.options.Load.Resume
	switch {
	case errors.Is(err, ErrRefused) && (len(report.Entries) == 0 || !resumable):
		err = errors.Join(err, s.swap.Discard(s.ctx))
	case err != nil:
	case report.Selected == 0:
		err = errors.Join(errNothingToSwap, s.swap.Discard(s.ctx))
	case report.hasErrorIn(report.FailOn):
		resumable, err = false, s.swap.Abandon(s.ctx)
	default:
		err = s.swap.Commit(s.ctx)
		if err == nil {
			report.Previous = names.Previous
			return nil
		}
	}
	if errors.Is(err, swap.ErrUnsure) {
		return fmt.Errorf(`%w; it was, unless database "%s" still exists`, err, names.New)
	}
	if !s.swap.HasNewDatabase() {
		return err
	}
	next := "the next swap drops it"
	if resumable {
		next = "the same command continues there"
	} else if err != nil && s.options.ledgers.Left() {
		next = "the same command with --resume continues there"
	}
	s.options.warn(fmt.Sprintf(`database "%s" was not swapped, and holds what it did before`, names.Target),
		fmt.Sprintf(`what was restored is in database "%s"; %s`, names.New, next))
	return err
}
