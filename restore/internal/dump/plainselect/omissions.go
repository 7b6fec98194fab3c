package plainselect

import (
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// omitsEdits reports whether the options pass over SQL that they cannot judge. A list is the user's own word on it.
func (o *Options) omitsEdits() bool { return !o.Purpose.IsHarmless() && o.Narrows && !o.Select.UseList }

// checkOmissions follows the last entry. It refuses to pass over SQL that may change what is selected.
func (j *judge) checkOmissions() error {
	if j.leftOut == 0 || !j.opts.omitsEdits() {
		return nil
	}
	var databases []string
	steps := map[string][]step{}
	for _, st := range j.seen {
		if database := st.entry.Connection.Database; j.inScope(st.entry) {
			if steps[database] = append(steps[database], st); len(steps[database]) == 1 {
				databases = append(databases, database)
			}
		}
	}
	for _, database := range databases {
		if err := checkOmitted(j.opts.Select, steps[database]); err != nil {
			return err
		}
	}
	return nil
}

// checkOmitted takes the steps of one database.
func checkOmitted(options selection.Options, steps []step) error {
	items := make([]*selection.Item, len(steps))
	for i, st := range steps {
		items[i] = standIn(st.item)
	}
	d := steps[len(steps)-1].entry.Connection.Session.Dialect
	omissions, admitter, pickedSinceBegin := subset.NewOmissions(d, options, items), selection.NewAdmitter(options), false
	for _, st := range steps {
		e := st.entry
		pickedSinceBegin = pickedSinceBegin || st.item.Wanted()
		if e.Origin != plain.Unheaded || st.item.Wanted() || standIn(st.item).Kind != kind.Unknown {
			continue
		}
		if implied := st.item.Implied; implied != nil && !admitter.Allows(implied, implied.Section) {
			continue // as a grant is under -x
		}
		if e.Sent != nil && e.Sent.Overflowed {
			return subset.RefuseOmission(e.Text.Line, "is too long to tell whether it changes what is selected")
		}
		for _, statement := range writtenIn(e) {
			if control := stmt.ControlOf(d, statement.SQL); control == stmt.BeginsTransaction {
				pickedSinceBegin = false
			} else if (control == stmt.RollsBack || control == stmt.RollsBackToSavepoint) && pickedSinceBegin {
				return subset.RefuseOmission(statement.Line, "takes back statements that are selected")
			}
			if err := omissions.Check(statement); err != nil {
				return err
			}
		}
	}
	return nil
}

// writtenIn returns the statements of an entry that has no header, without their rows.
func writtenIn(e *plain.Entry) []psql.Statement {
	switch {
	case e.Sent != nil:
		return e.Sent.Statements
	case e.HasData():
		return []psql.Statement{{SQL: e.TOC.CopyStmt, Line: e.Text.Line}}
	}
	return e.Text.Statements
}
