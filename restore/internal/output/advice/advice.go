// Package advice says why something failed, and what would cure it.
//
// Wrong advice is worse than none: followed at night, it drops a live table. So
// all advice on a finished run is chosen here, from the error, the options given
// and what the run knows of the target, and it keeps four promises:
//
//   - It does not ask to turn on an option that was given already.
//   - It blames an earlier failure only by name.
//   - A cure that destroys data says so.
//   - With no sure cure, it gives none.
//
// [Run.Diagnose] tries the table in rules.go from the top. To teach it a new
// error, add a rule there and a sample to advice_test.go, which checks the
// promises under every mix of options. [Next] advises on the run as a whole.
package advice

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Input is a run that has ended.
type Input struct {
	Given    Given
	Jobs     int
	Archive  []*selection.Item // unwanted ones too
	Dialect  sqltext.Dialect
	Results  journal.Results
	Gaps     []journal.Gap
	Findings preflight.Findings
	// Major is the server's version, or 0.
	Major int
	// Ask, if set, runs a query in the restored database. It returns no rows if that fails.
	Ask func(sql string) [][]string
}

// Run is an Input, indexed for the rules.
type Run struct {
	in Input

	byID   map[int]*selection.Item
	byName map[string][]*selection.Item // by bareName
	// uncreated and undropped hold the dump ids of the entries whose own SQL, or whose drop, failed.
	uncreated, undropped map[int]bool
	// created holds the tables that have no rows but the archive's.
	created map[sqltext.Name]bool
	// whole says, of each table with data in the archive, whether all of it was loaded.
	whole     map[sqltext.Name]bool
	addedRows bool                  // to a table that held some
	answers   map[string][][]string // of Input.Ask
}

// New indexes a run.
func New(in Input) *Run {
	r := &Run{
		in: in, byID: map[int]*selection.Item{}, byName: map[string][]*selection.Item{},
		uncreated: map[int]bool{}, undropped: map[int]bool{}, created: map[sqltext.Name]bool{}, whole: map[sqltext.Name]bool{},
		answers: map[string][][]string{},
	}
	for _, it := range in.Archive {
		r.byID[it.DumpID] = it
		name := r.utf8(bareName(it))
		r.byName[name] = append(r.byName[name], it)
		if it.Kind == kind.TableData {
			r.whole[it.Relation()] = false
		}
	}
	for _, o := range in.Results.Entries {
		name := o.Item.Relation()
		if graph.CreatesRelation(o.Item) && !o.Undefined {
			r.created[name] = true
		}
		if o.Item.Kind == kind.TableData {
			r.whole[name] = true
			r.addedRows = r.addedRows || o.Rows > 0 && r.in.Findings.Occupied[name]
		}
	}
	for _, gap := range in.Gaps {
		if gap.Item.Kind == kind.TableData {
			r.whole[gap.Item.Relation()] = false
		}
	}
	for _, o := range in.Results.Failed {
		switch {
		case o.Key.Kind == ledger.Dropped:
			r.undropped[o.Key.DumpID] = true
		case o.Undefined && !slices.ContainsFunc(o.Failures, isDuplicateObject):
			r.uncreated[o.Key.DumpID] = true
		}
	}
	return r
}

// Diagnosis is what can be said of one failure. Its text is UTF-8.
type Diagnosis struct {
	Action Action
	Class  preflight.Class
	// Cause is worded so that failures which have it in common can be grouped by it.
	Cause string
	// Cure is "" if there is no sure one.
	Cure string
}

// Diagnose explains the failure at an index of a step's failures.
func (r *Run) Diagnose(step *journal.Outcome, index int) Diagnosis {
	f := r.failureAt(step, index)
	d := Diagnosis{Action: f.action, Class: classOf(f), Cause: f.Message}
	if rule := slices.IndexFunc(rules, func(rule rule) bool { return rule.fits(r, f) }); rule >= 0 {
		cause, cures := rules[rule].advise(r, f)
		d.Cause, d.Cure = cause, offer(cures, r.in.Given)
	}
	return d
}

func (r *Run) failureAt(step *journal.Outcome, index int) *failure {
	f := &failure{Failure: step.Failures[index], item: cmp.Or(step.Item, noItem), action: actionOf(step, index)}
	f.kind = f.item.Kind
	if f.item.Text != nil && !f.DataLost {
		if sql := writtenStatement(f.item, f.Failure); sql != "" {
			f.action, f.kind = judgeStatement(r.in.Dialect, sql, f.kind)
		}
	}
	return f
}

func (r *Run) utf8(s string) string { return r.in.Dialect.Encoding.ToUTF8(s) }

// describe names an entry as the listing does.
func (r *Run) describe(it *selection.Item) string {
	if it.Namespace.String == "" {
		return r.utf8(it.Desc + " " + it.Tag)
	}
	return r.utf8(it.Desc + " " + it.Namespace.String + "." + it.Tag)
}

// relation spells a table's name as SQL.
func (r *Run) relation(name sqltext.Name) string {
	return r.utf8(r.in.Dialect.Encoding.Qualified(name.Schema, name.Name))
}

// foreseenCure returns what the checks advised for an object, or "".
func (r *Run) foreseenCure(topic preflight.Topic, name string) string {
	for _, p := range r.in.Findings.Problems {
		if p.Topic == topic && p.Name == name {
			return p.Cure
		}
	}
	return ""
}
