package subset

import (
	"maps"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Plain SQL does not say which extension holds an object that it uses and does not create.

// prefixes tells the objects of the extensions that tables use most, where they are not named after it.
var prefixes = map[string][]string{
	"uuid-ossp": {"uuid_generate_v1", "uuid_generate_v3", "uuid_generate_v4", "uuid_generate_v5", "uuid_nil", "uuid_ns_"},
	"pgcrypto":  {"gen_random_", "gen_salt", "pgp_"},
	"pg_trgm":   {"gin_trgm_ops", "gist_trgm_ops"},
	"postgis":   {"geometry", "geography"},
	"vector":    {"vector_", "halfvec", "sparsevec"},
}

// extensionsFor returns those that may hold an object.
func (n needs) extensionsFor(name sqltext.Name) []*objects.Object {
	if extension := n.extensionNamedBy(name); extension != nil {
		return []*objects.Object{extension}
	}
	return n.extensions[name.Schema]
}

// extensionNamedBy returns the one that an object's name gives away, or nil.
func (n needs) extensionNamedBy(name sqltext.Name) *objects.Object {
	for _, extension := range n.extensions[name.Schema] {
		own := extension.ID.Name.Name
		if own == name.Name || slices.ContainsFunc(prefixes[own], func(prefix string) bool { return strings.HasPrefix(name.Name, prefix) }) {
			return extension
		}
	}
	return nil
}

// tryExtension returns a statement that creates an extension only to bring one of some objects that the target lacks.
// Only the server can tell, so the extension is taken back if it brings none. If it fails, what needs it says so.
func tryExtension(d sqltext.Dialect, condition string, wanted []sqltext.Name, statements []string) string {
	var lacking []string
	for _, name := range wanted {
		var found []string
		for _, k := range slices.Sorted(maps.Keys(catalogs)) {
			if k != kind.Schema && k != kind.Extension {
				found = append(found, exists(d, objects.ID{Kind: k, Name: name}, ""))
			}
		}
		lacking = append(lacking, "(NOT ("+strings.Join(found, "\n    OR ")+"))::int")
	}
	count := strings.Join(lacking, " + ")
	body := "DECLARE lacking int := " + count + ";\nBEGIN\nIF lacking > 0 AND " + condition + " THEN\n"
	for _, sql := range statements {
		if sum := stmt.Summarize(d, sql, ""); sum.Verb == "create" && sum.Kind == kind.Extension {
			sql = stmt.WithClause(d, sql, " CASCADE") // one that it requires was of no use by itself
		}
		body += execute(sql)
	}
	body += "IF lacking = " + count + " THEN RAISE 'not needed'; END IF;\nEND IF;\nEXCEPTION WHEN OTHERS THEN NULL;\nEND"
	return "DO " + dollarQuoted(body) + ";"
}

// indexedByCore holds the types that GIN or GiST can index without btree_gin or btree_gist.
var indexedByCore = []string{"jsonb", "tsvector", "tsquery", "box", "circle", "point", "polygon"}

// needsBtreeClasses reads the keys of a GIN or GiST index, and reports whether one may be of a type such as integer.
func (n needs) needsBtreeClasses(table sqltext.Name, keys []stmt.IndexKey) bool {
	columns := n.ix.Columns(table)
	for _, key := range keys {
		i := slices.IndexFunc(columns, func(c stmt.TableColumn) bool { return c.Name == key.Name })
		switch {
		case key.Class != "":
		case key.IsExpression && (key.Name == "to_tsvector" || strings.HasSuffix(key.Name, "range")):
		case key.IsExpression, i < 0, !n.hasOwnClass(columns[i]):
			return true
		}
	}
	return false
}

func (n needs) hasOwnClass(column stmt.TableColumn) bool {
	switch created := n.ix.Creator(objects.ID{Kind: kind.Type, Name: column.TypeName}); {
	case column.IsArray:
		return true
	case column.TypeName.Schema == "":
		return slices.Contains(indexedByCore, column.TypeName.Name) || strings.HasSuffix(column.TypeName.Name, "range")
	default:
		return created == nil || stmt.ParseType(n.ix.Dialect, created.Item.Defn, "").IsRange
	}
}
