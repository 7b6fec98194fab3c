package target

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/connect"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Server is a running server, which is restored into as it is.
type Server struct {
	dialer func() (*connect.Dialer, error)
	notify diag.Sink
	// dump says how to show notices. None is shown until it is set.
	dump atomic.Pointer[source.Dump]
	// warnsByLine says that the runner shows the server's warnings, with their line in the script.
	warnsByLine atomic.Bool
}

// NewServer looks at the settings only once it needs them.
func NewServer(settings connect.Settings, notify diag.Sink) *Server {
	s := &Server{notify: notify}
	settings.OnNotice, settings.Warn = s.showNotice, func(message string) { notify.Warn(message, "") }
	s.dialer = sync.OnceValues(func() (*connect.Dialer, error) { return connect.New(settings) })
	return s
}

func (s *Server) Fresh() bool                   { return false }
func (s *Server) Reserve(context.Context) error { return nil }
func (s *Server) Close()                        {}

func (s *Server) Finish(_ context.Context, outcome Outcome) (Result, error) {
	return Result{}, outcome.Err
}

func (s *Server) Open(_ context.Context, d source.Dump) (Way, error) {
	dialer, err := s.dialer()
	if err != nil {
		return Way{}, err
	}
	s.dump.Store(&d)
	s.warnsByLine.Store(d.About().Plain)
	dial := func(ctx context.Context, database string) (session.Conn, error) {
		pg, err := dialer.Dial(ctx, database)
		if err != nil {
			return nil, err
		}
		return wire.New(ctx, pg), nil
	}
	return Way{IsLocal: dialer.Local, Dial: dial, Lobby: dial}, nil
}

func (s *Server) showNotice(n *pgconn.Notice) {
	d := s.dump.Load()
	if d == nil || s.warnsByLine.Load() && wire.IsWarning(n.SeverityUnlocalized) {
		return
	}
	text := n.Severity + ":  " + n.Message
	if n.Detail != "" {
		text += "\nDETAIL:  " + n.Detail
	}
	if n.Hint != "" {
		text += "\nHINT:  " + n.Hint
	}
	s.notify.Info((*d).ToUTF8(text))
}

// Connect returns a connection without any of a restore's settings.
func (s *Server) Connect(ctx context.Context, database string) (*pgconn.PgConn, error) {
	dialer, err := s.dialer()
	if err != nil {
		return nil, err
	}
	return dialer.Dial(ctx, database)
}

// Ask uses a connection of its own.
func (s *Server) Ask(ctx context.Context, database, sql string) (rows [][]string, err error) {
	conn, err := s.Connect(ctx, database)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	encoding, _ := sqltext.LookupEncoding(conn.ParameterStatus("client_encoding"))
	for _, result := range results {
		for _, values := range result.Rows {
			row := make([]string, len(values))
			for i, value := range values {
				row[i] = encoding.ToUTF8(string(value))
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}
