package advice

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// The SQLSTATEs that the rules ask for, under the server's names.
const (
	featureNotSupported     = "0A000"
	invalidParameterValue   = "22023"
	foreignKeyViolation     = "23503"
	uniqueViolation         = "23505"
	dependentObjects        = "2BP01"
	invalidCatalogName      = "3D000"
	invalidSchemaName       = "3F000"
	insufficientPrivilege   = "42501"
	duplicateColumn         = "42701"
	undefinedColumn         = "42703"
	undefinedObject         = "42704"
	duplicateObject         = "42710"
	duplicateFunction       = "42723"
	invalidForeignKey       = "42830"
	undefinedFunction       = "42883"
	undefinedTable          = "42P01"
	duplicateDatabase       = "42P04"
	duplicateSchema         = "42P06"
	duplicateTable          = "42P07"
	invalidDefinition       = "42P16"
	invalidObjectDefinition = "42P17"
	invalidColumnReference  = "42P10"
	generatedAlways         = "428C9"
	diskFull                = "53100"
	outOfMemory             = "53200"
	objectInUse             = "55006"
	undefinedFile           = "58P01"
)

// failure is an error and what it struck. Where the SQLSTATE does not tell
// enough, rules read the English message; in another language they do not fit,
// and the message stands as the cause.
type failure struct {
	diag.Failure
	item   *selection.Item
	action Action
	kind   kind.Kind // the item's, unless a statement of plain SQL tells better
}

// noItem stands in for the entry of an error that has none.
var noItem = &selection.Item{Entry: &archive.Entry{}}

func (f *failure) is(states ...string) bool { return slices.Contains(states, f.SQLState) }

func (f *failure) says(text string) bool { return strings.Contains(f.Message, text) }

// creates reports whether the entry's own SQL failed, and the entry is of one of the kinds.
func (f *failure) creates(kinds ...kind.Kind) bool {
	return f.action == Create && slices.Contains(kinds, f.kind)
}

func (f *failure) lacksObject() bool {
	return f.is(undefinedTable, undefinedObject, undefinedFunction, undefinedColumn, invalidSchemaName, invalidCatalogName)
}

func isDuplicateObject(f diag.Failure) bool {
	states := []string{duplicateDatabase, duplicateSchema, duplicateTable, duplicateObject, duplicateFunction, duplicateColumn}
	return slices.Contains(states, f.SQLState) || f.SQLState == invalidDefinition && strings.HasPrefix(f.Message, "multiple primary keys")
}

// missing returns the name in `role "app" does not exist`, which a failed SET gives as its detail, or "".
func (f *failure) missing(noun string) string {
	for _, s := range []string{f.Message, strings.TrimSuffix(f.Detail, ".")} {
		start, rest, _ := strings.Cut(s, ` "`)
		if name, ok := strings.CutSuffix(rest, `" does not exist`); ok && strings.EqualFold(start, noun) {
			return name
		}
	}
	return ""
}

// missingObject finds the name in messages such as `type "s.t" does not exist` and `function s.f(integer) does not exist`.
var missingObject = regexp.MustCompile(`(?s)^(?:(?:function|procedure|aggregate) ([^(]+)\(.*|[a-z -]+ "(.+?)".*|type (.+)) does not exist`)

// missingName returns the object that the message misses. Its schema is "" if the SQL named none.
func (f *failure) missingName() (schema, name string) {
	match := missingObject.FindStringSubmatch(f.Message)
	if match == nil {
		return "", ""
	}
	name = strings.TrimSuffix(strings.ReplaceAll(match[1]+match[2]+match[3], `"`, ""), "[]")
	if schema, rest, qualified := strings.Cut(name, "."); qualified && !f.is(invalidSchemaName) {
		return schema, rest
	}
	return "", name
}

// bareName is an entry's name without a routine's arguments.
func bareName(it *selection.Item) string {
	if it.Kind == kind.Function || it.Kind == kind.Procedure || it.Kind == kind.Aggregate {
		name, _, _ := strings.Cut(it.Tag, "(")
		return name
	}
	return it.Tag
}
