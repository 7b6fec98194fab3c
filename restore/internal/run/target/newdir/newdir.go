// Package newdir is the target that starts without a server: a new data directory.
//
// Package datadir makes the cluster and runs its private server. This package does the SQL
// around the restore: the database, the roles and tablespaces that the dump expects, and ANALYZE.
package newdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/run/pages"
	"github.com/pgrush/pgrush/restore/internal/run/room"
	"github.com/pgrush/pgrush/restore/internal/run/target"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
	"github.com/pgrush/pgrush/restore/internal/server/connect"
	"github.com/pgrush/pgrush/restore/internal/server/datadir"
	"github.com/pgrush/pgrush/restore/internal/server/programs"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/option"
	"github.com/pgrush/pgrush/uring"
)

// Config is the options of a Target.
type Config struct {
	Cluster datadir.Config
	// Bin and Database are empty unless the user names them.
	Bin, Database string
	FromDatabase  string
	Statements    option.Statements
	// HasGlobals says that roles and tablespaces may come from a file of their own.
	HasGlobals bool
	// OwnSQL returns the statements of the user's files, once they are read.
	OwnSQL func() []string
	// Pages is nil if the server does all the work. The target adds its Files and its Queue.
	Pages   *pages.Config
	Backend uring.Backend
	DryRun  bool
	// Inspect, if set, is given the restored cluster, which is then not kept.
	Inspect func(context.Context, Restored) error
	// Fail reports the error of an entry that the target runs itself. Its own error ends the run.
	Fail   func(*selection.Item, diag.Failure) error
	Notify diag.Sink
}

// Restored is a cluster whose server still runs.
type Restored struct {
	Dial session.Dial
	// Databases are all that take connections. The restore connected to First, and was about Main.
	Databases   []string
	First, Main string
	Install     programs.Install
}

// Target is a new data directory.
type Target struct {
	cfg      Config
	cluster  *datadir.Cluster
	installs []programs.Install
	install  programs.Install

	dump     source.Dump
	database database
	server   *target.Server // nil until it runs
	dial     session.Dial
	queue    *uring.Queue
	pages    *pages.Writer

	prepare    sync.Once
	prepareErr error
	// seenTo holds the statements and warnings that have been given, and created those statements that have created something.
	seenTo, created nameSet
	superusers      nameSet // that the dump has made
	// fault is the first failure that the machine caused, and not the dump.
	fault atomic.Pointer[diag.Failure]
}

// New does nothing yet.
func New(cfg Config) *Target { return &Target{cfg: cfg} }

func (t *Target) Fresh() bool { return true }

func (t *Target) Reserve(ctx context.Context) (err error) {
	if t.cluster, err = datadir.New(t.cfg.Cluster); err != nil {
		return err
	}
	if t.installs, err = programs.Find(t.cfg.Bin); err != nil || t.cfg.DryRun {
		return err
	}
	if t.queue, err = uring.New(t.cfg.Backend, queueDepth); err != nil {
		return err
	}
	if cfg := t.cfg.Pages; cfg != nil {
		cfg.Files, cfg.Queue = t.cluster, t.queue
		if t.pages, err = pages.New(*cfg); err != nil {
			return err
		}
	}
	return t.cluster.Reserve(ctx)
}

const queueDepth = 64

// Ask finds nothing before the server runs, as it would in an empty database.
func (t *Target) Ask(ctx context.Context, database, sql string) ([][]string, error) {
	if t.server == nil {
		return nil, nil
	}
	return t.server.Ask(ctx, database, sql)
}

func (t *Target) Room(context.Context, int64) room.Room {
	if len(t.cfg.Cluster.Tablespaces) > 0 {
		return room.Room{NewCluster: true}
	}
	r := room.At(t.cluster.Place())
	r.NewCluster = true
	return r
}

func (t *Target) Open(ctx context.Context, d source.Dump) (target.Way, error) {
	known, err := d.Look(ctx, source.ToData)
	if err != nil {
		return target.Way{}, err
	}
	t.dump, t.database = d, t.cfg.databaseOf(d, known.Selection)
	t.install = programs.Choose(t.installs, programs.MajorOf(d.About().ServerVersion))
	if err := t.refuseUnusedTablespaces(known); err != nil || t.cfg.DryRun {
		return target.Way{IsLocal: func() bool { return true }, Server: t.describeServer(), Outlook: t.outlook()}, err
	}
	// SQL that is not pg_dump's own could change any row.
	if t.pages != nil && !d.About().Plain && len(t.cfg.OwnSQL()) == 0 {
		t.pages.Expect(d.About().Dialect, known.Selection.Items)
	}
	t.cfg.Notify.Info("making a new cluster with " + t.describeServer())
	if err := t.cluster.Create(ctx, t.install, t.database.locale); err != nil {
		return target.Way{}, err
	}
	if err := t.cluster.Start(ctx); err != nil {
		return target.Way{}, err
	}
	return t.connect(ctx, d)
}

func (t *Target) outlook() *pages.Outlook {
	if t.cfg.Pages == nil {
		return nil
	}
	return &pages.Outlook{Major: programs.MajorOf(t.install.Version), Bytewise: t.cluster.WouldSortByBytes(t.database.locale), EvenSmall: t.cfg.Pages.EvenSmall}
}

func (t *Target) describeServer() string {
	return fmt.Sprintf("PostgreSQL %s in %s", t.install.Version, t.install.Dir)
}

