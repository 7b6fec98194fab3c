package plainselect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Options are the user's, and those of one reading of a script.
type Options struct {
	dump.Options
	// LedgerDatabase is the one that the user names, under --resume.
	LedgerDatabase string

	// Refiner, if set, applies pgrush's own options. Refined, if set, is what it made of an earlier reading.
	Refiner *rewrite.Refiner
	Refined *selection.Selection
	// ReadsThrough says that no data will be read, so all entries may be judged before any is handed out.
	ReadsThrough bool
	// Spool has all entries judged before any is handed out, even if their data must wait in a temporary file.
	Spool bool
}

// judge applies the options to one entry after another.
type judge struct {
	opts     Options
	info     func() plain.Info
	selector *selection.Selector

	databases         []string // that the script connects to
	drops, creates    bool     // the script has statements that do, for --clean and --create
	seen              []step
	stateful          *plain.Connection
	pastPreData       bool
	leftOut, firstOut int64 // entries of unknown type, and the first one's line
}

func newJudge(opts Options, info func() plain.Info) *judge {
	selectOptions := opts.Select
	selectOptions.Create = opts.FollowsScript()
	return &judge{opts: opts, info: info, selector: selection.NewSelector(selectOptions)}
}

// see returns an entry as an item, or nil for a command.
func (j *judge) see(e *plain.Entry) (*selection.Item, error) {
	if e.Origin == plain.Command {
		return nil, j.command(e)
	}
	it := &selection.Item{Entry: e.TOC, Kind: e.Subject, Text: e.Text, Database: e.Connection.Database, Standalone: e.Standalone || e.Origin == plain.Global}
	if j.inScope(e) {
		j.choose(e, it)
	}
	if e.Origin != plain.Headed || it.IsDatabase() {
		it.Kind = kind.Unknown // to the engine it is just SQL that keeps its place
	}
	if it.Wanted() && (e.Text.Class == stmt.Stateful || j.stateful == e.Connection) {
		e.Text.Class, j.stateful = stmt.Stateful, e.Connection
	}
	if e.Origin == plain.Drop {
		j.tolerateMissing(e, it)
	}
	j.selector.Add(it)
	j.seen = append(j.seen, step{e, it})
	return it, j.check(e, it)
}

// isAboutDatabase reports whether an entry creates, alters or drops a database, which its tag then names.
func isAboutDatabase(e *plain.Entry) bool {
	subject, _ := kind.OfStatement(e.TOC.Desc)
	return e.Subject == kind.Database || e.Subject == kind.DatabaseProperties || e.Origin == plain.Global && subject == kind.Database
}

func (j *judge) inScope(e *plain.Entry) bool {
	wanted := j.opts.FromDatabase
	is := func(name string) bool {
		return name == wanted || e.Connection.Session.Dialect.Encoding.ToUTF8(name) == wanted
	}
	switch {
	case wanted == "":
		return true
	case isAboutDatabase(e):
		return j.opts.Statements.Create && is(e.TOC.Tag)
	}
	return is(e.Connection.Database)
}

func (j *judge) choose(e *plain.Entry, it *selection.Item) {
	opts := &j.opts
	switch {
	case e.Origin == plain.Drop && e.Subject == kind.Database && (opts.Narrows || opts.FromDatabase != ""):
		// Nobody who asks for a part expects to lose the whole.
		it.Schema = opts.Statements.Create && opts.Statements.Clean
	case e.Origin == plain.Drop && e.Subject.General() == kind.Function:
		j.chooseRoutineDrop(e, it)
	case e.Origin != plain.Unheaded:
		j.selector.Judge(it)
	case e.Implied != nil && j.chooseImplied(e, it):
	case opts.Narrows && !opts.Select.UseList:
		if j.leftOut == 0 {
			j.firstOut = e.Text.Line
		}
		j.leftOut++
	case j.selector.Listed(it):
		it.Schema, it.Data = !it.HadDumper, it.HadDumper
	}
}

func (j *judge) command(e *plain.Entry) error {
	database := e.Connection.Database
	if e.Command.Action != psql.Connect || e.Connection.Interlude {
		return nil
	}
	if database != "" && !slices.Contains(j.databases, database) {
		j.databases = append(j.databases, database)
	}
	if j.opts.Statements.SingleTransaction && j.opts.FollowsScript() {
		return psql.Refusef(e.Text.Line, `one transaction cannot span \connect; leave out -1 (--single-transaction), or pick one database with --from-database`)
	}
	return j.checkDestination(e)
}

