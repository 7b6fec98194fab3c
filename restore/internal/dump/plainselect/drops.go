package plainselect

import (
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// tolerateMissing keeps one of the drops of pg_dump --clean from failing for want of its object, if that is asked for or certain.
func (j *judge) tolerateMissing(e *plain.Entry, it *selection.Item) {
	d := e.Connection.Session.Dialect
	isNew := j.opts.FreshTarget && e.Subject != kind.Database
	// Any other, such as ALTER DOMAIN, fails even with IF EXISTS.
	canTolerate := e.Subject != kind.Unknown && (e.Subject == kind.Blob || d.Scan(it.Defn).At("DROP") || d.Scan(it.Defn).Accept("ALTER", "TABLE"))
	switch {
	case stmt.Summarize(d, it.Defn, "").IfExists:
	case isNew && !canTolerate:
		it.LeaveOut()
	case e.Subject != kind.Unknown && (isNew || j.opts.Statements.IfExists): // earlier SQL may have created the object
		e.Text.Statements[0].SQL = sqlgen.WithIfExists(d, e.Subject, it.Defn)
	}
}

// chooseRoutineDrop judges a drop under the name that -P has for its routine. The drop names the arguments too.
func (j *judge) chooseRoutineDrop(e *plain.Entry, it *selection.Item) {
	named := it.Clone()
	for _, tag := range j.opts.Select.Functions {
		if plain.NamesSameRoutine(e.TOC.Tag, tag) {
			named.Tag = tag
		}
	}
	j.selector.Judge(named)
	it.Schema = named.Schema
}
