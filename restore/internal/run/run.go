// Package run takes a dump into a target, database by database.
//
// The engine works in one database. An archive has one, but a script may visit many:
// pg_dumpall's output has the roles and then every database of a server. So each is one
// run of the engine, which pulls that database's parts as it goes. This package holds what
// comes before and between those: the precheck, where each one goes, what happens if its
// database is missing, and the ledgers of those that are done.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/lockout"
	"github.com/pgrush/pgrush/restore/internal/run/roles"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/option"
)

// Config is one restore.
type Config struct {
	Dump       source.Dump
	Statements option.Statements
	// Engine is what the engines of all databases share. New adds what the Dump tells.
	Engine engine.Config
	// Ask is the target's.
	Ask dump.Ask
	// Damaged shows what the precheck has found in one entry.
	Damaged func(message string)
	// Done follows each engine, or its preview. Failures that belong to none come as one without entries.
	Done func(engine.Account)
}

// Restore is the state between the engines.
type Restore struct {
	cfg    Config
	server *server
	start  source.About // as the dump was opened

	stopOnError bool // as the script has set it
	prechecked  bool
	keptLedgers bool
	visited     []string // databases that runs have reached, in order; "" is the user's
	missing     []string
	kept        map[string]string // why each database could not be dropped
	leftTarget  bool              // the script has dropped the user's database
	move        *move             // that ends the current run
	roles       *roles.Fitter     // nil until the dump has one
	held        lockout.Held

	mu          sync.Mutex
	current     *engine.Engine
	finished    totals // of the earlier runs
	rereadBytes int64  // by the precheck
}

// New prepares a restore.
func New(cfg Config) *Restore {
	r := &Restore{cfg: cfg, start: cfg.Dump.About(), kept: map[string]string{}}
	shared := &r.cfg.Engine
	if r.start.Plain {
		shared.Notify.Warn = warnOnce(shared.Notify.Warn)
	}
	shared.Archive, shared.Precheck, shared.ReadAhead, shared.CheckWrapper = cfg.Dump.Input(), r.precheckEntries, r.lendData, r.checkWrapper
	r.server = &server{dial: shared.Dial, notify: shared.Notify}
	return r
}

// warnOnce keeps each part and each database from repeating what the first has said.
func warnOnce(warn func(message, hint string)) func(message, hint string) {
	var said sync.Map
	return func(message, hint string) {
		if _, repeated := said.LoadOrStore(message, true); !repeated {
			warn(message, hint)
		}
	}
}

// Run restores. It returns nil if every entry was tried or its database was reported missing, and the result is durable.
func (r *Restore) Run(ctx context.Context) error {
	defer r.warnOfRoles()
	if err := r.refusePooler(ctx); err != nil {
		return err
	}
	if err := r.precheckAtStart(ctx, true); err != nil {
		return err
	}
	if err := r.checkAgainstRows(ctx); err != nil {
		return err
	}
	for {
		c, err := r.cfg.Dump.NextDatabase(ctx)
		if errors.Is(err, io.EOF) {
			return cmp.Or(r.finish(ctx), r.checkHooksRan())
		}
		if err == nil {
			err = r.database(ctx, c)
		}
		if err != nil {
			return err
		}
	}
}

// checkHooksRan is for a script that made no run, and so had no place for them.
func (r *Restore) checkHooksRan() error {
	if hooks := r.cfg.Engine.Hooks; len(hooks) > 0 && len(r.visited) == 0 {
		return diag.Refusef("nothing is selected from the script, so %s did not run", hooks[0])
	}
	return nil
}

