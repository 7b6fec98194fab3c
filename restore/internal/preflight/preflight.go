// Package preflight finds what would go wrong, before anything changes.
//
// pg_restore learns that a target does not suit an archive by failing, and under
// --clean that is after the drops. Here one round trip reads what the target has,
// and a list of checks compares that with the selected entries. A check asks more
// only if it has cause to, so an empty target that suits costs nothing else.
//
// A check reports a Problem along with the entries that it makes fail. The
// archive's dependencies tell what fails with those, and the last check stops a
// run that would drop a table among them. Whatever cannot be read tells nothing:
// a problem may be missed, and is never guessed at. Only a table whose rows could
// be doubled is refused for being unreadable.
package preflight

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/option"
)

// maxWarnings bounds the warnings of one topic.
const maxWarnings = 20

// Input is the restore that is about to begin.
type Input struct {
	Selection *selection.Selection
	Items     []*selection.Item // wanted, in serial order
	Generator *sqlgen.Generator
	Server    *catalog.Server
	Load      option.Load
	Notify    diag.Sink

	// InTransaction says that the session is inside the transaction of -1 or --transaction-size.
	InTransaction bool
	// NewDatabase says that the run goes into an empty database that is like the session's.
	NewDatabase bool

	// Continued says that an earlier run has begun the work, so the target's content is no news.
	Continued bool
	// Undropped reports a table that an earlier part of a script failed to drop, and that will get no rows.
	Undropped func(sqltext.Name) bool

	// Earlier holds what was found for the parts of a script that have run.
	Earlier []*Findings
	// Before and BeforeData hold the statements of --sql-before and --sql-before-data that are yet to run.
	Before, BeforeData []string
	// TryRows is nil if the data cannot be read ahead.
	TryRows RowTrial
	// Visit, if set, lends a connection to another database.
	Visit func(database string, use func(catalog.Querier) error) error
}

// exitsOnError reports whether the first error ends the run, whichever option asks for that.
func (in *Input) exitsOnError() bool {
	statements := in.Generator.Options()
	return in.Load.ExitOnError || statements.SingleTransaction || statements.TransactionSize > 0
}

// check is one look at the target.
type check struct {
	run func(*checker)
	// firstRun says that it does not apply to a restore that has begun.
	firstRun bool
	// anySQL says that it holds even if a script has SQL of unknown effect.
	anySQL bool
}

// checks is in the order of the warnings. Drops are checked before rights: a table that cannot be dropped needs no right to create it.
var checks = []check{
	{run: (*checker).checkDatabase, firstRun: true},
	{run: (*checker).checkRoles, anySQL: true},
	{run: (*checker).checkSchemas},
	{run: (*checker).checkExtensions, anySQL: true},
	{run: (*checker).checkTablespaces, anySQL: true},
	{run: (*checker).checkLocales},
	{run: (*checker).checkReferences},
	{run: (*checker).checkEncoding, anySQL: true},
	{run: (*checker).checkLockTable, anySQL: true},
	{run: (*checker).checkTriggers, anySQL: true},
	{run: (*checker).checkDependants, firstRun: true},
	{run: (*checker).checkRights, firstRun: true},
	{run: (*checker).checkLoads, firstRun: true, anySQL: true},
	{run: (*checker).checkRows, firstRun: true},
	{run: (*checker).checkColumns, firstRun: true},
	{run: (*checker).checkCreatableAgain, firstRun: true},
}

// checker is what the checks share.
type checker struct {
	in      Input
	options *option.Statements
	prober  *catalog.Prober
	target  *target
	found   *Findings
	doom    doom

	// database is the entry that --create makes the database from, or nil.
	database *selection.Item
	// drops holds what --clean drops, and blocked those among them that the server will refuse, by dump id.
	drops, blocked map[int]bool
	// replacesDatabase says that a script drops the database that the items go into.
	replacesDatabase bool
}

// Check warns of each problem. If one stops the run, the error is a refusal, and the findings come with it.
func Check(q catalog.Querier, in Input) (*Findings, error) {
	c := newChecker(q, in, &Findings{Occupied: map[sqltext.Name]bool{}})
	c.target = c.readTarget()
	c.found.Superuser = c.target.superuser
	unknownSQL := slices.ContainsFunc(in.Items, func(it *selection.Item) bool { return it.Text != nil && it.Kind == kind.Unknown })
	for _, next := range checks {
		if (!next.firstRun || !in.Continued) && (next.anySQL || !unknownSQL) {
			next.run(c)
		}
	}
	if c.prober.Err() != nil {
		return nil, c.prober.Err()
	}
	return c.found, announce(c.found.Problems, in.Notify)
}

