// Package connect opens connections the way libpq would.
//
// It resolves the settings, chooses the server, finds the password and checks
// certificates itself, and leaves the login protocol to pgconn. The first
// connection decides the server's address; all later ones go there, so that the
// workers of one restore never spread over several servers.
package connect

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// Settings holds what the command line says about the connection.
type Settings struct {
	// Database is a name, a URI or a keyword string. Its values beat the other fields.
	Database         string
	Host, Port, User string
	// Password is called at most once, when a server wants a password that
	// nothing else supplies, or before the first attempt if AskPassword is set.
	Password    func() (string, error)
	AskPassword bool
	// Private says that the server is pgrush's own, so the environment and the password file mean nothing.
	Private bool

	OnNotice func(*pgconn.Notice)
	Warn     func(string)
}

// Dialer opens connections to one server. It is safe for concurrent use.
type Dialer struct {
	base          *pgconn.Config
	hosts         []host
	shuffle       bool
	sessionChecks []pgconn.ValidateConnectFunc // one pass over the hosts for each
	transport     transport
	tls           tlsPolicy
	passwords     *passwords
	warn          func(string)

	choosing chan struct{} // a lock, held by the Dial that chooses the server
	chosen   atomic.Pointer[endpoint]
}

// New resolves and checks the settings. It does not connect.
func New(s Settings) (*Dialer, error) {
	warn := warnOnce(s.Warn)
	p, err := resolve(s)
	if err != nil {
		return nil, err
	}
	hosts, err := p.hosts()
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(p, warn)
	if err != nil {
		return nil, err
	}
	base, err := baseConfig(p)
	if err != nil {
		return nil, err
	}
	if s.OnNotice != nil {
		base.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { s.OnNotice(n) }
	}
	return &Dialer{
		base:          base,
		hosts:         hosts,
		shuffle:       p["load_balance_hosts"] == "random",
		sessionChecks: sessionChecks[p["target_session_attrs"]],
		transport:     transport,
		tls:           newTLSPolicy(p, warn),
		passwords:     newPasswords(s, p, warn),
		warn:          warn,
		choosing:      make(chan struct{}, 1),
	}, nil
}

// sessionChecks is keyed by target_session_attrs. A nil check accepts any server.
var sessionChecks = map[string][]pgconn.ValidateConnectFunc{
	"any":            {nil},
	"read-write":     {pgconn.ValidateConnectTargetSessionAttrsReadWrite},
	"read-only":      {pgconn.ValidateConnectTargetSessionAttrsReadOnly},
	"primary":        {pgconn.ValidateConnectTargetSessionAttrsPrimary},
	"standby":        {pgconn.ValidateConnectTargetSessionAttrsStandby},
	"prefer-standby": {pgconn.ValidateConnectTargetSessionAttrsStandby, nil},
}

func warnOnce(warn func(string)) func(string) {
	var seen sync.Map
	return func(message string) {
		_, repeated := seen.LoadOrStore(message, true)
		if !repeated && warn != nil {
			warn(message)
		}
	}
}

// Dial connects to the database with the literal name given, or to the
// configured one if that is empty. A refusal by the server unwraps to a
// *pgconn.PgError.
func (d *Dialer) Dial(ctx context.Context, database string) (*pgconn.PgConn, error) {
	if database == "" {
		database = d.base.Database
	}
	if strings.ContainsRune(database, 0) {
		return nil, errors.New("the database name contains a zero byte")
	}
	if d.chosen.Load() == nil {
		select {
		case d.choosing <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if d.chosen.Load() == nil {
			defer func() { <-d.choosing }()
			return d.choose(ctx, database)
		}
		<-d.choosing
	}
	return d.connect(ctx, *d.chosen.Load(), database, nil)
}

// choose tries each address of each host until one suits or refuses the login.
func (d *Dialer) choose(ctx context.Context, database string) (*pgconn.PgConn, error) {
	if err := d.passwords.askIfForced(); err != nil {
		return nil, err
	}
	var failures []error
	for _, check := range d.sessionChecks {
		failures = nil
		for _, h := range ordered(d.hosts, d.shuffle) {
			endpoints, err := h.endpoints(ctx)
			if err != nil {
				failures = append(failures, err)
			}
			for _, e := range ordered(endpoints, d.shuffle) {
				conn, err := d.connect(ctx, e, database, check)
				if err == nil {
					d.chosen.Store(&e)
					return conn, nil
				}
				failures = append(failures, err)
				if ctx.Err() != nil || isLoginRefusal(err) {
					return nil, errors.Join(failures...)
				}
			}
		}
	}
	return nil, errors.Join(failures...)
}

func ordered[T any](items []T, shuffle bool) []T {
	if shuffle {
		items = slices.Clone(items)
		rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	}
	return items
}

const (
	codeNotAuthorized    = "28000" // pg_hba.conf may still allow the other kind of encryption
	codeWrongPassword    = "28P01"
	codeCannotConnectNow = "57P03"
)

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// isLoginRefusal reports whether a working server turned the login down, which rules
// out trying the next host.
func isLoginRefusal(err error) bool {
	code := sqlState(err)
	return code != "" && code != codeCannotConnectNow || errors.Is(err, errNoPassword)
}

// connect logs in at one address, asking for a password if that proves necessary.
func (d *Dialer) connect(ctx context.Context, e endpoint, database string, check pgconn.ValidateConnectFunc) (*pgconn.PgConn, error) {
	config := d.base.Copy()
	config.Database, config.ValidateConnect = database, check
	var file string
	config.Password, file = d.passwords.find(e.host, database, config.User)
	if config.Password == "" {
		// The databases that a restore creates have no line in the password file.
		config.Password, file = d.passwords.find(e.host, d.base.Database, config.User)
	}

	conn, err := d.negotiate(ctx, e, config)
	if errors.Is(err, errNoPassword) {
		config.Password, err = d.passwords.ask()
		if err == nil {
			conn, err = d.negotiate(ctx, e, config)
		}
	}
	switch {
	case err == nil:
		return conn, nil
	case file != "" && sqlState(err) == codeWrongPassword:
		return nil, fmt.Errorf("connection to server %v failed: %w; the password came from %q", e, err, file)
	default:
		return nil, fmt.Errorf("connection to server %v failed: %w", e, err)
	}
}

// Local reports whether the server is on this machine. Before the first
// connection it judges by the first host's name alone.
func (d *Dialer) Local() bool {
	if e := d.chosen.Load(); e != nil {
		return e.local()
	}
	h := d.hosts[0]
	if ip, ok := h.numeric(); ok || h.isSocket() {
		return endpoint{h, ip}.local()
	}
	return h.name == "localhost"
}
