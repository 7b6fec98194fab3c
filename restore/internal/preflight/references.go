package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// absentSQL returns the places, from 1, of the names that no type, function or collation has.
// A database that is yet to be created has only what is built in.
const absentSQL = `SELECT place FROM unnest(%s, %s) WITH ORDINALITY wanted(schema, name, place)
	LEFT JOIN pg_namespace n ON nspname = schema::name AND (%t OR nspname IN ('pg_catalog', 'information_schema'))
WHERE NOT EXISTS (SELECT FROM pg_type WHERE typname = name::name AND typnamespace = n.oid)
	AND NOT EXISTS (SELECT FROM pg_proc WHERE proname = name::name AND pronamespace = n.oid)
	AND NOT EXISTS (SELECT FROM pg_collation WHERE collname = name::name AND collnamespace = n.oid)`

// providers names the extension behind well-known types and functions. Many others share their extension's name.
var providers = map[string]string{
	"geometry": "postgis", "geography": "postgis", "raster": "postgis_raster", "halfvec": "vector", "sparsevec": "vector",
	"uuid_generate_v1": "uuid-ossp", "uuid_generate_v1mc": "uuid-ossp", "uuid_generate_v4": "uuid-ossp",
	"gen_random_uuid": "pgcrypto", "gen_random_bytes": "pgcrypto", "digest": "pgcrypto",
}

// checkReferences finds the types, functions and collations that tables are made
// of, and that neither the target nor the selection has. A dump of one schema
// or table does not list them, so they are read from the tables' own SQL.
func (c *checker) checkReferences() {
	needed := c.outsideReferences()
	if len(needed) == 0 {
		return
	}
	wanted := slices.SortedFunc(maps.Keys(needed), func(a, b sqltext.Name) int { return strings.Compare(dotted(a), dotted(b)) })
	var schemas, objects []string
	for _, name := range wanted {
		schemas, objects = append(schemas, name.Schema), append(objects, name.Name)
	}
	answers := c.prober.Ask(fmt.Sprintf(absentSQL, c.textArray(schemas), c.textArray(objects), !c.intoNewDatabase()), availableSQL)
	var absent, available names
	absent.set(answers[0].Rows)
	available.set(answers[1].Rows)
	inArchive := c.namesMadeBy(c.in.Selection.Items)
	for i, name := range wanted {
		if absent[fmt.Sprint(i+1)] {
			c.reportReference(name, needed[name], available, inArchive[name])
		}
	}
}

func (c *checker) reportReference(name sqltext.Name, use *reference, available names, inArchive bool) {
	p := Problem{Topic: MissingObject, Name: dotted(name), Cure: "create it first, or the extension that has it"}
	p.Message = fmt.Sprintf(`%s "%s" is missing %s, and table "%s" uses it`, use.noun, dotted(name), inDatabase, dotted(use.tables[0].Relation()))
	extension := cmp.Or(providers[name.Name], name.Name)
	switch {
	case inArchive:
		p.Cure = "the archive has it: restore that entry too"
	case use.noun == "collation" && name.Schema == "pg_catalog":
		p.Topic, p.Cure = MissingLocale, "install the locale in the server's operating system, and "+c.runInDatabase("SELECT pg_import_system_collations('pg_catalog')")
	case available[extension] && c.target.installed.lacks(extension):
		sql := "CREATE EXTENSION " + c.ident(extension) + " SCHEMA " + c.ident(name.Schema)
		if c.target.schemas.lacks(name.Schema) {
			sql = "CREATE SCHEMA " + c.ident(name.Schema) + "; " + sql
		}
		p.Topic, p.Name, p.Cure = MissingExtension, extension, c.runInDatabase(sql)
		p.Message = fmt.Sprintf(`extension "%s" is missing %s, and table "%s" uses its %s %s`,
			extension, inDatabase, dotted(use.tables[0].Relation()), use.noun, dotted(name))
	}
	c.report(p, use.tables...)
}

// reference is a name in the definitions of tables.
type reference struct {
	noun   string
	tables []*selection.Item
}

// outsideReferences returns the qualified names that the selected tables use, and that the selection does not create.
func (c *checker) outsideReferences() map[sqltext.Name]*reference {
	made := c.namesMadeBy(c.in.Items)
	hasExtensions := c.wants(kind.Extension)
	needed := map[sqltext.Name]*reference{}
	for _, it := range c.in.Items {
		if it.Kind != kind.Table || !it.Schema {
			continue
		}
		for name, noun := range stmt.QualifiedNames(c.in.Generator.Dialect(), it.Defn) {
			isSystemCollation := noun == "collation" && name.Schema == "pg_catalog"
			if made[name] || !isSystemCollation && hasExtensions && c.mayUseExtension(it) {
				continue
			}
			if needed[name] == nil {
				needed[name] = &reference{noun: noun}
			}
			needed[name].tables = append(needed[name].tables, it)
		}
	}
	return needed
}

// namesMadeBy returns the names of the types, functions and collations that entries create. A relation is a type too.
func (c *checker) namesMadeBy(items []*selection.Item) map[sqltext.Name]bool {
	made := map[sqltext.Name]bool{}
	for _, it := range items {
		if !livesInSchema(it.Kind) {
			continue
		}
		made[it.Relation()] = true
		switch it.Kind {
		case kind.Function: // its tag has the arguments too
			name := stmt.Summarize(c.in.Generator.Dialect(), it.Defn, it.Namespace.String).Name
			if it.Conditional {
				name.Schema = it.Namespace.String
				name.Name, _, _ = strings.Cut(it.Tag, "(")
			}
			made[name] = true
		case kind.Type: // a range brings a second type
			if name := stmt.ParseType(c.in.Generator.Dialect(), it.Defn, it.Namespace.String).Multirange; name.Name != "" {
				made[name] = true
			}
		}
	}
	return made
}
