package restore

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/run/room"
	"github.com/pgrush/pgrush/restore/internal/run/target"
	"github.com/pgrush/pgrush/restore/internal/server/connect"
	"github.com/pgrush/pgrush/restore/internal/server/swap"
	"github.com/pgrush/pgrush/restore/internal/source"
)

// Target says where to connect. Whatever it leaves empty comes from the PG*
// variables, the service file and the password file, as with libpq.
type Target struct {
	// Database is a name, a URI or a keyword string. Its values beat the other fields.
	Database         string
	Host, Port, User string

	// Password is asked at most once, when the server wants a password that
	// nothing else supplies. If it is nil, the connection fails instead.
	Password func() (string, error)
	// AskPassword calls Password before the first attempt to connect.
	AskPassword bool
}

func (o *Options) newServer() *target.Server {
	t := &o.Target
	return target.NewServer(connect.Settings{Database: t.Database, Host: t.Host, Port: t.Port, User: t.User, Password: t.Password, AskPassword: t.AskPassword}, o.sink())
}

// newTarget picks the kind of target that the options ask for.
func (r *restoring) newTarget(dryRun bool) target.Target {
	if r.makesCluster() {
		return r.newDataDir(dryRun)
	}
	server := r.newServer()
	if !r.Load.Swap {
		return server
	}
	request := swap.Request{Select: r.selectOptions(), Where: r.Load.Where, MakesTables: r.Hooks.Before != "" || r.Hooks.BeforeData != ""}
	request.Exclude, _ = r.Select.patterns() // Validate reports what is wrong with them
	return target.NewSwap(server, target.SwapConfig{Load: r.Load, Role: r.Statements.Role, Request: request, FromDatabase: r.Select.FromDatabase, DryRun: dryRun})
}

// finishTarget follows the restore and its error.
func (r *restoring) finishTarget(ctx context.Context, err error) error {
	result, err := r.target.Finish(ctx, target.Outcome{
		Err: err, Selected: r.report.Selected, Tried: len(r.report.Entries), Failed: r.report.hasErrorIn(r.FailOn), LeftLedger: r.ledgers.Left() && !r.hasRandomKey,
	})
	r.report.Previous, r.report.DataDir = result.Previous, (*ReadyDataDir)(result.Directory)
	return err
}

// room returns the target's disk, unless the restore may free as much as it takes, or has done a part.
func (r *restoring) room(ctx context.Context, d source.Dump) room.Room {
	known, _ := d.Look(ctx, source.SoFar) // it reads nothing, so it cannot fail
	if !r.makesCluster() && (r.ask == nil || r.Statements.Clean || r.Load.Resume || r.Load.DropPrevious || known.Drops()) {
		return room.Room{}
	}
	return r.target.Room(ctx, d.Input().StoredSize())
}
