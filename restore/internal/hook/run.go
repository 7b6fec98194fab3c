package hook

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/errkind"
	"github.com/pgrush/pgrush/restore/internal/ledger"
	"github.com/pgrush/pgrush/restore/internal/psql"
	"github.com/pgrush/pgrush/restore/internal/session"
	"github.com/pgrush/pgrush/restore/internal/wire"
)

const (
	// restoreSettings are those that the restore has made, less the ones that keep any long statement alive.
	restoreSettings = `pg_catalog.pg_settings WHERE source = 'session' AND name !~ '_timeout$|^transaction_|^tcp_|^client_connection_'`

	// saveSQL returns them in hex, which reads the same under any encoding. The users come last, as they may lack rights.
	saveSQL = `SELECT encode(convert_to(json_object_agg(name, current_setting(name))::text, getdatabaseencoding()), 'hex')
FROM (SELECT name FROM ` + restoreSettings + ` UNION ALL VALUES ('session_authorization'), ('role')) names`
	reinstateSQL = `SELECT pg_catalog.set_config(key, value, false)
FROM pg_catalog.json_each_text(pg_catalog.convert_from(pg_catalog.decode('%s', 'hex'), pg_catalog.getdatabaseencoding())::pg_catalog.json)`

	resetSQL = `SELECT pg_catalog.set_config(name, NULL, false) FROM ` + restoreSettings +
		`; SET client_encoding = 'UTF8'; SET standard_conforming_strings = on`
)

// Config is what a file needs of its run.
type Config struct {
	Role string // as in --role
	// InTransaction says that the session holds the transaction of -1, which the file joins.
	InTransaction bool
	// Recorded says that there is a ledger.
	Recorded bool
	Echo     func(text string)
}

func (cfg Config) firstUserSQL() string {
	sql := "RESET SESSION AUTHORIZATION; RESET ROLE"
	if cfg.Role != "" {
		sql += "; SET ROLE " + psql.DefaultDialect().Encoding.Ident(cfg.Role)
	}
	return sql
}

// RefusePooler returns an error if the session's server process is shared, so that the file's settings would reach others.
func (f *File) RefusePooler(s *session.Session) error {
	if !s.Pooled() {
		return nil
	}
	return errkind.Refusef("%s needs a session of its own, which a transaction pooler does not give: connect to the server directly, or through a pool in session mode", f)
}

// IsRecorded reports whether the session's ledger says that the file has run.
func (f *File) IsRecorded(s *session.Session) (bool, error) {
	s.Begin()
	s.BecomeFirstUser()
	recorded, err := ledger.Has(s, ledger.Key{Kind: f.Point})
	if err != nil {
		return false, err
	}
	return recorded, s.Rollback()
}

// Run stops at the first error, after which the session is unfit for use. Otherwise it has its settings back.
func (f *File) Run(s *session.Session, cfg Config) error {
	saved, err := s.Query(saveSQL)
	if err != nil {
		return err
	}
	steps := slices.Concat([]statement{own("RESET SESSION AUTHORIZATION; " + resetSQL), own(cfg.firstUserSQL())}, f.transactions(cfg))
	if !cfg.InTransaction {
		// Under -1 no later connection could pick up a setting from the database, so the file's own stay.
		steps = append(steps, own(resetSQL))
	}
	for _, st := range append(steps, own("RESET SESSION AUTHORIZATION; "+fmt.Sprintf(reinstateSQL, saved[0][0]))) {
		if st.request.SQL == "" {
			cfg.Echo(st.echo)
			continue
		}
		results, err := s.Exchange(st.request)
		if err != nil {
			return fmt.Errorf("%s: %w", f, err)
		}
		if st.line > 0 {
			s.Warn(fmt.Sprintf("%s: line %d", f, st.line), results[0].Warnings, psql.DefaultDialect().Encoding.ToUTF8)
		}
		if refusal := results[0].Err; refusal != nil {
			return &Error{f, st.line, refusal}
		}
	}
	return nil
}

func own(sql string) statement { return statement{request: wire.Request{SQL: sql}} }

// transactions returns the statements with the ledger's record among them: ahead of the last COMMIT, if that ends the file.
func (f *File) transactions(cfg Config) []statement {
	if cfg.InTransaction {
		return f.statements
	}
	all := slices.Clone(f.statements)
	if f.ownCommits == 0 {
		all = slices.Concat([]statement{own("BEGIN")}, all, []statement{{request: wire.Request{SQL: "COMMIT"}, commits: true}})
	}
	if !cfg.Recorded {
		return all
	}
	at := len(all)
	if all[at-1].commits {
		at--
	}
	return slices.Insert(all, at, own(cfg.firstUserSQL()+"; "+ledger.InsertSQL([]ledger.Record{{Key: ledger.Key{Kind: f.Point}}})))
}

// Error is the server's refusal of a statement. It does not quote that, since it may hold a password.
type Error struct {
	file    *File
	line    int64 // 0 for a statement of ours
	refusal *pgconn.PgError
}

// FailedAt reports whether an error is that of the file which runs at a point.
func FailedAt(err error, point ledger.Kind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.file.Point == point
}

func (e *Error) Unwrap() error { return e.refusal }

func (e *Error) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s failed", e.file)
	if e.line > 0 {
		fmt.Fprintf(&text, " at line %d", e.line)
	}
	fmt.Fprintf(&text, ": %s", e.refusal.Message)
	for _, more := range []string{e.refusal.Detail, e.refusal.Hint} {
		if more != "" {
			fmt.Fprintf(&text, " (%s)", more)
		}
	}
	return text.String()
}