func (r *Restore) database(ctx context.Context, c *dump.Database) error {
	if c.Generator == nil {
		_, err := r.nextPart(ctx, c, "") // for its commands
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	database, err := r.databaseOf(ctx, c)
	if err != nil || slices.Contains(r.missing, database) {
		return err
	}
	if hooks := r.cfg.Engine.Hooks; len(hooks) > 0 && len(r.visited) > 0 {
		return psql.Refusef(c.Line, "the script connects a second time, and %s has run already; restore the rest without it", hooks[0])
	}
	if reason, kept := r.kept[c.Name]; kept && !c.Interlude {
		return r.avoidKept(c, reason)
	}
	err = r.run(ctx, c, database, nil)
	for err == nil && r.move != nil {
		moved := r.move
		r.move = nil
		err = r.run(ctx, c, moved.lobby, &moved.part)
	}
	return err
}

// run restores a connection's parts in one database. It starts with the one given, if any.
func (r *Restore) run(ctx context.Context, c *dump.Database, database string, first *dump.Part) error {
	if c.Whole {
		if _, err := r.fit(ctx, c, r.cfg.Dump.Selection().Ordered()); err != nil {
			return err
		}
	}
	e := r.newEngine(ctx, c, database, func(ctx context.Context) (dump.Part, error) {
		if part := first; part != nil {
			first = nil
			return *part, nil
		}
		return r.nextPart(ctx, c, database)
	})
	r.begin(e)
	err := e.Run(ctx)
	r.end(e)
	account := e.Account()
	account.Database = database
	r.cfg.Done(account)
	r.noteKeptDatabases(c, account.Results)
	if refusal := databaseRefusal(err); refusal != nil && database != "" && e.Selected() == 0 {
		return r.skip(c, refusal)
	}
	r.visited = append(r.visited, database)
	return err
}

func (r *Restore) newEngine(ctx context.Context, c *dump.Database, database string, next engine.NextPart) *engine.Engine {
	cfg := r.cfg.Engine
	cfg.Selection, cfg.Generator, cfg.FirstVerbatim = r.cfg.Dump.Selection(), c.Generator, c.FirstVerbatim
	cfg.Dial = r.server.dialTo(database)
	cfg.SpansDatabases = func() bool {
		r.keptLedgers = r.keptLedgers || r.soFar(ctx).Waiting
		return r.keptLedgers
	}
	if !c.Whole {
		cfg.NextPart = next
	}
	return engine.New(cfg)
}

func (r *Restore) soFar(ctx context.Context) plainselect.Outlook {
	outlook, _ := r.cfg.Dump.Look(ctx, source.SoFar) // it reads nothing, so it cannot fail
	return outlook
}

// nextPart is for the run in a database. All parts before it are done, so it is the time for psql's commands.
func (r *Restore) nextPart(ctx context.Context, c *dump.Database, database string) (dump.Part, error) {
	for r.move == nil {
		part, err := r.cfg.Dump.NextPart(ctx)
		if err != nil {
			return dump.Part{}, err
		}
		for _, command := range part.Commands {
			if command.Action == psql.Echo {
				r.cfg.Engine.Echo(command.Argument)
			} else {
				r.stopOnError = command.Action == psql.StopOnError
			}
		}
		if err := r.precheckFor(ctx, c, part, true); err != nil {
			return dump.Part{}, err
		}
		lobby, moves, err := r.lobbyFor(ctx, c, database, part)
		if err != nil {
			return dump.Part{}, err
		}
		items, err := r.fit(ctx, c, part.Items)
		next := dump.Part{Items: items, ExitOnError: r.stopOnError}
		if err == nil && moves {
			r.move = &move{next, lobby}
		} else if err != nil || len(items) > 0 {
			return next, err
		}
	}
	return dump.Part{}, io.EOF
}

// databaseRefusal returns the server's word that a database is missing, closed or forbidden, or nil.
func databaseRefusal(err error) *pgconn.PgError {
	_, dialing := errors.AsType[*session.DialError](err)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if dialing && refused && slices.Contains([]string{"3D000", "55000", "42501"}, refusal.Code) {
		return refusal
	}
	return nil
}

// skip reports a database that cannot be reached. Only pg_dumpall's are known
// not to need each other, so any other script stops there, as under psql.
func (r *Restore) skip(c *dump.Database, refusal *pgconn.PgError) error {
	message := fmt.Sprintf(`could not connect to database "%s"`, c.Generator.Encoding().ToUTF8(c.Name))
	if !r.cfg.Dump.About().Cluster {
		return fmt.Errorf("line %d: %s: %s", c.Line, message, refusal.Message)
	}
	return r.leaveOut(c, message, refusal.Message)
}

// leaveOut reports one of pg_dumpall's databases as lost.
func (r *Restore) leaveOut(c *dump.Database, message, reason string) error {
	r.missing = append(r.missing, c.Name)
	failure := diag.Failure{Message: message + ", so none of its entries is restored: " + reason, Line: c.Line, DataLost: true}
	r.cfg.Engine.Fail(nil, failure)
	r.cfg.Done(engine.Account{Results: journal.Results{Failed: []journal.Outcome{{Failures: []diag.Failure{failure}}}}})
	if r.stopOnError || r.cfg.Engine.Load.ExitOnError {
		return &journal.StopError{Message: failure.Message}
	}
	return nil
}

// finish connects if no run has, so that a wrong address is an error even where nothing is selected.
func (r *Restore) finish(ctx context.Context) error {
	if len(r.visited) == 0 {
		_, err := r.server.facts(ctx)
		return err
	}
	return r.removeLedgers(ctx)
}

// removeLedgers goes in the script's order. If it is cut short, a later run
// then starts over or refuses; it never takes a first database for done and a later one for new.
func (r *Restore) removeLedgers(ctx context.Context) error {
	if !r.keptLedgers || !r.cfg.Engine.Load.Resume { // without Resume, the caller removes only those that the run started
		return nil
	}
	for i, database := range r.visited {
		if slices.Contains(r.visited[:i], database) {
			continue
		}
		// The script may have dropped a database that it had visited.
		if err := r.server.removeLedger(ctx, database); err != nil && databaseRefusal(err) == nil {
			return err
		}
	}
	return nil
}

// Preview plans each run and changes nothing. Only the user's own database is there to be checked.
func (r *Restore) Preview(ctx context.Context, checkTarget bool, loads func(engine.Account, []engine.LoadPreview)) error {
	defer r.warnOfRoles()
	if checkTarget {
		if err := r.refusePooler(ctx); err != nil {
			return err
		}
	}
	if err := r.precheckAtStart(ctx, checkTarget); err != nil {
		return err
	}
	for {
		c, err := r.cfg.Dump.NextDatabase(ctx)
		switch {
		case errors.Is(err, io.EOF) && checkTarget:
			return r.checkAgainstRows(ctx)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if c.Generator == nil {
			continue
		}
		e := r.newEngine(ctx, c, "", func(ctx context.Context) (dump.Part, error) {
			part, err := r.cfg.Dump.NextPart(ctx)
			if err != nil {
				return dump.Part{}, err
			}
			if checkTarget {
				if part.Items, err = r.fit(ctx, c, part.Items); err != nil {
					return dump.Part{}, err
				}
			}
			return dump.Part{Items: part.Items}, r.precheckFor(ctx, c, part, checkTarget)
		})
		planned, err := e.Preview(ctx, checkTarget && c.Name == "")
		if err != nil {
			return err
		}
		r.end(e)
		account := e.Account()
		loads(account, planned)
		r.cfg.Done(account)
	}
}
