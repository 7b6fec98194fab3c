package advice

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// runningFunction finds the innermost function in an error's context.
var runningFunction = regexp.MustCompile(`(?m)^(?:SQL function "(.+)"|PL/pgSQL function ([^(]+)\()`)

// failingFunction returns the one that was running. Its schema is "" unless the server gives it.
func failingFunction(f *failure) (name sqltext.Name) {
	switch match := runningFunction.FindStringSubmatch(f.Context); {
	case match == nil:
	case match[2] != "":
		name, _ = sqltext.Dialect{}.Scan(match[2]).Name("")
	default:
		name.Name = match[1]
	}
	return name
}

// needsSearchPath fits a function whose body names an object without its schema.
func needsSearchPath(_ *Run, f *failure) bool {
	schema, name := f.missingName()
	return f.is(undefinedTable, undefinedObject, undefinedFunction) && schema == "" && name != "" && failingFunction(f).Name != ""
}

// safePathSince is the version from which the server builds indexes and refreshes views under a path of its own.
const safePathSince = 17

func setSearchPath(r *Run, f *failure) (string, []cure) {
	_, missing := f.missingName()
	function, schemas := failingFunction(f), r.schemasThatMayHold(f)
	subject, signatures := "function "+function.Name, []string(nil)
	for _, it := range r.byName[function.Name] {
		if it.Kind == kind.Function && (function.Schema == "" || r.utf8(it.Namespace.String) == function.Schema) {
			if signatures = append(signatures, r.signatureOf(it)); len(signatures) == 1 {
				subject = r.describe(it)
			}
		}
	}
	cause := subject + " names " + missing + " without its schema, and a restore runs with an empty search_path"
	if r.in.Given["--search-path"] {
		cause = subject + " names " + missing + " without its schema, which the search_path does not supply"
	}
	if len(schemas) == 0 {
		return cause, nil
	}
	if len(signatures) == 0 {
		signatures = r.signaturesOf(function, "")
	}
	pathHelps := r.in.Major < safePathSince || !f.creates(kind.Index, kind.Constraint, kind.MaterializedView, kind.MaterializedViewData)
	cures := []cure{when(pathHelps, pass("--search-path="+shellquote.Join(strings.Join(schemas, ","))).adding("--search-path"))}
	// An extension's function is there only once pre-data has begun, which may be too late.
	if isOwn := subject != "function "+function.Name; isOwn || f.item.Section > archive.PreData {
		cures = append(cures, r.alterFirst(signatures, "SET search_path = "+strings.Join(schemas, ", ")))
	}
	return cause, cures
}

// alterFirst is the cure of changing some functions between pre-data and the rest.
func (r *Run) alterFirst(signatures []string, change string) cure {
	run := "run " + alterations(signatures, change)
	switch {
	case len(signatures) == 0:
		return cure{}
	case r.in.Given.any("--section", "--no-schema", "--no-data"):
		return suggest(run + " before this part of the restore")
	}
	return suggest("restore --section=pre-data into an empty database, " + run + ", and then restore the other two sections").adding("--section")
}

func alterations(signatures []string, change string) string {
	statements := make([]string, len(signatures))
	for i, signature := range signatures {
		statements[i] = "ALTER FUNCTION " + signature + " " + change
	}
	return strings.Join(statements, "; ")
}

func (r *Run) signatureOf(it *selection.Item) string {
	return r.relation(sqltext.Name{Schema: it.Namespace.String, Name: bareName(it)}) + r.utf8(it.Tag[len(bareName(it)):])
}

// signaturesOf asks the target about a function that is not in the dump. Its name is in UTF-8, and the condition is on pg_proc.
func (r *Run) signaturesOf(function sqltext.Name, condition string) (signatures []string) {
	if r.in.Ask == nil {
		return nil
	}
	literal := func(name string) string {
		spelled, _ := r.in.Dialect.Encoding.FromUTF8(name)
		return r.in.Dialect.Literal(spelled)
	}
	sql := "SELECT oid::regprocedure FROM pg_proc WHERE oid >= 16384 AND proname = " + literal(function.Name) + condition
	if function.Schema != "" {
		sql += " AND pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = " + literal(function.Schema) + ")"
	}
	if _, asked := r.answers[sql]; !asked {
		r.answers[sql] = r.in.Ask(sql + " ORDER BY oid")
	}
	for _, row := range r.answers[sql] {
		signatures = append(signatures, r.utf8(row[0]))
	}
	return signatures
}

// markImmutable is for an extension's function that the source had altered, which no dump records.
func markImmutable(r *Run, f *failure) (string, []cure) {
	var signatures []string
	for m := range stmt.Mentions(r.in.Dialect, f.item.Defn) {
		if m.Before == "(" && m.Nested {
			name := sqltext.Name{Schema: r.utf8(m.Name.Schema), Name: r.utf8(m.Name.Name)}
			count := stmt.CountArguments(r.in.Dialect, f.item.Defn[m.Span.End:])
			signatures = append(signatures, r.signaturesOf(name, fmt.Sprint(" AND provolatile <> 'i' AND pronargs = ", count))...)
		}
	}
	if slices.Sort(signatures); len(signatures) == 0 {
		return f.Message, nil
	}
	signatures = slices.Compact(signatures)
	cause := "the source had marked " + strings.Join(signatures, " or ") + " IMMUTABLE, which no dump records"
	alter := alterations(signatures, "IMMUTABLE")
	if f.item.Section == archive.PreData {
		return cause, []cure{suggest("start over with a file for --sql-before that creates the function's extension and runs " + alter).adding("--sql-before")}
	}
	return cause, []cure{
		suggest("run " + alter + ", and then the statement again"), suggest("start over with that in a file for --sql-before-data").adding("--sql-before-data"),
	}
}

// schemasThatMayHold returns, as SQL, the schemas of the entries that have the missing name, or else those of the extensions.
func (r *Run) schemasThatMayHold(f *failure) []string {
	var schemas []string
	for _, it := range r.definers(f) {
		if it.Namespace.String != "" {
			schemas = append(schemas, ident(r.utf8(it.Namespace.String)))
		}
	}
	if len(schemas) == 0 {
		schemas = r.extensionSchemas()
	}
	slices.Sort(schemas)
	return slices.Compact(schemas)
}

func (r *Run) extensionSchemas() (schemas []string) {
	for _, it := range r.in.Archive {
		if it.Kind != kind.Extension {
			continue
		}
		if s := r.in.Dialect.Scan(it.Defn); s.Seek("WITH", "SCHEMA") && !s.At("pg_catalog") {
			schemas = append(schemas, r.utf8(s.Text()))
		}
	}
	return schemas
}
