package engine

import (
	"context"
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/ddl"
	"github.com/pgrush/pgrush/restore/internal/run/progress"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
)

// NextPart returns a part that has items, or io.EOF after the last.
type NextPart func(context.Context) (dump.Part, error)

// part returns a part by its number. A later attempt goes through the same ones again.
func (e *Engine) part(ctx context.Context, number int) (dump.Part, error) {
	if number < len(e.parts) {
		return e.parts[number], nil
	}
	if e.cfg.NextPart == nil {
		return dump.Part{}, io.EOF
	}
	part, err := e.cfg.NextPart(ctx)
	if err == nil {
		err = e.cfg.Archive.WrapperDamage() // the part may hold the wrong byte
	}
	if err == nil {
		e.parts, e.items = append(e.parts, part), append(e.items, part.Items...)
		e.selected.Store(int64(len(e.items)))
	}
	return part, err
}

// readParts makes all parts known.
func (e *Engine) readParts(ctx context.Context) error {
	for number := 0; ; number++ {
		if _, err := e.part(ctx, number); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// restoreParts takes each part through the phases that change the target.
func (a *attempt) restoreParts(ctx context.Context) error {
	e := a.run
	if err := e.refusePooler(a.leader.Session); err != nil {
		return err
	}
	for number := 0; ; number++ {
		part, err := e.part(ctx, number)
		if errors.Is(err, io.EOF) {
			return a.leaveScript()
		} else if err != nil {
			return err
		}
		a.number, a.items = number, part.Items
		e.journal.SetExitOnError(e.exitsOnError() || part.ExitOnError)
		a.fitJobsToPart(part)
		for _, phase := range a.phases() {
			if err := phase(); err != nil {
				return err
			}
		}
	}
}

func (a *attempt) phases() []func() error {
	switch {
	case a.isVerbatim() && a.number == 0:
		return []func() error{a.vet, a.checkWrapper, a.runFirstHook, a.provide, a.beginChanges, a.clear, a.runVerbatim}
	case a.isVerbatim():
		return []func() error{a.vet, a.checkWrapper, a.provide, a.runVerbatim}
	case a.number == 0:
		return []func() error{a.vet, a.runFirstHook, a.provide, a.check, a.checkWrapper, a.admit, a.begin, a.clear, a.clean, a.restore}
	}
	return []func() error{a.vet, a.provide, a.check, a.checkWrapper, a.admit, a.clear, a.restore}
}

func (a *attempt) isVerbatim() bool { return len(a.items) > 0 && a.items[0].Text.Verbatim() }

func (a *attempt) vet() error {
	if err := a.run.recovery.Vet(a.ctx, a.leader, a.items); err != nil {
		return err
	}
	return a.followLedger()
}

func (a *attempt) provide() error {
	cfg := &a.run.cfg
	if cfg.Provide == nil {
		return nil
	}
	return cfg.Provide(a.ctx, admin.Database{Dial: cfg.Dial, Dialect: cfg.Generator.Dialect()}, a.items)
}

func (a *attempt) clear() error { return a.run.recovery.Clear(a.leader) }

func (a *attempt) admit() error { return a.run.recovery.Admit(a.ctx, a.leader.Session, a.items) }

// runVerbatim sends no query of our own, since the script may have a transaction open.
func (a *attempt) runVerbatim() error {
	e := a.run
	if err := ddl.RefusePooler(a.leader.Session, a.items[0].Text.Line); err != nil {
		return err
	}
	e.meter.SetPhase(progress.Data)
	if err := e.cfg.Archive.Expect(a.ctx, selection.Streams(a.items)); err != nil {
		return err
	}
	return a.newStage(graph.Chain(graph.Define, a.items, false), 1).run()
}

// leaveScript takes the session back from a script that has had it to itself.
func (a *attempt) leaveScript() error {
	if !a.isVerbatim() {
		return nil
	}
	return ddl.EndVerbatim(a.leader, a.run.journal)
}
