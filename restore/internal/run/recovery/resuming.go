package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The SQLSTATEs of a database that is not there, or was being dropped.
const (
	missingDatabase = "3D000"
	invalidDatabase = "55000"
)

const connectionCheck = "client_connection_check_interval"

// Settings make our server processes notice soon that we are gone, since the next run waits for them.
var Settings = []session.Setting{
	{Name: connectionCheck, Value: strconv.Itoa(ledger.ConnectionCheckMilliseconds)},
	{Name: "tcp_keepalives_idle", Value: "30"},
	{Name: "tcp_keepalives_interval", Value: "10"},
}

// Resuming is the Strategy of --resume.
type Resuming struct {
	cfg Config
	// database is the entry that --create makes the database from, if any.
	database *selection.Item

	guard   *session.Session // idle, and holds the lock that keeps other runs out
	pinging sync.Mutex       // workers join side by side
	// former is the server processes of earlier attempts, which a network fault may have left running.
	former           []uint32
	warnedOfDecoding bool
}

// NewResuming returns the strategy that keeps a ledger.
func NewResuming(cfg Config) *Resuming {
	r := &Resuming{cfg: cfg, database: DatabaseItem(cfg.Items)}
	cfg.Ledgers.enter(&r.cfg)
	return r
}

// DatabaseItem returns the entry that --create makes the database from, or nil.
func DatabaseItem(items []*selection.Item) *selection.Item {
	if i := slices.IndexFunc(items, func(it *selection.Item) bool { return it.Kind == kind.Database }); i >= 0 {
		return items[i]
	}
	return nil
}

func (r *Resuming) Connect(ctx context.Context) (*session.Session, error) {
	r.former = r.cfg.Opener.Backends()
	if r.database == nil {
		return r.open(ctx, "", func(leader *session.Session) error { return r.takeUpLedger(ctx, leader) })
	}
	if r.cfg.Items[0] != r.database {
		return nil, diag.Refusef("--resume with --create needs the DATABASE entry first: move it to the top of the list")
	}
	// The ledger is in the archive's database, if an earlier run got that far.
	var leader *session.Session
	err := r.findDatabase(ctx)
	if err == nil {
		leader, err = r.open(ctx, r.database.Tag, func(leader *session.Session) error { return r.inspectCreated(ctx, leader) })
	}
	switch state := r.cfg.Journal.State(); {
	case isMissingDatabase(err):
		r.cfg.Journal.Replace(nil, r.cfg.Selection)
		r.cfg.Journal.SetState(journal.InMemory)
	case err != nil || state == journal.Continued || state == journal.Removed:
		return leader, err
	default:
		leader.Close()
		r.unlock()
	}
	r.cfg.Journal.ForgetUnkeyed()
	return r.openLeader(ctx, "")
}

var errNoDatabase = errors.New("the database does not exist")

// findDatabase asks for the database of --create before any login there. A
// pooler hides why a login failed, and holds the failure against the next ones.
func (r *Resuming) findDatabase(ctx context.Context) error {
	s, _, err := r.cfg.Opener.OpenLeader(ctx, "")
	if err != nil {
		return err
	}
	defer s.Close()
	exists, err := r.cfg.hasDatabase(s, r.database.Tag)
	switch {
	case session.IsServerError(err):
		return nil // the login will tell
	case err == nil && !exists:
		return errNoDatabase
	}
	return err
}

func isMissingDatabase(err error) bool {
	_, dialing := errors.AsType[*session.DialError](err)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	return errors.Is(err, errNoDatabase) || dialing && refused && (refusal.Code == missingDatabase || refusal.Code == invalidDatabase)
}

// open connects a leader, locks its database, and then prepares it.
func (r *Resuming) open(ctx context.Context, database string, prepare func(leader *session.Session) error) (*session.Session, error) {
	leader, err := r.openLeader(ctx, database)
	if err != nil {
		return nil, err
	}
	err = r.lock(ctx, leader)
	if err == nil {
		err = r.takeOverLedger(leader)
	}
	if err == nil {
		err = prepare(leader)
	}
	if err != nil {
		leader.Close()
		return nil, err
	}
	return leader, nil
}