func (t *Target) connect(ctx context.Context, d source.Dump) (target.Way, error) {
	// These beat the settings that the dump gives a database or the superuser.
	const options = "-c default_transaction_read_only=off -c role=none"
	t.server = target.NewServer(connect.Settings{
		Database: "dbname=" + sqltext.ConnectionValue(t.database.first) + " options=" + sqltext.ConnectionValue(options),
		Host:     t.cluster.SocketDir(), Port: datadir.Port, User: t.cfg.Cluster.Superuser, Private: true,
	}, t.cfg.Notify)
	way, err := t.server.Open(ctx, d)
	direct := way.Dial
	t.dial = func(ctx context.Context, database string) (session.Conn, error) {
		conn, err := direct(ctx, database)
		if err != nil {
			return nil, err
		}
		return &adaptingConn{Conn: conn, target: t}, nil
	}
	way.Lobby = func(ctx context.Context, database string) (session.Conn, error) {
		return t.dial(ctx, cmp.Or(database, "postgres"))
	}
	// The database waits for the first connection, since its owner and its tablespace may come from --globals.
	way.Dial = func(dialing context.Context, database string) (session.Conn, error) {
		if t.prepare.Do(func() { t.prepareErr = t.createDatabase(ctx) }); t.prepareErr != nil {
			return nil, t.prepareErr
		}
		return t.dial(dialing, database)
	}
	way.Provide, way.Observe, way.Pages = t.provide, t.observe, t.pages
	return way, err
}

// observe ends the run at a failure after which the directory could not be whole, however the rest went.
func (t *Target) observe(f diag.Failure) {
	const diskFull, ioError = "53100", "58030"
	// A quota or a limit on file sizes has no code of its own. The private server speaks English.
	const internalError = "XX000"
	atLimit := f.SQLState == internalError && (strings.HasPrefix(f.Message, "could not extend file") || strings.HasPrefix(f.Message, "could not write"))
	if (f.SQLState == diskFull || f.SQLState == ioError || atLimit) && t.fault.CompareAndSwap(nil, &f) {
		t.cluster.Abort()
	}
}

func (t *Target) in(database string) admin.Database {
	return admin.Database{Dial: t.dial, Name: database}
}

func (t *Target) Finish(ctx context.Context, outcome target.Outcome) (result target.Result, err error) {
	if err = outcome.Err; err == nil && t.fault.Load() == nil {
		result, err = t.complete(ctx)
	}
	switch fault := t.fault.Load(); {
	case fault != nil:
		err = fmt.Errorf("the disk is full or has failed: %s", fault.Message)
	case errors.Is(err, diag.ErrConnectionLost) && ctx.Err() == nil:
		t.cluster.Abort()
		err = fmt.Errorf("the private server has ended: %s", t.cluster.LastWords())
	}
	return result, errors.Join(err, t.cluster.Close())
}

func (t *Target) complete(ctx context.Context) (target.Result, error) {
	restored, err := t.survey(ctx)
	if err == nil && t.propertiesWait() {
		err = t.applyProperties(ctx)
	}
	if err == nil {
		err = t.analyze(ctx, restored.Databases)
	}
	if err != nil {
		return target.Result{}, err
	}
	if t.cfg.Inspect != nil {
		return target.Result{}, t.cfg.Inspect(ctx, restored)
	}
	name, err := t.settleName(ctx, restored)
	if err == nil {
		err = t.warnOfLeftovers(ctx, name)
	}
	if err == nil {
		t.cfg.Notify.Info("stopping the server, and flushing its files")
		err = t.cluster.Stop(ctx)
	}
	if err == nil {
		err = t.cluster.Publish(ctx, t.queue)
	}
	if err != nil {
		return target.Result{}, err
	}
	return target.Result{Directory: &target.Directory{Path: t.cluster.Path(), Database: name, Version: t.install.Version, Start: t.cluster.StartCommand()}}, nil
}

// warnOfLeftovers says what will surprise the user once the server runs.
func (t *Target) warnOfLeftovers(ctx context.Context, database string) error {
	rows, err := t.in(database).Query(ctx, `SELECT count(*) FILTER (WHERE rolcanlogin AND rolpassword LIKE 'md5%'),
		(SELECT count(*) FROM pg_subscription WHERE subenabled) FROM pg_authid`)
	if err != nil {
		return err
	}
	if count := rows[0][0]; count != "0" {
		t.cfg.Notify.Warn("roles with an MD5 password cannot log in over TCP, which asks for SCRAM; there are "+count, "set their passwords again, or pass --initdb=--auth-host=md5")
	}
	if rows[0][1] != "0" {
		t.cfg.Notify.Warn("the dump has enabled a subscription, which starts to replicate once the server is started", "")
	}
	if t.cluster.HasLostAndFound() {
		t.cfg.Notify.Warn("the data directory holds lost+found, and pg_basebackup fails unless the server may read that", "give it to the directory's owner, or remove it")
	}
	return t.warnOfUnusedTablespaces(ctx, database)
}

func (t *Target) Close() {
	if t.queue != nil {
		_ = t.queue.Close() // it has no error of its own
	}
	if t.pages != nil {
		t.pages.Close()
	}
	if t.cluster == nil {
		return
	}
	if err := t.cluster.Close(); err != nil {
		t.cfg.Notify.Warn(err.Error(), "")
	}
}
