package plain

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// object is what a statement is about, named as pg_dump tags it.
type object struct {
	kind        kind.Kind
	schema, tag string
}

// key returns the form under which an object is looked up: SQL calls a view a
// table in places, and spells a routine's arguments in several ways.
func (o object) key() object {
	switch o.kind {
	case kind.View, kind.MaterializedView, kind.ForeignTable, kind.Sequence:
		o.kind = kind.Table
	case kind.FKConstraint, kind.CheckConstraint:
		o.kind = kind.Constraint
	case kind.Aggregate, kind.Procedure:
		o.kind = kind.Function
	case kind.Domain:
		o.kind = kind.Type
	}
	return o
}

// withoutArguments returns a routine's key by its name alone.
func (o object) withoutArguments() object {
	if o = o.key(); o.kind == kind.Function {
		o.tag, _ = splitRoutine(o.tag)
	}
	return o
}

// bySignature returns a routine's key by its name and arguments, without what only
// some statements spell out: defaults, needless quotes, and the star of an aggregate.
func (o object) bySignature() object {
	if o = o.key(); o.kind != kind.Function {
		return o
	}
	name, arguments := splitRoutine(o.tag)
	words := []string{name}
	for s := psql.DefaultDialect().Scan(strings.TrimSuffix(strings.TrimPrefix(arguments, "("), ")")); !s.Done(); {
		if s.Accept("DEFAULT") {
			objects.SkipElement(s)
		} else if word, isName := s.Identifier(); isName {
			words = append(words, objects.OnOneLine(word))
		} else if !s.Accept("*") {
			words = append(words, s.Text())
			s.Advance()
		}
	}
	o.tag = strings.Join(words, "\x00") + "\x00"
	return o
}

// maxNameBytes is more than a name can take in any encoding.
const maxNameBytes = 256

// splitRoutine cuts a tag ahead of its arguments. The name may hold parentheses too.
func splitRoutine(tag string) (name, arguments string) {
	for i := range min(len(tag), maxNameBytes) {
		if tag[i] != '(' {
			continue
		}
		if group, ok := psql.DefaultDialect().Scan(tag[i:]).Group(); ok && len(group) == len(tag)-i {
			return tag[:i], group
		}
	}
	name, _, _ = strings.Cut(tag, "(")
	return name, tag[len(name):]
}

// RoutineName returns the name in a routine's tag.
func RoutineName(tag string) string {
	name, _ := splitRoutine(tag)
	return name
}

// objectTypes are SQL's words for the kinds of object, where one starts another the longer first.
var objectTypes = func() (types [][]string) {
	for _, k := range []kind.Kind{
		kind.Table, kind.Sequence, kind.Index, kind.View, kind.MaterializedView, kind.ForeignTable, kind.Function, kind.Procedure,
		kind.Aggregate, kind.Constraint, kind.Trigger, kind.Rule, kind.Policy, kind.Schema, kind.Type, kind.Domain, kind.Database,
		kind.Extension, kind.Statistics, kind.Collation, kind.Conversion, kind.EventTrigger, kind.Publication, kind.Subscription,
		kind.Server, kind.ForeignDataWrapper, kind.OperatorClass, kind.OperatorFamily, kind.Operator, kind.Cast, kind.Transform,
		kind.UserMapping, kind.AccessMethod, kind.ProceduralLanguage, kind.TextSearchConfiguration, kind.TextSearchDictionary,
		kind.TextSearchParser, kind.TextSearchTemplate,
	} {
		types = append(types, strings.Fields(k.String()))
	}
	return types
}()

// readObject consumes a type and a name, as in DROP or COMMENT ON. Its kind is
// Unknown if there is no such type. A name without a schema is in the one given.
func readObject(s *sqltext.Scanner, schema string) object {
	if s.Accept("COLUMN") {
		return readColumnsTable(s, schema)
	}
	if s.Accept("LARGE", "OBJECT") {
		o := object{kind: kind.Blob, tag: s.Text()}
		s.Advance()
		return o
	}
	o := object{kind: readType(s)}
	s.Accept("IF", "EXISTS")
	s.Accept("ONLY")
	name, _ := s.Name(schema)
	o.schema, o.tag = name.Schema, name.Name
	switch o.key().kind {
	case kind.Function:
		arguments, _ := s.Group()
		o.tag += arguments
	case kind.Constraint, kind.Trigger, kind.Rule, kind.Policy:
		if s.Accept("ON") {
			s.Accept("DOMAIN")
			table, _ := s.Name(schema)
			o.schema, o.tag = table.Schema, table.Name+" "+o.tag
		}
	}
	if isOutsideSchemas(o.kind) || o.kind == kind.Unknown {
		o.schema = ""
	}
	return o
}

func readType(s *sqltext.Scanner) kind.Kind {
	switch { // as GRANT and COMMENT spell them
	case s.Accept("LANGUAGE"):
		return kind.ProceduralLanguage
	case s.Accept("FOREIGN", "SERVER"):
		return kind.Server
	}
	for _, words := range objectTypes {
		if s.Accept(words...) {
			return kind.Of(strings.Join(words, " "))
		}
	}
	return kind.Unknown
}

func isOutsideSchemas(k kind.Kind) bool {
	switch k {
	case kind.Schema, kind.Database, kind.Extension, kind.EventTrigger, kind.Publication, kind.Subscription, kind.Server,
		kind.ForeignDataWrapper, kind.Cast, kind.Transform, kind.UserMapping, kind.AccessMethod, kind.ProceduralLanguage:
		return true
	}
	return false
}

func readColumnsTable(s *sqltext.Scanner, schema string) object {
	name, _ := s.Name("")
	if s.Accept(".") {
		return object{kind.Table, name.Schema, name.Name}
	}
	return object{kind.Table, schema, name.Schema}
}

// droppedObject returns what one of the statements of pg_dump --clean removes.
func droppedObject(s *sqltext.Scanner, schema string) (o object, ok bool) {
	switch {
	case s.Accept("DROP"):
		return readObject(s, schema), true
	case s.Accept("CREATE", "OR", "REPLACE"): // a view is emptied first if it is part of a cycle
		o = readObject(s, schema)
		return o, o.kind == kind.View
	case s.Accept("SELECT"):
		s.Accept("pg_catalog", ".")
		return object{kind: kind.Blob}, s.At("lo_unlink")
	case s.Accept("UPDATE", "pg_catalog", ".", "pg_database", "SET", "datistemplate"):
		s.Seek("datname", "=")
		name, _ := s.Literal()
		return object{kind: kind.Database, tag: name}, true
	case !s.Accept("ALTER"):
		return o, false
	}
	o = readObject(s, schema)
	switch {
	case o.kind == kind.Database:
		return o, true
	case o.kind == kind.Publication:
		o.kind = kind.PublicationTable
		return o, s.At("DROP")
	case s.Accept("DROP", "CONSTRAINT"):
		o.kind = kind.Constraint
	case s.Accept("ALTER", "COLUMN"):
		o.kind = kind.Default
	default:
		return o, false
	}
	s.Accept("IF", "EXISTS")
	name, _ := s.Identifier()
	o.tag += " " + name
	return o, o.kind == kind.Constraint || s.Accept("DROP", "DEFAULT")
}
