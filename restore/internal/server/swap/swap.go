// Package swap replaces a database that is in use.
//
// A restore into the target leaves its users without a whole database for as
// long as it takes, and for good if it fails. So the restore goes into a new
// database beside the target, and one transaction then renames them:
//
//	NAME_previous    ─▶ NAME_pgrush_old   with --drop-previous, and dropped after the commit
//	NAME             ─▶ NAME_previous
//	NAME_pgrush_new  ─▶ NAME
//
// Nothing else is ever done to the target, so no failure needs undoing. New
// connections are kept out only by the lock that the rename takes.
//
// No database is taken for ours by its name alone. The new one has a mark from
// the moment that it exists, and a replaced one says so in its comment.
package swap

import (
	"context"
	"errors"
	"fmt"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/option"
)

// Config is one swap.
type Config struct {
	// Dial's configured database is the target.
	Dial session.Dial
	Role string // as in --role
	// Resume says that the restore continues from a ledger.
	Resume bool
	// DropPrevious lets the swap drop the database that the last one replaced.
	DropPrevious bool
	Request      Request
	Notify       diag.Sink
}

// Names are the databases that a swap touches.
type Names struct{ Target, New, Previous, Expired string }

func namesFor(target string) Names {
	return Names{Target: target, New: target + "_pgrush_new", Previous: target + "_previous", Expired: target + "_pgrush_old"}
}

// Swap is the replacement of one database: Open, Prepare, the restore, and Commit or Abandon.
type Swap struct {
	Names Names

	cfg    Config
	opener *session.Opener
	// guard is connected to the target, and holds the lock that keeps other swaps out.
	guard *session.Session
	// lobby is a database to rename the others from.
	lobby  string
	newOID string

	// created says that this run made the new database, and has not dropped it.
	created       bool
	namedStandbys map[string]bool
}

// dialect is that of our sessions. The catalogs of databases and roles have no
// encoding of their own, so their bytes must pass unconverted.
var dialect sqltext.Dialect

func ident(name string) string { return dialect.Encoding.Ident(name) }

// Open connects, and refuses a swap that could not succeed. It changes nothing.
func Open(ctx context.Context, cfg Config) (*Swap, error) {
	gen, err := sqlgen.New(&archive.TOC{}, &selection.Selection{}, option.Statements{Role: cfg.Role})
	if err != nil {
		return nil, err
	}
	writable := []session.Setting{{Name: "default_transaction_read_only", Value: "off"}}
	sw := &Swap{cfg: cfg, namedStandbys: map[string]bool{}, opener: session.NewOpener(session.Config{Dial: cfg.Dial, Generator: gen, Notify: cfg.Notify, Settings: writable})}
	sw.guard, err = sw.connect(ctx, "")
	if err != nil {
		return nil, err
	}
	if err := sw.check(ctx); err != nil {
		sw.Close()
		return nil, err
	}
	return sw, nil
}

// Close lets other swaps in. It may be called again.
func (sw *Swap) Close() {
	if sw.guard != nil {
		sw.guard.Close()
		sw.guard = nil
	}
}

func (sw *Swap) connect(ctx context.Context, database string) (*session.Session, error) {
	s, refused, err := sw.opener.OpenLeader(ctx, database)
	if len(refused) > 0 {
		s.Close()
		return nil, diag.Refusef("could not set up a connection: %s", refused[0].Message)
	}
	return s, err
}

// Dial is how the restore connects. It leads to the new database and to no other.
func (sw *Swap) Dial(ctx context.Context, database string) (session.Conn, error) {
	if database != "" {
		return nil, diag.Refusef(`--swap restores one database, and cannot connect to "%s"`, database)
	}
	return sw.cfg.Dial(ctx, sw.Names.New)
}

// Prepare creates the new database, or keeps one that holds a restore to resume.
func (sw *Swap) Prepare(ctx context.Context) error {
	target, err := mustDescribe(sw.guard, sw.Names.Target)
	if err != nil {
		return err
	}
	left, resumable, err := sw.findLeft(ctx, target)
	if err == nil {
		err = sw.dropExpired(sw.guard)
	}
	switch {
	case err != nil:
		return err
	case left == nil:
		return sw.create(ctx, target)
	case resumable:
		sw.newOID = left.oid
		return nil
	}
	sw.cfg.Notify.Info(fmt.Sprintf(`dropping database "%s", which an earlier --swap left`, left.name))
	if err := sw.dropNew(ctx, sw.guard, left); err != nil {
		return err
	}
	return sw.create(ctx, target)
}

// WouldContinue reports whether Prepare would keep the new database of an earlier swap. It changes nothing.
func (sw *Swap) WouldContinue(ctx context.Context) (bool, error) {
	target, err := mustDescribe(sw.guard, sw.Names.Target)
	if err != nil {
		return false, err
	}
	_, resumable, err := sw.findLeft(ctx, target)
	return resumable, err
}

