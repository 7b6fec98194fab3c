package restore

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/run/target"
	"github.com/pgrush/pgrush/restore/internal/server/connect"
	"github.com/pgrush/pgrush/restore/internal/server/swap"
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

// newTarget picks the kind of target that the options ask for.
func (j *job) newTarget(dryRun bool) target.Target {
	t := &j.Target
	server := target.NewServer(connect.Settings{Database: t.Database, Host: t.Host, Port: t.Port, User: t.User, Password: t.Password, AskPassword: t.AskPassword}, j.sink())
	if !j.Load.Swap {
		return server
	}
	request := swap.Request{Select: j.selectOptions(), Where: j.Load.Where, MakesTables: j.Hooks.Before != "" || j.Hooks.BeforeData != ""}
	request.Exclude, _ = j.Select.patterns() // Validate reports what is wrong with them
	return target.NewSwap(server, target.SwapConfig{Load: j.Load, Role: j.Statements.Role, Request: request, FromDatabase: j.Select.FromDatabase, DryRun: dryRun})
}

// finishTarget follows the restore and its error.
func (r *restoring) finishTarget(ctx context.Context, err error) error {
	result, err := r.target.Finish(ctx, target.Outcome{
		Err: err, Selected: r.report.Selected, Tried: len(r.report.Entries), Failed: r.report.hasErrorIn(r.FailOn), LeftLedger: r.ledgers.Left(),
	})
	r.report.Previous = result.Previous
	return err
}
