package run

import (
	"cmp"
	"context"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/option"
)

// server is the target, between the engines. It holds no connection, which would
// keep a script from dropping a database.
type server struct {
	dial   session.Dial
	notify diag.Sink
	known  *facts
}

// facts is what the loop over databases must know of the server.
type facts struct {
	Database   string             // the one that the user names
	Conversion sqltext.Conversion // in that database
}

func (t *server) dialTo(database string) session.Dial {
	return func(ctx context.Context, other string) (session.Conn, error) {
		return t.dial(ctx, cmp.Or(other, database))
	}
}

func (t *server) open(ctx context.Context, database string) (*session.Session, error) {
	plain := &psql.Session{Dialect: psql.DefaultDialect(), Preamble: &psql.Settings{}}
	gen := sqlgen.ForScript(plain, selection.Of(nil), option.Statements{})
	s, _, err := session.NewOpener(session.Config{Dial: t.dial, Generator: gen, Notify: t.notify}).OpenLeader(ctx, database)
	return s, err
}

// facts asks the server once.
func (t *server) facts(ctx context.Context) (facts, error) {
	if t.known != nil {
		return *t.known, nil
	}
	s, err := t.open(ctx, "")
	if err != nil {
		return facts{}, err
	}
	defer s.Close()
	answers, err := s.Inspect("SELECT current_database()")
	if err != nil {
		return facts{}, err
	}
	t.known = &facts{Database: answers[0][0][0], Conversion: s.Server().Conversion()}
	return *t.known, nil
}

func (t *server) removeLedger(ctx context.Context, database string) error {
	s, err := t.open(ctx, database)
	if err != nil {
		return err
	}
	defer s.Close()
	if exists, err := ledger.Exists(s); err != nil || !exists {
		return err
	}
	s.SendWithNext("SET default_transaction_read_only = off") // the script may have made the database so
	return s.CommitDurably(func() error { return ledger.Remove(s) })
}
