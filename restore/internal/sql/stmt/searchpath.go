package stmt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// ParseSearchPath reads a list of schemas as the setting has it. Quotes are optional around $user.
func ParseSearchPath(list string) (schemas []string, ok bool) {
	utf8, _ := sqltext.LookupEncoding("UTF8")
	s := sqltext.Dialect{Encoding: utf8, StandardStrings: true}.Scan(list)
	for more := true; more; more = s.Accept(",") {
		name, isName := s.Identifier()
		if !isName || name == "" || strings.ContainsRune(name, 0) {
			return nil, false
		}
		schemas = append(schemas, name)
	}
	return schemas, s.Done()
}

// ExtendSearchPath returns the setting of a dump's own schemas, and after them those of a list that ParseSearchPath reads.
func ExtendSearchPath(encoding sqltext.Encoding, own []string, list string) (schemas []string, sql string) {
	schemas = slices.DeleteFunc(slices.Clone(own), func(name string) bool { return name == "" })
	added, _ := ParseSearchPath(list)
	for _, name := range added {
		if spelled, ok := encoding.FromUTF8(name); ok { // or else the dump cannot name anything there
			schemas = append(schemas, spelled)
		}
	}
	quoted := make([]string, len(schemas))
	for i, name := range schemas {
		quoted[i] = encoding.Ident(name)
	}
	return schemas, "SET search_path = " + cmp.Or(strings.Join(quoted, ", "), "''") + ";"
}
