package stmt

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Call is the use of a function.
type Call struct {
	// Function is without its schema, and "" if there is no call.
	Function string
	// Argument is the first token of the arguments, without its quotes.
	Argument string
	// BuiltIn says that the name has the schema pg_catalog. Plain says that the
	// arguments hold no parenthesis, and that the statement ends with them. Only a Summary has these.
	BuiltIn, Plain bool

	quoted bool // the Argument
}

// readCall reads on from SELECT. It knows only a function that has no other schema than pg_catalog.
func readCall(s *sqltext.Scanner) Call {
	s.Accept("*", "FROM")
	builtIn := s.Accept("pg_catalog", ".")
	name, _ := s.Identifier()
	if !s.At("(") {
		return Call{}
	}
	call := callAt(*s, name)
	call.BuiltIn, call.Plain = builtIn, !hasCall(s) && (s.At(";") || s.Done())
	return call
}

// callAt takes a scanner that stands on the parenthesis.
func callAt(s sqltext.Scanner, function string) Call {
	s.Advance()
	quoted := s.Token().Kind == sqltext.String
	return Call{Function: function, Argument: s.Value(), quoted: quoted}
}

// OID returns the Argument as the number of a large object, or 0.
func (c Call) OID() uint32 { return parseOID(c.Argument) }

func parseOID(text string) uint32 {
	oid, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0
	}
	return uint32(oid)
}

// Calls finds all calls outside strings.
func Calls(d sqltext.Dialect, sql string) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for s := d.Scan(sql); !s.Done(); {
			if s.Accept("INTO") { // a table and its columns look like a call
				s.Name("")
			} else if name, isName := s.Identifier(); !isName {
				s.Advance()
			} else if s.At("(") && !yield(callAt(*s, name)) {
				return
			}
		}
	}
}

// sessionFunctions read what an earlier statement left in the session, or leave something there.
var sessionFunctions = []string{
	"currval", "lastval", "set_config", "setseed", "dblink_connect",
	"pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock", "pg_try_advisory_lock_shared",
}

// SessionFunction returns a function that ties a statement to its server process, or "".
func SessionFunction(d sqltext.Dialect, sql string) string {
	for call := range Calls(d, sql) {
		if slices.Contains(sessionFunctions, call.Function) {
			return call.Function
		}
	}
	return ""
}

// CallsSessionFunction reports whether SessionFunction finds one. It is quick enough for every INSERT.
func CallsSessionFunction(d sqltext.Dialect, sql []byte) bool {
	return d.Mentions(sql, sessionFunctions...) && SessionFunction(d, string(sql)) != ""
}

// LargeObjectOf returns the large object that some SQL creates, alters, grants on or describes, or 0.
func LargeObjectOf(d sqltext.Dialect, sql string) uint32 {
	if call := Summarize(d, sql, "").Call; call.Function == "lo_create" {
		return call.OID()
	}
	s := d.Scan(sql)
	s.Find("LARGE", "OBJECT")
	return parseOID(s.Value())
}

// objectOfCall knows the functions that dumps call for a sequence or for statistics.
func objectOfCall(d sqltext.Dialect, sql string, call Call, schema string) Object {
	switch call.Function {
	case "setval":
		if name, ok := d.Scan(call.Argument).Name(schema); ok && call.quoted {
			return Object{Type: "SEQUENCE", Kind: kind.Sequence, Name: name}
		}
	case "pg_restore_relation_stats", "pg_restore_attribute_stats":
		return Object{Type: "TABLE", Kind: kind.Table, Name: statisticsOf(d, sql, "")}
	case "pg_restore_extended_stats":
		return Object{Type: "STATISTICS", Kind: kind.Statistics, Name: statisticsOf(d, sql, "statistics_")}
	}
	return Object{}
}

// statisticsOf returns the relation that some statistics are of, or with the prefix "statistics_" the extended statistics.
func statisticsOf(d sqltext.Dialect, sql, prefix string) (name sqltext.Name) {
	for argument := range Arguments(d, sql) {
		switch argument.Key {
		case prefix + "schemaname":
			name.Schema = argument.Value
		case "relname", prefix + "name":
			name.Name = argument.Value
		}
	}
	return name
}

// Argument is one of the pairs of strings that pg_dump passes to the functions that restore statistics.
type Argument struct {
	Key, Value string
	Span       sqltext.Span // of the value
}

// Arguments finds the pairs in the SQL of a statistics entry.
func Arguments(d sqltext.Dialect, sql string) iter.Seq[Argument] {
	return func(yield func(Argument) bool) {
		for s := d.Scan(sql); !s.Done(); s.Advance() {
			key, isKey := s.Literal()
			if !isKey || !s.Accept(",") {
				continue
			}
			argument := Argument{Key: key, Span: s.Span()}
			argument.Value, _ = s.Literal()
			if !yield(argument) {
				return
			}
			for !s.Done() && !s.At(",") && !s.At(";") {
				s.Advance()
			}
		}
	}
}

// Setval is a statement that does nothing but set a sequence to a constant.
type Setval struct {
	Sequence sqltext.Name
	Value    string
	// Called says that the value counts as used.
	Called bool
	// End is where the call ends.
	End int
}

// ParseSetval reads the statement of a SEQUENCE SET entry.
func ParseSetval(d sqltext.Dialect, sql string) (set Setval, ok bool) {
	s := d.Scan(sql)
	if !s.Accept("SELECT", "pg_catalog", ".", "setval", "(") && !s.Accept("SELECT", "setval", "(") {
		return set, false
	}
	spelled, _ := s.Literal()
	set.Sequence, ok = d.Scan(spelled).Name("")
	s.Seek(",")
	set.Value, set.Called = integer(s), !s.Accept(",", "false")
	s.Accept(",", "true")
	ok = ok && set.Value != "" && s.Accept(")") && s.At(";")
	set.End = s.Consumed()
	return set, ok
}

// integer consumes a constant that may have a sign or quotes. It returns "" for anything else.
func integer(s *sqltext.Scanner) string {
	text := s.Operator() + s.Value()
	if digits := strings.TrimPrefix(text, "-"); digits == "" || strings.Trim(digits, "0123456789") != "" {
		return ""
	}
	return text
}