// openLeader refuses a transaction pooler, even in the database from which --create makes its own.
func (r *Resuming) openLeader(ctx context.Context, database string) (*session.Session, error) {
	leader, err := r.cfg.OpenLeader(ctx, database)
	if err == nil && leader.Pooled() {
		leader.Close()
		return nil, diag.Refusef("--resume cannot work through a transaction pooler, because it needs locks that outlast a transaction: " +
			"connect to the server directly or through a pool in session mode, or leave out --resume")
	}
	return leader, err
}

func (r *Resuming) lock(ctx context.Context, leader *session.Session) error {
	guard, err := r.cfg.Opener.Open(ctx)
	if err != nil {
		return err
	}
	r.guard = guard
	return ledger.Lock(guard, leader, r.former, func() { r.cfg.Notify.Info("waiting for server processes that an earlier run left") })
}

func (r *Resuming) unlock() {
	if r.guard != nil {
		r.guard.Close()
		r.guard = nil
	}
}

// inspectCreated looks at the database of --create, which exists already.
func (r *Resuming) inspectCreated(ctx context.Context, leader *session.Session) error {
	if err := r.takeUpLedger(ctx, leader); err != nil {
		return err
	}
	if r.cfg.Journal.State() != journal.InMemory || r.cfg.Generator.Options().Clean {
		return nil
	}
	adoptable, err := isAsCreated(leader, stmt.Options(r.cfg.Generator.Dialect(), r.database.Defn))
	if err != nil {
		return err
	}
	if adoptable {
		r.cfg.Journal.SetState(journal.Adopting)
	}
	return r.refuseOccupied(leader)
}

// takeUpLedger sets the journal's state and content from the leader's database.
func (r *Resuming) takeUpLedger(ctx context.Context, leader *session.Session) error {
	j := r.cfg.Journal
	found, err := ledger.Read(leader)
	switch {
	case err != nil:
		return err
	case found == nil && (j.State() == journal.Removing || j.State() == journal.Removed):
		j.SetState(journal.Removed)
		return nil
	case found == nil:
		j.Replace(nil, r.cfg.Selection)
		j.SetState(journal.InMemory)
		return nil
	}
	if err := r.cfg.checkIdentity(found); err != nil {
		return err
	}
	j.SetState(journal.Continued)
	r.cfg.Notify.Info(fmt.Sprintf("continuing from a ledger of %d finished steps", len(found.Records)))
	unseen := j.Replace(found.Records, r.cfg.Selection)
	if err := r.readyForWriting(leader, found, r.cfg.Identity.Identity); err != nil {
		return err
	}
	if found.RanLastHook() {
		r.warnOfLateCrash(found)
		j.ReportAgain(unseen)
		return nil
	}
	if r.cfg.BeforeProofs != nil {
		if err := r.cfg.BeforeProofs(ctx, leader); err != nil {
			return err
		}
	}
	cat, err := catalog.Read(leader, leader.Server())
	if err != nil {
		return err
	}
	if err := r.repair(ctx, leader, cat, found.Crashed); err != nil {
		return err
	}
	if err := r.refuseOutdated(leader, cat, found); err != nil {
		return err
	}
	j.ReportAgain(unseen)
	return nil
}

// warnOfLateCrash is all that can be done: rows that were loaded again would miss --sql-after, which may have masked them.
func (r *Resuming) warnOfLateCrash(found *ledger.Ledger) {
	if found.Crashed && found.RanLastHook() {
		r.cfg.Notify.Warn("the server has crashed since --sql-after ran, so any unlogged tables are empty", "start over if you need their rows")
	}
}

// An archive is known as a whole when the run connects, and the user has asked for the ledger.

func (r *Resuming) Vet(context.Context, *task.Runner, []*selection.Item) error       { return nil }
func (r *Resuming) Admit(context.Context, *session.Session, []*selection.Item) error { return nil }
func (r *Resuming) Clear(*task.Runner) error                                         { return nil }
func (r *Resuming) MakeWay(context.Context, *task.Runner) error                      { return nil }
func (r *Resuming) Keep(*task.Runner, []*selection.Item) error                       { return nil }

// Begin creates the ledger, unless there is one or its database is yet to be created.
func (r *Resuming) Begin(leader *session.Session) error {
	if r.cfg.Journal.State().HasLedger() || r.database != nil {
		return nil
	}
	return r.startLedger(leader)
}