// findLeft returns the new database of an earlier swap, or nil. It refuses one that can be neither continued nor dropped.
func (sw *Swap) findLeft(ctx context.Context, target *database) (left *database, resumable bool, err error) {
	if left, err = describe(sw.guard, sw.Names.New); left == nil {
		return nil, false, err
	}
	resumable, err = sw.isResumable(ctx, left, target)
	if err == nil && !resumable && !left.isUnfinished() {
		err = refuseStranger(left)
	}
	return left, resumable, err
}

func (sw *Swap) isResumable(ctx context.Context, left, target *database) (bool, error) {
	if !sw.cfg.Resume || left.connectionLimit == halfDropped || left.creation != target.creation {
		return false, nil
	}
	s, err := sw.enterNew(ctx, left.oid)
	if err != nil {
		return false, err
	}
	defer s.Close()
	return ledger.Exists(s)
}

// enterNew connects to the new database, and makes sure that no pooler has led elsewhere.
func (sw *Swap) enterNew(ctx context.Context, oid string) (*session.Session, error) {
	s, err := sw.connect(ctx, sw.Names.New)
	if err != nil {
		return nil, err
	}
	rows, err := s.Query("SELECT oid FROM pg_database WHERE datname = current_database()")
	if err == nil && rows[0][0] != oid {
		err = errors.New("the connection led to another database")
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (sw *Swap) create(ctx context.Context, target *database) error {
	sw.cfg.Notify.Info(fmt.Sprintf(`creating database "%s"`, sw.Names.New))
	if err := sw.guard.Exec("CREATE DATABASE " + ident(sw.Names.New) + " TEMPLATE template0 CONNECTION LIMIT " + unfinishedMark + target.creation); err != nil {
		return refusal(err, `--swap could not create database "%s": %w`, sw.Names.New, err)
	}
	created, err := mustDescribe(sw.guard, sw.Names.New)
	if err != nil {
		return err
	}
	sw.newOID = created.oid
	if err := sw.furnish(ctx, created, target); err != nil {
		_ = drop(sw.guard, created) // it is empty, and otherwise the next swap drops it
		return err
	}
	sw.created = true
	return nil
}

// Discard drops the new database, unless it holds an earlier run's work.
func (sw *Swap) Discard(ctx context.Context) error {
	if !sw.created {
		return nil
	}
	s, err := sw.connect(ctx, sw.lobby)
	if err != nil {
		return err
	}
	defer s.Close()
	restored, err := describe(s, sw.Names.New)
	if restored != nil && restored.oid == sw.newOID {
		err = sw.dropNew(ctx, s, restored)
	}
	if err == nil {
		sw.created, sw.newOID = false, ""
	}
	return err
}

// HasNewDatabase reports whether Prepare has run, and Discard has not taken that back.
func (sw *Swap) HasNewDatabase() bool { return sw.newOID != "" }

func (sw *Swap) dropNew(ctx context.Context, s *session.Session, db *database) error {
	if err := sw.dropRestoredSubscriptions(ctx, s, db); err != nil {
		return err
	}
	return drop(s, db)
}

// furnish tries all that Commit will do to the new database, and then keeps what the restore needs of it.
func (sw *Swap) furnish(ctx context.Context, created, target *database) error {
	sw.guard.Begin()
	err := apply(sw.guard, target.forService(created))
	if err := errors.Join(err, sw.guard.Rollback()); err != nil {
		return refusal(err, `--swap could not make the new database like "%s": %w; connect as a role that may, or remove that from the target`, target.name, err)
	}
	if err := sw.guard.CommitDurably(func() error { return apply(sw.guard, target.forRestore(created)) }); err != nil {
		return err
	}
	s, err := sw.enterNew(ctx, created.oid)
	if err != nil {
		return diag.Refusef(`--swap could not connect to its new database "%s": %w; allow it in pg_hba.conf, and connect without a pooler`, created.name, err)
	}
	s.Close()
	return nil
}

// Abandon is for a restore that ended, and was not good enough. Its ledger
// goes, because resuming would never try the failed entries again.
func (sw *Swap) Abandon(ctx context.Context) error { return sw.removeLedger(ctx) }

func (sw *Swap) removeLedger(ctx context.Context) error {
	s, err := sw.enterNew(ctx, sw.newOID)
	if err != nil {
		return err
	}
	defer s.Close()
	if exists, err := ledger.Exists(s); !exists {
		return err
	}
	return s.CommitDurably(func() error { return ledger.Remove(s) })
}

func (sw *Swap) dropExpired(s *session.Session) error {
	expired, err := describe(s, sw.Names.Expired)
	if expired == nil || !expired.isPrevious() {
		return err
	}
	return drop(s, expired)
}

// drop ends the database's sessions first: those of a killed run may still be building an index.
func drop(s *session.Session, db *database) error {
	err := s.Exec(endSessionsSQL(db.oid))
	if err == nil {
		err = s.Exec("DROP DATABASE " + ident(db.name))
	}
	if err != nil {
		return refusal(err, `could not drop database "%s": %w`, db.name, err)
	}
	return nil
}

// refusal formats an error, and marks it as refused if the cause was the server's answer.
func refusal(cause error, format string, args ...any) error {
	if session.IsServerError(cause) {
		return diag.Refusef(format, args...)
	}
	return fmt.Errorf(format, args...)
}