// CheckEntered adds to the findings what only the inside of a database tells.
// It is for one that --create could not create, and restores into all the same.
func CheckEntered(q catalog.Querier, in Input, found *Findings) error {
	c := newChecker(q, in, found)
	c.database = nil
	c.target = c.readTarget()
	known := len(found.Problems)
	c.checkEncoding()
	c.checkRows()
	if c.prober.Err() != nil {
		return c.prober.Err()
	}
	return announce(found.Problems[known:], in.Notify)
}

func newChecker(q catalog.Querier, in Input, found *Findings) *checker {
	c := &checker{in: in, options: in.Generator.Options(), prober: catalog.NewProber(q, in.Server, in.InTransaction), found: found, drops: map[int]bool{}, blocked: map[int]bool{}}
	for _, it := range in.Generator.Drops() {
		c.drops[it.DumpID] = true
	}
	for _, it := range in.Items {
		if it.Kind == kind.Database {
			c.database = it
		}
	}
	return c
}

// announce warns of the problems that let the run go on, and returns the first that does not.
func announce(problems []Problem, sink diag.Sink) (stop error) {
	total, seen := map[Topic]int{}, map[Topic]int{}
	for _, p := range problems {
		total[p.Topic]++
	}
	for _, p := range problems {
		seen[p.Topic]++
		switch {
		case p.Stops && stop == nil && (p.Topic == DoubledRows || p.Topic == CannotPickRows):
			stop = diag.Refusef("%s; %s", p.Message, p.Cure)
		case p.Stops && stop == nil:
			stop = diag.Refusef("%s; nothing was dropped: %s", p.Message, p.Cure)
		case seen[p.Topic] <= maxWarnings:
			sink.Warn(p.Message, p.Cure)
		case seen[p.Topic] == maxWarnings+1:
			sink.Warn(fmt.Sprintf("%d more %s", total[p.Topic]-maxWarnings, p.Topic), "")
		}
	}
	return stop
}

// report adds a problem whose text is in the archive's encoding. The entries
// given will not be created, and so neither will those that depend on them.
func (c *checker) report(p Problem, uncreatable ...*selection.Item) {
	toUTF8 := c.in.Generator.Encoding().ToUTF8
	p.Name, p.Message, p.Cure = toUTF8(p.Name), toUTF8(p.Message), toUTF8(p.Cure)
	for _, it := range c.doom.spread(c.in.Items, uncreatable, len(c.found.Problems)) {
		p.Fails = append(p.Fails, ClassOf(it.Kind))
		if it.Kind == kind.Database {
			p.Fails = append(p.Fails, Data, Access, Comment)
		}
	}
	slices.Sort(p.Fails)
	p.Fails = slices.Compact(p.Fails)
	c.found.Problems = append(c.found.Problems, p)
}

// intoNewDatabase reports whether what the session's database holds is of no account.
func (c *checker) intoNewDatabase() bool { return c.database != nil || c.in.NewDatabase }

// goes reports whether an entry's object will be dropped.
func (c *checker) goes(it *selection.Item) bool { return c.drops[it.DumpID] && !c.blocked[it.DumpID] }

// partial reports whether the archive has objects or rows that are not selected.
func (c *checker) partial() bool {
	return slices.ContainsFunc(c.in.Selection.Items, func(it *selection.Item) bool {
		return !it.Wanted() && !it.IsDatabase() && (it.DropStmt != "" || it.HadDumper)
	})
}

func (c *checker) ident(name string) string { return c.in.Generator.Ident(name) }

// textArray spells names as an SQL array.
func (c *checker) textArray(names []string) string {
	literals := make([]string, len(names))
	for i, name := range names {
		literals[i] = c.in.Generator.Dialect().Literal(name)
	}
	return "ARRAY[" + strings.Join(literals, ", ") + "]::text[]"
}

// dotted writes a name for a message.
func dotted(name sqltext.Name) string {
	if name.Schema == "" {
		return name.Name
	}
	return name.Schema + "." + name.Name
}

// users holds the entries that use each of some names.
type users map[string][]*selection.Item

// add must get all of an entry's uses before those of the next.
func (u users) add(name string, it *selection.Item) {
	if known := u[name]; len(known) == 0 || known[len(known)-1] != it {
		u[name] = append(known, it)
	}
}

// sorted goes through the names in order.
func (u users) sorted(yield func(string, []*selection.Item) bool) {
	for _, name := range slices.Sorted(maps.Keys(u)) {
		if !yield(name, u[name]) {
			return
		}
	}
}

// missingMessage says that something is missing, and how much it is needed.
func missingMessage(noun, name, where string, entries int) string {
	message := noun + ` "` + name + `" is missing ` + where
	if entries > 1 {
		message += fmt.Sprintf(", and %d entries use it", entries)
	}
	return message
}

// The places where something can be missing.
const (
	onServer   = "on the server"
	inDatabase = "in the database"
)

// maxListed bounds the names in one message.
const maxListed = 5

// listed joins the first few names, and counts the rest.
func listed(names []string) string {
	switch last := len(names) - 1; {
	case last >= maxListed:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	case last > 0:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}
