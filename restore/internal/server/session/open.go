package session

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// Conn is all that a session needs of a connection. *wire.Conn is the real one.
type Conn interface {
	Exchange([]wire.Request) ([]wire.Result, error)
	StartCopy(sql string) (wire.Copy, wire.Result, error)
	PID() uint32
	Close()
}

// Dial connects to a database, or to the configured one if the name is empty.
// Cancelling ctx ends the connection and its query.
type Dial func(ctx context.Context, database string) (Conn, error)

// DialError is a failure to get a connection.
type DialError struct{ Err error }

func (e *DialError) Error() string { return e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }

// IsConnectionFault reports whether a connection was lost, or could not be made.
func IsConnectionFault(err error) bool {
	_, dialing := errors.AsType[*DialError](err)
	return dialing || errors.Is(err, diag.ErrConnectionLost)
}

// oldestServer is the first version with everything that the engine sends.
const oldestServer = 90600

// Config is what all sessions of a run share.
type Config struct {
	Dial      Dial
	Generator *sqlgen.Generator
	Notify    diag.Sink
	// Settings are sent after the archive's, where the server knows them.
	Settings []Setting
	// Unpooled are like Settings, for sessions that have their server process to themselves.
	Unpooled []Setting
}

// Setting is a server parameter and its value, spelled for SET.
type Setting struct{ Name, Value string }

// Opener opens every connection of a run, and gives each the same settings.
type Opener struct {
	cfg    Config
	target *target

	mu       sync.Mutex
	backends []uint32
}

// target is what the leader found in its database.
type target struct {
	database string
	server   *catalog.Server
	pooled   bool
	// relayed says that there is a pooler in between, even if it keeps a process for each client.
	relayed bool
	user    string // once the settings are made
	commit  string // the value of synchronous_commit
}

// NewOpener does not connect yet.
func NewOpener(cfg Config) *Opener { return &Opener{cfg: cfg} }

// OpenLeader opens the first connection to a database, where Open then follows
// it. No other call may run meanwhile. The failures are the archive's settings
// that the server refused, which a serial restore meets once.
func (o *Opener) OpenLeader(ctx context.Context, database string) (*Session, []diag.Failure, error) {
	s, refused, err := o.open(ctx, &target{database: database})
	if err == nil {
		o.target = s.target
	}
	return s, refused, err
}

// Open opens one more connection to the leader's database.
func (o *Opener) Open(ctx context.Context) (*Session, error) {
	s, _, err := o.open(ctx, o.target)
	return s, err
}

// Visit opens a connection to another database than the leader's.
func (o *Opener) Visit(ctx context.Context, database string) (*Session, error) {
	s, _, err := o.open(ctx, &target{database: database})
	return s, err
}

// Backends returns the server processes of all connections so far.
func (o *Opener) Backends() []uint32 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.backends)
}

func (o *Opener) open(ctx context.Context, t *target) (*Session, []diag.Failure, error) {
	conn, err := o.cfg.Dial(ctx, t.database)
	if err != nil {
		return nil, nil, &DialError{err}
	}
	s := &Session{conn: conn, target: t, gen: o.cfg.Generator, notify: o.cfg.Notify, State: o.cfg.Generator.Started()}
	refused, err := o.prepare(ctx, s)
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.backends = append(o.backends, s.pid)
	return s, refused, nil
}

func (o *Opener) prepare(ctx context.Context, s *Session) ([]diag.Failure, error) {
	leader := s.target.server == nil
	if leader {
		if err := o.meetServer(ctx, s); err != nil {
			return nil, err
		}
	}
	if s.target.relayed {
		s.conn = patientConn{s.conn}
	}
	if s.target.pooled {
		s.conn = &pooledConn{conn: s.conn, dialect: s.gen.Dialect()}
	}
	extra := o.cfg.Settings
	if !s.target.pooled {
		extra = slices.Concat(extra, o.cfg.Unpooled)
	}
	refused, err := s.setUp(extra, leader)
	if leader && s.target.pooled && errors.Is(err, diag.ErrConnectionLost) {
		// Only the text is kept, since running again would end the same way.
		return nil, diag.Refusef("the pooler did not let a transaction through (%v): use a pool in transaction or session mode, or connect directly", err)
	}
	return refused, err
}

// meetServer finds out what is at the other end, before anything is set.
func (o *Opener) meetServer(ctx context.Context, s *Session) (err error) {
	t := s.target
	probe := poolProbe{conn: s.conn, dial: func(ctx context.Context) (Conn, error) { return o.cfg.Dial(ctx, t.database) }}
	t.pooled, err = probe.sharesProcesses(ctx)
	s.conn, t.relayed = probe.conn, probe.relayed
	if err != nil {
		return err
	}
	if t.pooled {
		s.notify.Info("the server is behind a transaction pooler, or one that may be: settings are repeated in each transaction, commits are synchronous, and no table is split")
	}
	if t.server, err = catalog.ReadServer(s); err != nil {
		return err
	}
	if t.server.Number("server_version_num") < oldestServer {
		return diag.Refusef("the server is older than PostgreSQL 9.6: use pg_restore")
	}
	return nil
}

// setUp sends the archive's settings, as far as the server knows them, and then our own.
func (s *Session) setUp(extra []Setting, leader bool) (refused []diag.Failure, err error) {
	server := s.Server()
	queries := append(s.checkedStart(), "SELECT pg_catalog.set_config('search_path', '', false);")
	for _, setting := range s.gen.Session() {
		if server.Knows(setting.Name) {
			queries = append(queries, s.withCheckedText(setting.SQL))
		}
	}
	fromArchive := len(queries)
	for _, setting := range append([]Setting{{"idle_session_timeout", "0"}}, extra...) {
		if server.Knows(setting.Name) {
			queries = append(queries, "SET "+setting.Name+" = "+setting.Value)
		}
	}
	identity := len(queries)
	queries = append(queries, "SELECT current_user, pg_catalog.pg_backend_pid()")
	if leader {
		queries = append(queries, canFlushSQL)
	}
	results, err := s.Exchange(keepingRows(queries)...)
	if err != nil {
		return nil, err
	}
	for i, result := range results[:fromArchive] {
		if result.Err != nil {
			refused = append(refused, *s.Failure(result.Err, queries[i]))
		}
	}
	if refusal := results[identity].Err; refusal != nil {
		return nil, refusal
	}
	row := results[identity].Rows[0]
	pid, _ := strconv.ParseUint(row[1], 10, 32)
	s.pid = uint32(pid)
	if leader {
		s.target.user = row[0]
		s.target.commit = chooseCommit(server, s.target.pooled, results[identity+1].Count > 0)
	}
	if server.CommitPinned {
		return refused, nil
	}
	return refused, s.Exec("SET synchronous_commit = " + s.target.commit)
}
