package advice

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// ident quotes a name that a message gave, and that is therefore UTF-8.
func ident(name string) string {
	utf8, _ := sqltext.LookupEncoding("UTF8")
	return utf8.Ident(name)
}

// namedKinds holds the kinds of entry that create what other SQL refers to by name.
var namedKinds = []kind.Kind{
	kind.Schema, kind.Table, kind.ForeignTable, kind.View, kind.MaterializedView, kind.Sequence, kind.Index, kind.Type, kind.Domain,
	kind.Function, kind.Procedure, kind.Aggregate, kind.OperatorClass, kind.OperatorFamily, kind.Collation, kind.AccessMethod,
	kind.Extension, kind.ProceduralLanguage, kind.ForeignDataWrapper, kind.Server, kind.Publication,
	kind.TextSearchConfiguration, kind.TextSearchDictionary,
}

// definers returns the entries that would create the object which a failure misses.
func (r *Run) definers(f *failure) []*selection.Item {
	if !f.lacksObject() || f.is(undefinedColumn) {
		return nil
	}
	schema, name := f.missingName()
	return slices.DeleteFunc(slices.Clone(r.byName[name]), func(it *selection.Item) bool {
		return !slices.Contains(namedKinds, it.Kind) || (it.Kind == kind.Schema) != f.is(invalidSchemaName) || schema != "" && r.utf8(it.Namespace.String) != schema
	})
}

// failedNeed returns the entry whose failure caused this one, or nil. Of a chain it returns the first.
func (r *Run) failedNeed(f *failure) *selection.Item {
	if !f.lacksObject() && !f.is(invalidForeignKey) {
		return nil
	}
	cause := r.firstUncreated(f.item.Dependencies)
	if f.action == Own && r.uncreated[f.item.DumpID] {
		cause = f.item
	}
	for _, it := range r.definers(f) {
		if r.uncreated[it.DumpID] && it != f.item {
			cause = it
		}
	}
	// The bound ends a cycle, which only a damaged archive has.
	for range len(r.uncreated) {
		if cause == nil || r.firstUncreated(cause.Dependencies) == nil {
			break
		}
		cause = r.firstUncreated(cause.Dependencies)
	}
	return cause
}

func (r *Run) firstUncreated(ids []int) *selection.Item {
	if i := slices.IndexFunc(ids, func(id int) bool { return r.uncreated[id] }); i >= 0 {
		return r.byID[ids[i]]
	}
	return nil
}

func needsFailed(r *Run, f *failure) (string, []cure) {
	return r.describe(r.failedNeed(f)) + " could not be created", nil
}

// unselectedNeed returns the entry that the failure misses and the options left out, or nil.
func (r *Run) unselectedNeed(f *failure) *selection.Item {
	definers := r.definers(f)
	if len(definers) == 0 || slices.ContainsFunc(definers, func(it *selection.Item) bool { return it.Schema }) {
		return nil
	}
	return definers[0]
}

func needsUnselected(r *Run, f *failure) (string, []cure) {
	return r.describe(r.unselectedNeed(f)) + " is missing, and was not selected", []cure{
		suggest("restore it first"),
		when(r.in.Given["--table"] && !r.in.Given["--no-schema"] && comesAsDependent(r.unselectedNeed(f)), pass("--with-dependents")),
	}
}

// comesAsDependent reports whether --with-dependents is sure to bring an entry that a table needs.
func comesAsDependent(it *selection.Item) bool {
	return slices.Contains([]kind.Kind{kind.Type, kind.Domain, kind.Function, kind.Collation, kind.Sequence}, it.Kind)
}

// missingFromArchive knows a cure only if the checks found which extension is meant.
func missingFromArchive(r *Run, f *failure) (string, []cure) {
	_, name := f.missingName()
	return f.Message, []cure{suggest(r.foreseenCure(preflight.MissingExtension, name))}
}

// changedIn14 holds the functions whose arguments went from anyarray and anyelement to the anycompatible types.
var changedIn14 = []string{
	"array_append", "array_prepend", "array_cat", "array_position", "array_positions", "array_remove", "array_replace", "width_bucket",
}

func usesOldArrayFunction(_ *Run, f *failure) bool {
	_, name := f.missingName()
	return f.creates(kind.Aggregate, kind.Operator) && f.is(undefinedFunction) && slices.Contains(changedIn14, name) && f.says("anyarray")
}

func redeclare(r *Run, f *failure) (string, []cure) {
	_, name := f.missingName()
	newTypes := map[string]string{"anyarray": "anycompatiblearray", "anyelement": "anycompatible"}
	var sql strings.Builder
	var end int64
	for token := range r.in.Dialect.Tokens(f.item.Defn) {
		if token.Start > end {
			sql.WriteByte(' ')
		}
		text := f.item.Defn[token.Start:token.End]
		if newType, changed := newTypes[text]; changed {
			text = newType
		}
		sql.WriteString(text)
		end = token.End
	}
	return "PostgreSQL 14 changed " + name + " from anyarray to anycompatiblearray",
		[]cure{suggest("create it yourself, and then restore what uses it: " + r.utf8(strings.TrimSuffix(sql.String(), ";")))}
}
