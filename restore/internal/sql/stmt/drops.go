package stmt

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Drop is a DROP statement.
type Drop struct {
	// Type is SQL's words for what is dropped, in upper case, as in "MATERIALIZED VIEW".
	Type string
	// Names have a schema only if the statement gives one.
	Names []sqltext.Name
	// Cascade and Force say that the statement removes what would block it: other objects, or a database's sessions.
	Cascade, Force bool
}

// longTypes are the types of object that take several words.
var longTypes = [][]string{
	{"MATERIALIZED", "VIEW"}, {"FOREIGN", "TABLE"}, {"FOREIGN", "DATA", "WRAPPER"}, {"EVENT", "TRIGGER"}, {"ACCESS", "METHOD"},
	{"OPERATOR", "CLASS"}, {"OPERATOR", "FAMILY"}, {"PROCEDURAL", "LANGUAGE"}, {"OWNED", "BY"}, {"USER", "MAPPING"},
	{"TEXT", "SEARCH", "CONFIGURATION"}, {"TEXT", "SEARCH", "DICTIONARY"}, {"TEXT", "SEARCH", "PARSER"}, {"TEXT", "SEARCH", "TEMPLATE"},
}

// ObjectType consumes the words that follow CREATE, ALTER or DROP, and returns them in upper case.
func ObjectType(s *sqltext.Scanner) string {
	for _, words := range longTypes {
		if s.Accept(words...) {
			return strings.Join(words, " ")
		}
	}
	word := strings.ToUpper(s.Text())
	s.Advance()
	return word
}

// ParseDrop reads a DROP statement. Of an ALTER that drops a part of its object, it reads the first such action.
func ParseDrop(d sqltext.Dialect, sql string) (drop Drop, ok bool) {
	s := d.Scan(sql)
	if !s.Accept("DROP") && !seekDropAction(s) {
		return Drop{}, false
	}
	drop.Type = ObjectType(s)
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
	ObjectType(s)
	s.Accept("IF", "EXISTS")
	s.Accept("ONLY")
	s.Name("")
	s.Accept("*")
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
		f.noteRoutine(s, anywhere(d, sql, 0, f.atDeletion))
	case s.Accept("CREATE"):
		s.Accept("OR", "REPLACE")
		if s.Accept("FUNCTION") || s.Accept("PROCEDURE") {
			f.noteRoutine(s, f.codeDrops(d, sql))
		}
	}
	return false
}

func (f *DropFinder) noteRoutine(s *sqltext.Scanner, drops bool) {
	if name, ok := s.Name(""); ok {
		if f.routines == nil {
			f.routines = map[string]bool{}
		}
		f.routines[name.Name] = f.routines[name.Name] || drops
	}
}

// maxNesting is how many strings deep code is searched for the SQL that it builds.
const maxNesting = 4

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

// anywhere reports whether a test holds at any token, also inside strings up to a depth. The test may consume tokens.
func anywhere(d sqltext.Dialect, sql string, depth int, test func(*sqltext.Scanner) bool) bool {
	var ahead sqltext.Scanner
	for s := d.Scan(sql); !s.Done(); s.Advance() {
		if ahead = *s; test(&ahead) {
			return true
		}
		if depth > 0 && (s.Token().Kind == sqltext.String || s.Token().Kind == sqltext.DollarString) && anywhere(d, contents(s), depth-1, test) {
			return true
		}
	}
	return false
}

// contents returns what the current string holds. It leaves backslashes as they are.
func contents(s *sqltext.Scanner) string {
	text := s.Text()
	if s.Token().Kind == sqltext.String {
		_, text, _ = strings.Cut(text, "'")
		return strings.ReplaceAll(strings.TrimSuffix(text, "'"), "''", "'")
	}
	tag, text, _ := strings.Cut(text[1:], "$")
	return strings.TrimSuffix(text, "$"+tag+"$")
}

// EachWord calls use with every name and keyword of some code, also with those in its strings.
func EachWord(d sqltext.Dialect, sql string, use func(word string)) {
	anywhere(d, sql, maxNesting, func(s *sqltext.Scanner) bool {
		if word, ok := s.Identifier(); ok {
			use(word)
		}
		return false
	})
}
