package restore

import (
	"context"
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/run/globals"
	"github.com/pgrush/pgrush/restore/internal/source"
)

// openGlobals returns nil if there are none. Otherwise the caller closes the dump's input.
func (r *restoring) openGlobals(ctx context.Context) (source.Dump, error) {
	if r.Globals == "" {
		return nil, nil
	}
	j := &job{purpose: dump.Restoring, path: r.Globals, keys: r.keys, Options: Options{
		Rename: Rename{Roles: r.Rename.Roles}, Statements: Statements{NoTablespaces: r.Statements.NoTablespaces}, OnEvent: r.OnEvent,
	}}
	a, err := j.openInput(ctx)
	if err != nil {
		return nil, fmt.Errorf("--globals: %w", err)
	}
	d, err := source.Open(ctx, a, j.dumpOptions())
	if err == nil {
		err = globals.Check(ctx, d)
	}
	if err != nil {
		_ = a.Close()
		return nil, fmt.Errorf("--globals: %w", err)
	}
	return d, nil
}

func (r *restoring) restoreGlobals(ctx context.Context) error {
	if r.globals == nil {
		return nil
	}
	r.info("restoring the roles and tablespaces of --globals")
	return globals.Restore(ctx, r.globals, globals.Config{Dial: r.way.Lobby, NewServer: r.makesCluster(), Fail: r.failOutsideEngine, Notify: r.sink()})
}
