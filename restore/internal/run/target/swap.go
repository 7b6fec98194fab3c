package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/swap"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/option"
)

// Swap restores into a new database beside the one that the user names, and then renames the two.
// The new one is made for the first connection, so a run that is refused before then leaves none.
type Swap struct {
	*Server
	cfg SwapConfig
	// entries returns those that have been read. Where they matter, that is all by the first connection.
	entries func() swap.Dump

	start    sync.Once
	swap     *swap.Swap
	startErr error
	// continues says that a dry run has found a restore to resume in the new database.
	continues bool
}

// SwapConfig is the options of a Swap.
type SwapConfig struct {
	Load    option.Load
	Role    string
	Request swap.Request
	// FromDatabase picks one database of a script.
	FromDatabase string
	// DryRun only checks what a swap needs. Connections stay in the old database, unless there is a ledger to read.
	DryRun bool
}

// NewSwap does not connect yet.
func NewSwap(server *Server, cfg SwapConfig) *Swap { return &Swap{Server: server, cfg: cfg} }

func (s *Swap) Fresh() bool { return true }

func (s *Swap) Open(ctx context.Context, d source.Dump) (Way, error) {
	way, err := s.Server.Open(ctx, d)
	if err == nil {
		err = s.learnEntries(ctx, d)
	}
	direct := way.Dial
	way.Dial = func(dialing context.Context, database string) (session.Conn, error) {
		s.start.Do(func() { s.swap, s.startErr = s.open(ctx, direct) })
		switch {
		case s.startErr != nil:
			return nil, s.startErr
		case s.cfg.DryRun && !s.continues:
			return direct(dialing, database)
		}
		return s.swap.Dial(dialing, database)
	}
	return way, err
}

// learnEntries reads a stream ahead if a refusal may come of it. A dry run reads all entries anyway before it connects.
func (s *Swap) learnEntries(ctx context.Context, d source.Dump) error {
	distance := source.SoFar
	if s.cfg.Request.IsPartial() && !s.cfg.DryRun {
		distance = source.ToEnd
	}
	known, err := d.Look(ctx, distance)
	s.entries = func() swap.Dump {
		picked := s.cfg.FromDatabase
		inOtherDatabase := func(it *selection.Item) bool {
			return picked != "" && it.Database != picked && d.ToUTF8(it.Database) != picked
		}
		return swap.Dump{Items: slices.DeleteFunc(slices.Clone(known.Selection.Items), inOtherDatabase), ToUTF8: d.ToUTF8}
	}
	if distance == source.SoFar {
		return err
	}
	return cmp.Or(err, known.Damage)
}

func (s *Swap) open(ctx context.Context, dial session.Dial) (*swap.Swap, error) {
	sw, err := swap.Open(ctx, swap.Config{
		Dial: dial, Role: s.cfg.Role, Resume: s.cfg.Load.Resume, DropPrevious: s.cfg.Load.DropPrevious, Request: s.cfg.Request, Notify: s.notify,
	})
	if err != nil {
		return nil, err
	}
	if err := s.prepare(ctx, sw); err != nil {
		sw.Close()
		return nil, err
	}
	return sw, nil
}

func (s *Swap) prepare(ctx context.Context, sw *swap.Swap) (err error) {
	if err := cmp.Or(swap.RefuseTiedExtension(s.entries()), sw.CheckSelection(s.entries())); err != nil {
		return err
	}
	if !s.cfg.DryRun {
		return sw.Prepare(ctx)
	}
	if s.continues, err = sw.WouldContinue(ctx); err != nil {
		return err
	}
	return sw.NameWhatWouldStay(s.entries())
}

func (s *Swap) Close() {
	if s.swap != nil {
		s.swap.Close()
	}
}

var errNothingToSwap = diag.Refusef("nothing is selected, so --swap would replace the target with an empty database")

// Finish swaps if the restore succeeded, and otherwise says what has become of it.
func (s *Swap) Finish(ctx context.Context, outcome Outcome) (Result, error) {
	err := outcome.Err
	if s.swap == nil {
		return Result{}, cmp.Or(err, errNothingToSwap)
	}
	names, resumable := s.swap.Names, s.cfg.Load.Resume
	switch {
	case errors.Is(err, diag.ErrRefused) && (outcome.Tried == 0 || !resumable):
		err = errors.Join(err, s.swap.Discard(ctx))
	case err != nil:
	case outcome.Selected == 0:
		err = errors.Join(errNothingToSwap, s.swap.Discard(ctx))
	case outcome.Failed:
		resumable, err = false, s.swap.Abandon(ctx)
	default:
		err = s.swap.Commit(ctx)
		if err == nil {
			return Result{Previous: names.Previous}, nil
		}
	}
	if errors.Is(err, swap.ErrUnsure) {
		return Result{}, fmt.Errorf(`%w; it was, unless database "%s" still exists`, err, names.New)
	}
	if !s.swap.HasNewDatabase() {
		return Result{}, err
	}
	next := "the next swap drops it"
	if resumable {
		next = "the same command continues there"
	} else if err != nil && outcome.LeftLedger {
		next = "the same command with --resume continues there"
	}
	s.notify.Warn(fmt.Sprintf(`database "%s" was not swapped, and holds what it did before`, names.Target),
		fmt.Sprintf(`what was restored is in database "%s"; %s`, names.New, next))
	return Result{}, err
}
