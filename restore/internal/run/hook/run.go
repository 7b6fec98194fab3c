package hook

import (
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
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
	Notify   diag.Sink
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
	return diag.Refusef("%s needs a session of its own, which a transaction pooler does not give: %s", f, psql.AvoidPooler)
}

// IsRecorded reports whether the session's ledger says that the file has run, and all that belongs to it.
func (f *File) IsRecorded(s *session.Session) (bool, error) {
	if f.Point == ledger.HookAfter {
		return hasRecord(s, ledger.HookAfterRenewed)
	}
	return hasRecord(s, f.Point)
}

func hasRecord(s *session.Session, step ledger.Kind) (bool, error) {
	s.Begin()
	s.BecomeFirstUser()
	recorded, err := ledger.Has(s, ledger.Key{Kind: step})
	if err != nil {
		return false, err
	}
	return recorded, s.Rollback()
}

func (cfg Config) record(step ledger.Kind) statement {
	return own(cfg.firstUserSQL() + "; " + ledger.InsertSQL([]ledger.Record{{Key: ledger.Key{Kind: step}}}))
}

// Run stops at the first error, after which the session is unfit for use. Otherwise it has its settings back.
func (f *File) Run(s *session.Session, cfg Config) error {
	saved, err := s.Query(saveSQL)
	if err != nil {
		return err
	}
	if f.Point == ledger.HookAfter {
		err = f.runLast(s, cfg)
	} else {
		err = f.send(s, cfg, nil, append(cfg.freshSession(), f.transactions(s, cfg)...)...)
	}
	if err != nil {
		return err
	}
	var steps []statement
	if !cfg.InTransaction {
		// Under -1 no later connection could pick up a setting from the database, so the file's own stay.
		steps = append(steps, own(resetSQL))
	}
	return f.send(s, cfg, nil, append(steps, own("RESET SESSION AUTHORIZATION; "+fmt.Sprintf(reinstateSQL, saved[0][0])))...)
}

// freshSession gives a session the settings that psql would find.
func (cfg Config) freshSession() []statement {
	return []statement{own("RESET SESSION AUTHORIZATION; " + resetSQL), own(cfg.firstUserSQL())}
}

// runLast runs the file unless an earlier run has, and renews the copies of the rows that it changed.
func (f *File) runLast(s *session.Session, cfg Config) (err error) {
	var ran, begun bool
	if cfg.Recorded {
		if ran, err = hasRecord(s, f.Point); err == nil {
			begun, err = hasRecord(s, ledger.HookAfterBegun)
		}
	}
	changed := &changes{written: map[string]bool{}, unseen: ran || begun}
	if err == nil {
		changed.before, err = readOutline(s)
	}
	if err != nil {
		return err
	}
	var steps []statement
	if !ran {
		if cfg.Recorded && f.ownCommits > 0 {
			steps = append(steps, cfg.record(ledger.HookAfterBegun))
		}
		steps = slices.Concat(steps, cfg.freshSession(), changed.watch(f.transactions(s, cfg), cfg.InTransaction))
	}
	unhindered := own("SET default_transaction_read_only = off; SET statement_timeout = 0; SET lock_timeout = 0")
	if err := f.send(s, cfg, changed.written, slices.Concat(steps, cfg.freshSession(), []statement{unhindered})...); err != nil {
		return err
	}
	if err := (&renewal{file: f, session: s, cfg: cfg}).run(changed); err != nil || !cfg.Recorded {
		return err
	}
	return f.send(s, cfg, nil, cfg.record(ledger.HookAfterRenewed))
}

// send adds to written the relations that a step returns.
func (f *File) send(s *session.Session, cfg Config, written map[string]bool, steps ...statement) error {
	for _, st := range steps {
		if st.do != nil {
			if err := st.do(); err != nil {
				return fmt.Errorf("%s: %w", f, err)
			}
			continue
		}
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
			return f.refused(st, refusal)
		}
		for _, row := range results[0].Rows {
			written[row[0]] = written[row[0]] || row[1] == "t"
		}
	}
	return nil
}

func own(sql string) statement { return statement{request: wire.Request{SQL: sql}} }

// transactions returns the statements with the ledger's record among them: ahead of the last COMMIT, if that ends the file.
func (f *File) transactions(s *session.Session, cfg Config) []statement {
	if cfg.InTransaction {
		return f.statements
	}
	all := slices.Clone(f.statements)
	if f.ownCommits == 0 {
		all = slices.Concat([]statement{{request: wire.Request{SQL: "BEGIN"}, begins: true}}, all, []statement{{request: wire.Request{SQL: "COMMIT"}, ends: true, commits: true}})
	}
	if !cfg.Recorded {
		return all
	}
	at := len(all)
	if all[at-1].commits {
		at--
	}
	return slices.Concat(f.hidingLedger(s, cfg, all[:at]), []statement{cfg.record(f.Point)}, all[at:])
}