// checkDestination refuses to guess where a part of a script that has its own databases should go.
func (j *judge) checkDestination(e *plain.Entry) error {
	opts := &j.opts
	if opts.OneDatabase != "" && opts.Purpose == dump.Restoring && opts.FollowsScript() {
		return psql.Refusef(e.Text.Line, "the script has databases or roles of its own, and %s works in the database of -d; "+
			"pass --from-database=NAME, without -C (--create), to take one database from it", opts.OneDatabase)
	}
	if opts.FollowsScript() || opts.FromDatabase != "" || opts.Purpose == dump.Scripting && !j.info().Cluster && len(j.databases) <= 1 {
		return nil
	}
	return psql.Refusef(e.Text.Line, "the script has databases of its own, and only some entries are selected; "+
		"pass --from-database=NAME to take them from one database, or -C (--create) to create and fill the script's")
}

// check refuses an entry that shows that an option cannot be honoured.
func (j *judge) check(e *plain.Entry, it *selection.Item) error {
	opts, line := &j.opts, e.Text.Line
	if opts.Purpose.IsHarmless() && !opts.Narrows {
		return nil
	}
	if !j.info().Dumped && opts.NeedsHeaders {
		return diag.Refusef("the script lacks the comments by which pg_dump says what each statement is, so options that select or change entries " +
			"cannot work; leave them out, or pick lines with -l and -L")
	}
	j.drops = j.drops || e.Origin == plain.Drop && (e.Subject != kind.Database || opts.FollowsScript())
	j.creates = j.creates || isAboutDatabase(e) && e.Origin != plain.Drop
	if isAboutDatabase(e) || e.Origin == plain.Global {
		if err := j.checkDestination(e); err != nil {
			return err
		}
	}
	switch {
	case !it.Wanted() || opts.Purpose.IsHarmless():
	case e.Origin == plain.Headed && opts.Statements.Clean && !j.drops:
		return diag.Refusef("the dump has no drop statements for what is selected, so -c (--clean) cannot work; " +
			"restore into a new database, or dump again with --clean")
	case e.Origin == plain.Headed && opts.Statements.Create && !j.creates && !j.info().Cluster:
		return diag.Refusef("the dump does not create its database, so -C (--create) cannot work; create one and name it with -d, or dump again with --create")
	case refusesTransaction(e) && opts.Statements.SingleTransaction:
		return psql.Refusef(line, "this statement cannot run in a transaction; leave out -1 (--single-transaction), or pick one database with --from-database")
	case (refusesTransaction(e) || e.Text.Class == stmt.Stateful) && opts.Statements.TransactionSize > 0:
		return psql.Refusef(line, "this statement must run outside pgrush's transactions; leave out --transaction-size")
	case opts.Load.Resume && j.dropsLedger(e):
		return psql.Refusef(line, "the script drops database %q, where --resume keeps its ledger; name one with -d that the script leaves alone", opts.LedgerDatabase)
	case e.Text.Class == stmt.Stateful && opts.HookBeforeData && !j.pastPreData:
		return psql.Refusef(line, "from here on the script may rely on the state of its session, so --sql-before-data cannot run in between; "+
			"move the statement to --sql-before, or the file's SQL into the script")
	}
	j.pastPreData = j.pastPreData || it.Wanted() && it.FollowsPreData()
	return nil
}

// refusesTransaction takes no table for a partitioned one. If one is, the server refuses, and the transaction is rolled back.
func refusesTransaction(e *plain.Entry) bool {
	return e.Text.Class == stmt.Bare && slices.ContainsFunc(e.Text.Statements, func(st psql.Statement) bool {
		return stmt.RefusesTransaction(e.Connection.Session.Dialect, st.SQL, func(string, bool) bool { return false })
	})
}

// dropsLedger also knows from the first drop of pg_dumpall --clean that the two databases which every server has will follow.
func (j *judge) dropsLedger(e *plain.Entry) bool {
	database := j.opts.LedgerDatabase
	if j.info().Cluster && j.opts.FromDatabase == "" && (database == "postgres" || database == "template1") {
		subject, drops := kind.OfStatement(e.TOC.Desc)
		return drops && (subject != kind.Unknown || e.Origin == plain.Global)
	}
	return e.Origin == plain.Drop && e.Subject == kind.Database && (e.TOC.Tag == database || e.Connection.Session.Dialect.Encoding.ToUTF8(e.TOC.Tag) == database)
}

// finish follows the last entry.
func (j *judge) finish() error {
	if wanted := j.opts.FromDatabase; wanted != "" && !slices.ContainsFunc(j.selector.Selection.Items, (*selection.Item).Wanted) && !slices.Contains(j.databases, wanted) {
		if len(j.databases) == 0 {
			return diag.Refusef("the script connects to no database of its own; leave out --from-database")
		}
		var names []string
		for _, name := range j.databases {
			names = append(names, strconv.Quote(name))
		}
		return diag.Refusef("the script has no database %q; it has %s", wanted, strings.Join(names, ", "))
	}
	if j.leftOut > 0 {
		j.opts.Notify.Warn(fmt.Sprintf("SQL that is not part of any of pg_dump's entries is left out, first at line %d", j.firstOut),
			"-l lists it as entries of type SQL, and -L can pick them")
	}
	return j.selector.Finish()
}
