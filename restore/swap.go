package restore

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/errkind"
	"github.com/pgrush/pgrush/restore/internal/notify"
	"github.com/pgrush/pgrush/restore/internal/session"
	"github.com/pgrush/pgrush/restore/internal/swap"
)

// swapping leads a run's connections to the new database of Load.Swap. That is
// made for the first of them, so a run that is refused before then leaves none.
type swapping struct {
	ctx     context.Context
	options *Options
	dryRun  bool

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

var errNothingToSwap = errkind.Refusef("nothing is selected, so --swap would replace the target with an empty database")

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
	if sel := &o.Select; len(sel.Tables)+len(sel.Indexes)+len(sel.Functions)+len(sel.Triggers) > 0 {
		o.warn("--swap replaces the whole database, and the new one will hold only what is selected", "to replace single objects, leave out --swap")
	}
	sw, err := swap.Open(s.ctx, swap.Config{Dial: dial, Role: o.Statements.Role, Resume: o.Load.Resume, Notify: notify.Sink{Info: o.info, Warn: o.warn}})
	if err != nil {
		return nil, err
	}
	if s.dryRun {
		s.continues, err = sw.WouldContinue(s.ctx)
	} else {
		err = sw.Prepare(s.ctx)
	}
	if err != nil {
		sw.Close()
		return nil, err
	}
	return sw, nil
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
	case err != nil:
	case report.Selected == 0:
		resumable, err = false, errors.Join(errNothingToSwap, s.swap.Abandon(s.ctx))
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
	next := "the next swap drops it"
	if resumable {
		next = "the same command continues there"
	}
	s.options.warn(fmt.Sprintf(`database "%s" was not swapped, and holds what it did before`, names.Target),
		fmt.Sprintf(`what was restored is in database "%s"; %s`, names.New, next))
	return err
}
