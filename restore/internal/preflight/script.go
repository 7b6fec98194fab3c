package preflight

import (
	"cmp"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// CheckReplacement is Check for a plain dump that is about to run its drops. The
// items that have a DropStmt are dropped, and their dependencies are added to.
// Unless the dump is alone in its script, it looks only for what no SQL can supply.
func CheckReplacement(q catalog.Querier, in Input, alone bool) (*Findings, error) {
	c := newChecker(q, in, &Findings{})
	c.options.Clean = true
	for _, it := range in.Items {
		if it.DropStmt != "" {
			c.drops[it.DumpID] = true
		}
	}
	c.target = c.readTarget()
	c.inferDependencies()
	if alone && !in.Load.Resume { // a run that goes on drops nothing
		c.checkDatabase()
	}
	c.checkExtensions()
	c.checkLocales()
	if alone {
		c.checkRoles()
		c.checkSchemas()
		c.checkTablespaces()
		c.checkReferences()
		c.checkDependants()
		c.checkRights()
	}
	c.checkCreatableAgain()
	return c.conclude()
}

// inferDependencies ties each table to the collations and extensions that its columns name.
func (c *checker) inferDependencies() {
	collations, extensions := map[sqltext.Name]*selection.Item{}, users{}
	for _, it := range c.in.Items {
		switch it.Kind {
		case kind.Collation:
			collations[it.Relation()] = it
		case kind.Extension:
			extensions.add(stmt.ExtensionSchema(c.in.Generator.Dialect(), it.Defn), it)
		}
	}
	if len(collations)+len(extensions) == 0 {
		return
	}
	made := c.namesMadeBy(c.in.Selection.Items)
	for _, it := range c.in.Items {
		if it.Kind != kind.Table {
			continue
		}
		for name, noun := range stmt.QualifiedNames(c.in.Generator.Dialect(), it.Defn) {
			needed := collations[name]
			if noun != "collation" && !made[name] {
				needed = providerOf(name, extensions[name.Schema])
			}
			if needed != nil {
				it.Dependencies = append(it.Dependencies, needed.DumpID)
			}
		}
	}
}

// providerOf returns which of the extensions in a name's schema brings it, or nil if that cannot be told.
func providerOf(name sqltext.Name, extensions []*selection.Item) *selection.Item {
	likely := cmp.Or(providers[name.Name], name.Name)
	if i := slices.IndexFunc(extensions, func(it *selection.Item) bool { return it.Tag == likely }); i >= 0 {
		return extensions[i]
	}
	if len(extensions) == 1 && name.Schema != "pg_catalog" {
		return extensions[0]
	}
	return nil
}

// withoutCreate says how to restore into a database that is there.
func (c *checker) withoutCreate() string {
	if c.in.Generator.IsScript() {
		return "restore into it with -d and --from-database=" + c.database.Tag
	}
	return "leave out -C"
}
