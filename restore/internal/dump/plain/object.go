package plain

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// object is what a statement is about, named as pg_dump tags it.
type object struct {
	kind        kind.Kind
	schema, tag string
}

// key returns the form under which an object is looked up.
func (o object) key() object {
	o.kind = o.kind.General()
	return o
}

// withoutArguments returns a routine's key by its name alone.
func (o object) withoutArguments() object {
	if o = o.key(); o.kind == kind.Function {
		o.tag, _ = splitRoutine(o.tag)
	}
	return o
}

// bySignature returns a routine's key by its name and arguments as stmt.Signature has them.
func (o object) bySignature() object {
	if o = o.key(); o.kind != kind.Function {
		return o
	}
	name, arguments := splitRoutine(o.tag)
	words := stmt.Signature(psql.DefaultDialect(), strings.TrimSuffix(strings.TrimPrefix(arguments, "("), ")"))
	o.tag = name + "\x00" + objects.OnOneLine(strings.Join(words, "\x00"))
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

// NamesSameRoutine reports whether the tag of a drop, which has the arguments' modes and names, is that of a header, which has only their types.
func NamesSameRoutine(drop, header string) bool {
	name, arguments := splitRoutine(drop)
	headerName, types := splitRoutine(header)
	return name == headerName && stmt.HasTypes(psql.DefaultDialect(), arguments, types)
}

// objectOf names what a statement is about as pg_dump tags it.
func objectOf(named stmt.Object) object {
	o := object{named.Kind, named.Name.Schema, named.Name.Name}
	switch {
	case named.Member != "":
		o.tag += " " + named.Member
	case o.kind == kind.Operator: // a header leaves out the operands that tell those of one name apart
		o.tag = ""
	case o.kind == kind.Unknown:
		o.schema = ""
	default:
		o.tag += named.Arguments
	}
	return o
}

// droppedObject returns what one of the statements of pg_dump --clean removes.
func droppedObject(sum stmt.Summary) (o object, ok bool) {
	switch o = objectOf(sum.Object); {
	case sum.Verb == "drop", sum.Action == stmt.SetTemplate:
		return o, true
	case sum.OrReplace: // a view is emptied first if it is part of a cycle
		return o, o.kind == kind.View
	case sum.Verb != "alter":
		return object{kind: kind.Blob}, sum.Call.Function == "lo_unlink"
	case o.kind == kind.Publication:
		return object{kind.PublicationTable, o.schema, o.tag}, sum.Action == stmt.DropPart
	case sum.Action == stmt.DropConstraint:
		return object{kind.Constraint, o.schema, o.tag + " " + sum.Element}, true
	case sum.Action == stmt.DropDefault:
		return object{kind.Default, o.schema, o.tag + " " + sum.Element}, true
	}
	return o, o.kind == kind.Database
}
