package stmt

import (
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Drop is a DROP statement.
type Drop struct {
	// Type is as in Object.
	Type string
	// Names have a schema only if the statement gives one.
	Names []sqltext.Name
	// Cascade and Force say that the statement removes what would block it: other objects, or a database's sessions.
	Cascade, Force bool
}

// ParseDrop reads a DROP statement. Of an ALTER that drops a part of its object, it reads the first such action.
func ParseDrop(d sqltext.Dialect, sql string) (drop Drop, ok bool) {
	s := d.Scan(sql)
	if !s.Accept("DROP") && !seekDropAction(s) {
		return Drop{}, false
	}
	drop.Type = objectType(s)
	s.Accept("CONCURRENTLY")
	s.Accept("IF", "EXISTS")
	for more := true; more; more = s.Accept(",") {
		s.Accept("FOR")
		if name, ok := s.Name(""); ok {
			drop.Names = append(drop.Names, name)
		}
		if drop.Type != "DATABASE" {
			s.Group() // a routine's arguments
		}
	}
	for !s.Done() {
		if s.AtAny("ON", "USING", "SERVER", "LANGUAGE") { // another name follows
			s.Advance()
			s.Name("")
			continue
		}
		drop.Cascade, drop.Force = drop.Cascade || s.At("CASCADE"), drop.Force || s.At("FORCE")
		s.Advance()
	}
	return drop, true
}

// seekDropAction consumes an ALTER statement up to and including the DROP that starts one of its actions.
func seekDropAction(s *sqltext.Scanner) bool {
	if !s.Accept("ALTER") || s.At("DEFAULT") {
		return false
	}
	objectType(s)
	readName(s, "")
	for more := true; more; more = s.Seek(",") {
		if s.Accept("DROP") && !s.AtAny(",", ";") { // or else it is a name in a list
			return true
		}
	}
	return false
}

// A DropFinder tells which statements of a script remove objects or rows. It must
// be shown them in order, since it remembers the routines that do so when called.
type DropFinder struct {
	routines map[string]bool // whether each of the script's own drops something
}

// Drops reports whether running a statement may remove objects or rows.
func (f *DropFinder) Drops(d sqltext.Dialect, sql string) bool {
	s := d.Scan(sql)
	switch {
	case s.AtAny("DROP", "TRUNCATE", "DELETE"):
		return true
	case s.At("ALTER"):
		return seekDropAction(s)
	case s.At("DO"):
		return f.codeDrops(d, sql)
	case s.Accept("EXECUTE"):
		name, _ := s.Identifier()
		return f.routines[name]
	case s.Accept("CALL"): // a procedure is there to change things, and the target's are not known
		name, _ := s.Name("")
		drops, known := f.routines[name.Name]
		return drops || !known
	case s.AtAny("SELECT", "WITH", "MERGE", "COPY", "EXPLAIN"):
		return anywhere(d, sql, 0, f.atDeletion)
	case s.Accept("PREPARE"):
		f.noteRoutine(s.Value(), anywhere(d, sql, 0, f.atDeletion))
	case s.At("CREATE"):
		if routine := summarize(s, ""); routine.Kind == kind.Function || routine.Kind == kind.Procedure {
			f.noteRoutine(routine.Name.Name, f.codeDrops(d, sql))
		}
	}
	return false
}

func (f *DropFinder) noteRoutine(name string, drops bool) {
	if f.routines == nil {
		f.routines = map[string]bool{}
	}
	f.routines[name] = f.routines[name] || drops
}

// codeDrops searches the body of a routine or a DO block. The strings in that count only if it executes any.
func (f *DropFinder) codeDrops(d sqltext.Dialect, sql string) bool {
	depth := 1
	if anywhere(d, sql, depth, func(s *sqltext.Scanner) bool { return s.At("EXECUTE") }) {
		depth = maxNesting
	}
	return anywhere(d, sql, depth, func(s *sqltext.Scanner) bool {
		if !s.Accept("DROP") && !s.Accept("TRUNCATE") {
			return f.atDeletion(s)
		}
		// Otherwise the word is a name or a privilege.
		return s.At("%") || s.Token().Kind != sqltext.Symbol && !s.AtAny("ON", "FROM", "IS")
	})
}

// atDeletion recognises the ways in which a query removes something.
func (f *DropFinder) atDeletion(s *sqltext.Scanner) bool {
	if s.Accept("DELETE", "FROM") || s.Accept("THEN", "DELETE") {
		return true
	}
	name, _ := s.Identifier()
	return s.At("(") && (name == "lo_unlink" || f.routines[name])
}

// ParseEmptying returns the tables that a TRUNCATE or a DELETE names.
func ParseEmptying(d sqltext.Dialect, sql string) (tables []sqltext.Name) {
	s := d.Scan(sql)
	more := s.Accept("DELETE", "FROM") || s.Accept("TRUNCATE", "TABLE") || s.Accept("TRUNCATE")
	for ; more; more = s.Accept(",") {
		tables = append(tables, readName(s, ""))
	}
	return tables
}

// Overwrites reports whether a statement may change rows that exist, or take an object's name or a column's type away.
func Overwrites(d sqltext.Dialect, sql string) bool {
	s := d.Scan(sql)
	switch {
	case s.At("ALTER"):
		return atReplacement(s)
	case s.At("DO"):
		return anywhere(d, sql, 1, func(s *sqltext.Scanner) bool {
			if s.At("ALTER") {
				return atReplacement(s)
			}
			return atUpdate(s)
		})
	}
	return s.AtAny("UPDATE", "INSERT", "MERGE", "WITH") && anywhere(d, sql, 0, atUpdate)
}

// atUpdate recognises an UPDATE, also as the action of ON CONFLICT or MERGE.
func atUpdate(s *sqltext.Scanner) bool {
	if !s.Accept("UPDATE") {
		return false
	}
	s.Accept("ONLY")
	if !s.At("SET") {
		s.Name("")
		s.Accept("*")
		s.Accept("AS")
	}
	if !s.At("SET") {
		s.Advance() // an alias
	}
	return s.At("SET")
}

// atReplacement reads an ALTER statement from its start.
func atReplacement(s *sqltext.Scanner) bool {
	s.Advance()
	objectType(s)
	readName(s, "")
	s.Group()
	for more := true; more; more = s.Accept(",") {
		if s.At("RENAME") || s.Accept("SET", "SCHEMA") {
			return true
		}
		if s.Accept("ALTER") {
			s.Accept("COLUMN")
			if s.Advance(); s.At("TYPE") || s.Accept("SET", "DATA") {
				return true
			}
		}
		s.SkipTo(",", ";")
	}
	return false
}