func (r *Resuming) startLedger(leader *session.Session) error {
	if err := r.refuseOccupied(leader); err != nil {
		return err
	}
	return r.createLedger(leader, r.cfg.Identity.Identity, r.cfg.Journal.Records())
}

func (r *Resuming) createLedger(leader *session.Session, id ledger.Identity, records []ledger.Record) error {
	decoded, err := r.isDecoded(leader)
	if err != nil {
		return err
	}
	err = leader.CommitDurably(func() error { return ledger.Create(leader, id, records, decoded) })
	if err == nil {
		r.cfg.Journal.SetState(journal.Started)
	}
	return err
}

func (r *Resuming) EnterDatabase(ctx context.Context, name string) (*session.Session, error) {
	if !r.cfg.Journal.State().HasLedger() {
		return r.open(ctx, name, r.startLedger)
	}
	leader, err := r.openLeader(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := r.takeOverLedger(leader); err != nil {
		leader.Close()
		return nil, err
	}
	return joined(leader, nil)
}

// takeOverLedger leaves alone one that a run with another --role has made, and that will be refused.
func (r *Resuming) takeOverLedger(leader *session.Session) error {
	if r.cfg.Generator.Options().Role != "" {
		return nil
	}
	return ledger.HandOver(leader)
}

func (r *Resuming) Rejoin(ctx context.Context) (*session.Session, error) { return r.Join(ctx) }

func (r *Resuming) Join(ctx context.Context) (*session.Session, error) {
	s, err := r.cfg.Opener.Open(ctx)
	if err != nil {
		return nil, err
	}
	// After a crash that no worker has noticed yet, this one would build on work that is lost, and record the result.
	if err := r.pingGuard(); err != nil {
		s.Close()
		return nil, err
	}
	return joined(s, nil)
}

func (r *Resuming) pingGuard() error {
	r.pinging.Lock()
	defer r.pinging.Unlock()
	return r.guard.Exec("SELECT")
}

// joined makes a new session one that a later run must wait for.
func joined(s *session.Session, err error) (*session.Session, error) {
	if err == nil {
		s.SendWithNext(ledger.JoinSQL)
	}
	return s, err
}

// Finish drops the ledger.
func (r *Resuming) Finish(_ context.Context, leader *session.Session) error {
	if !r.cfg.Journal.State().HasLedger() {
		return leader.MakeDurable()
	}
	r.cfg.Journal.SetState(journal.Removing)
	return leader.CommitDurably(func() error { return ledger.Remove(leader) })
}

// End leaves what is not whole for the next attempt to repair.
func (r *Resuming) End(context.Context) {
	r.cfg.Journal.TakeUndo()
	r.unlock()
}

// isAsCreated reports whether a session's database is what CREATE DATABASE with
// the given options would have left: empty, and with the same encoding and locale.
func isAsCreated(s *session.Session, o map[string]string) (bool, error) {
	found, err := s.Query(`SELECT pg_catalog.pg_encoding_to_char(encoding), datcollate, datctype,
	CASE j ->> 'datlocprovider' WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
	coalesce(j ->> 'datlocale', j ->> 'daticulocale'), j ->> 'daticurules', (SELECT spcname FROM pg_catalog.pg_tablespace WHERE oid = dattablespace)
FROM pg_catalog.pg_database d, pg_catalog.to_jsonb(d) j WHERE datname = pg_catalog.current_database() AND NOT EXISTS (
	SELECT FROM pg_catalog.pg_class WHERE oid >= 16384 UNION ALL SELECT FROM pg_catalog.pg_proc WHERE oid >= 16384
	UNION ALL SELECT FROM pg_catalog.pg_largeobject_metadata)`)
	if len(found) == 0 {
		return false, err
	}
	want := []string{
		o["ENCODING"], cmp.Or(o["LC_COLLATE"], o["LOCALE"]), cmp.Or(o["LC_CTYPE"], o["LOCALE"]), cmp.Or(o["LOCALE_PROVIDER"], "libc"),
		cmp.Or(o["ICU_LOCALE"], o["BUILTIN_LOCALE"]), o["ICU_RULES"], cmp.Or(o["TABLESPACE"], "pg_default"),
	}
	return slices.Equal(found[0], want), nil
}
