package model

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/server/connect"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/option"
)

// Record restores an archive into an empty database, and returns its stages.
// It asks for two jobs, since the plan is the same for any number above one,
// and then denies the engine every connection but the first.
func Record(ctx context.Context, path, database string) (stages []engine.Trace, err error) {
	quiet := func(string) {}
	a, err := input.Open(ctx, input.Config{Path: path, Jobs: 1, Info: quiet, Warn: quiet})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	sel, err := selection.Select(a.TOC, selection.Options{})
	if err != nil {
		return nil, err
	}
	gen, err := sqlgen.New(a.TOC, sel, option.Statements{})
	if err != nil {
		return nil, err
	}
	dialer, err := connect.New(connect.Settings{Database: database, Warn: quiet})
	if err != nil {
		return nil, err
	}
	err = engine.New(engine.Config{
		Archive: a, Selection: sel, Generator: gen, Dial: dialOnce(dialer), ServerIsLocal: dialer.Local,
		Load:    option.Load{Jobs: 2, Split: -1, ExitOnError: true},
		Notify:  diag.Sink{Info: quiet, Warn: func(string, string) {}},
		Fail:    func(*archive.Entry, diag.Failure) {}, // the first one is Run's error
		OnStage: func(t engine.Trace) { stages = append(stages, t) },
	}).Run(ctx)
	return stages, err
}

func dialOnce(dialer *connect.Dialer) session.Dial {
	var dialed atomic.Bool
	return func(ctx context.Context, database string) (session.Conn, error) {
		if dialed.Swap(true) {
			return nil, errors.New("the model records on one connection")
		}
		pg, err := dialer.Dial(ctx, database)
		if err != nil {
			return nil, err
		}
		return wire.New(ctx, pg), nil
	}
}
