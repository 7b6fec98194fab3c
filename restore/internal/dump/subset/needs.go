package subset

import (
	"maps"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// needs finds what an entry cannot be created without. Nothing that it finds replaces an object of the target.
type needs struct {
	ix *objects.Index
	// extensions holds the dump's extensions by their schema.
	extensions map[string][]*objects.Object
	// guessed holds, for each extension that is only one of several candidates, the objects that are sought.
	guessed map[*objects.Object][]sqltext.Name
	certain map[*objects.Object]bool
}

func newNeeds(ix *objects.Index) needs {
	n := needs{ix, map[string][]*objects.Object{}, map[*objects.Object][]sqltext.Name{}, map[*objects.Object]bool{}}
	for _, o := range ix.Objects {
		if o.Item.Kind != kind.Extension {
			continue
		}
		if schema := stmt.ExtensionSchema(ix.Dialect, o.Item.Defn); schema != "" {
			n.extensions[schema] = append(n.extensions[schema], o)
		}
	}
	return n
}

// of returns what an entry needs directly. Tables are never among it: an empty one would only hide that it is missing.
func (n needs) of(o *objects.Object) []*objects.Object {
	found := n.ix.Recorded(o)
	var guesses []*objects.Object
	for m := range stmt.Mentions(n.ix.Dialect, o.Item.Defn) {
		own := n.named(m.Name)
		if len(own) == 0 && lacksRecords(o) {
			if own = n.extensionsFor(m.Name); len(own) > 1 {
				n.guess(own, m.Name)
				guesses, own = append(guesses, own...), nil
			}
		}
		found = append(found, own...)
	}
	found = append(found, n.unqualified(o)...)
	found = append(found, n.onSearchPath(o)...)
	// A body may name anything, so only the server can tell whether an extension is behind it.
	for _, body := range stmt.UsesOf(n.ix.Dialect, o.Item.Defn).Bodies {
		for m := range stmt.Mentions(n.ix.Dialect, body) {
			own := n.named(m.Name)
			if found = append(found, own...); len(own) == 0 {
				candidates := n.extensionsFor(m.Name)
				n.guess(candidates, m.Name)
				guesses = append(guesses, candidates...)
			}
		}
	}
	for _, need := range found {
		n.certain[need] = n.certain[need] || need.ID != o.ID // a comment does not make its extension needed
	}
	return slices.DeleteFunc(append(found, guesses...), func(need *objects.Object) bool {
		_, listed := catalogs[need.ID.Kind]
		return !listed || need.Rider || need.ID.Kind == kind.Table && need.Item.Kind != kind.Sequence
	})
}

func (n needs) guess(extensions []*objects.Object, sought sqltext.Name) {
	for _, extension := range extensions {
		if !slices.Contains(n.guessed[extension], sought) {
			n.guessed[extension] = append(n.guessed[extension], sought)
		}
	}
}

// lacksRecords reports whether the dump omits the extensions that an entry
// needs. An archive does so for those behind a constraint's index.
func lacksRecords(o *objects.Object) bool {
	return o.Item.Text != nil || o.Item.Kind == kind.Constraint
}

// named returns the objects of any kind that have a name.
func (n needs) named(name sqltext.Name) (found []*objects.Object) {
	found = slices.Clone(n.ix.Creators(objects.ID{Kind: kind.Statistics, Name: name}))
	for k := range catalogs {
		found = append(found, n.ix.Creators(objects.ID{Kind: k, Name: name})...)
	}
	return found
}

// unqualified finds what Mentions does not: an extension's schema, and the extension
// behind a language or an index method.
func (n needs) unqualified(o *objects.Object) (found []*objects.Object) {
	d := n.ix.Dialect
	add := func(k kind.Kind, name string) {
		found = append(found, n.ix.Creators(objects.ID{Kind: k, Name: sqltext.Name{Name: name}})...)
	}
	uses := stmt.UsesOf(d, o.Item.Defn)
	for _, schema := range uses.Schemas {
		add(kind.Schema, schema)
	}
	if lacksRecords(o) {
		for _, name := range slices.Sorted(maps.Keys(uses.Methods)) {
			add(kind.Extension, name)
			if (name == "gin" || name == "gist") && n.needsBtreeClasses(o.Table, uses.Methods[name]) {
				add(kind.Extension, "btree_"+name)
			}
		}
	}
	if uses.Temporal {
		add(kind.Extension, "btree_gist")
	}
	return found
}

// onSearchPath is for plain SQL from before pg_dump 10.3, which leaves out the entry's own schema. Any word may then be a name.
func (n needs) onSearchPath(o *objects.Object) (found []*objects.Object) {
	d, schema := n.ix.Dialect, o.Item.Namespace.String
	if own := stmt.Summarize(d, o.Item.Defn, "").Name; o.Item.Text == nil || o.Rider || schema == "" || own.Name == "" || own.Schema != "" {
		return nil
	}
	for word := range stmt.Words(d, o.Item.Defn) {
		name := sqltext.Name{Schema: schema, Name: word}
		if found = append(found, n.named(name)...); n.extensionNamedBy(name) != nil {
			found = append(found, n.extensionNamedBy(name))
		}
	}
	return found
}
