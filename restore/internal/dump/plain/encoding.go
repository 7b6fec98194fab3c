package plain

import (
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Stated is a script's true encoding, which takes the place of those that it
// sets. The user or a byte order mark states it. The zero value states none.
type Stated struct {
	Encoding *sqltext.Encoding
	// SearchPath is added to each that the script sets.
	SearchPath string
	// Schema is taken for that of a name without one, until the script sets a path.
	Schema string
	// HasMasks says that no table's rows may pass for another's.
	HasMasks bool
	// OneDatabase says that only one of the script's databases is wanted, so the others may have any encoding.
	OneDatabase bool
}

func (s Stated) applyTo(d sqltext.Dialect) sqltext.Dialect {
	if s.Encoding != nil {
		d.Encoding = *s.Encoding
	}
	return d
}

func encodingSetBy(setting *psql.Setting) (sqltext.Encoding, bool) {
	if setting == nil || setting.Name != stmt.ClientEncoding || len(setting.Values) == 0 {
		return sqltext.Encoding{}, false
	}
	return sqltext.LookupEncoding(setting.Values[0])
}

// restate makes a setting of the encoding name the stated one.
func (r *Reader) restate(setting *psql.Setting) {
	if r.stated.Encoding == nil || setting.Name != stmt.ClientEncoding {
		return
	}
	name := r.stated.Encoding.Name()
	setting.SQL, setting.Values = "SET client_encoding = '"+name+"';", []string{name}
	r.script.SetDialect(r.stated.applyTo(r.script.Dialect()))
}

// checkStated refuses a dump's own setting of the encoding where the stated one would spoil its text.
func (r *Reader) checkStated(e *psql.Element) error {
	named, ok := encodingSetBy(e.Setting)
	if r.stated.Encoding == nil || !ok || e.Kind != psql.SQL || !r.InDump() {
		return nil
	}
	stated := *r.stated.Encoding
	if err := named.CheckRestating(stated); err != nil {
		return psql.Refusef(e.Line, "%v", err)
	}
	if r.firstNamed == nil {
		r.firstNamed = &named
	}
	switch {
	case r.stated.OneDatabase, named.Is(stated):
	case stated.Is(psql.DefaultDialect().Encoding): // the server refuses text that only claims to be UTF-8
	case r.inCluster && !named.Is(sqltext.Encoding{}):
		return psql.Refusef(e.Line, "this part of pg_dumpall's output is in %s, and --encoding=%s would change its text too; "+
			"pass --from-database=NAME to restore the database that it is meant for", named.Name(), stated.Name())
	case !r.inCluster && !named.Is(*r.firstNamed):
		return psql.Refusef(e.Line, "the script has parts in %s and in %s, and --encoding=%s would change the text of both; "+
			"restore each dump by itself", r.firstNamed.Name(), named.Name(), stated.Name())
	}
	return nil
}
