package preflight

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// checkSchemas finds the schemas that objects are created in, and that neither the target nor the selection has.
func (c *checker) checkSchemas() {
	// Only a schema that the archive does not list can be an extension's own.
	inArchive, created := names{}, names{}
	for _, it := range c.in.Selection.Items {
		if it.Kind == kind.Schema {
			inArchive[it.Tag], created[it.Tag] = true, createsSchema(it) || it.Conditional
		}
	}
	for _, it := range c.in.Selection.Items {
		if it.CreatesSchema {
			created[it.Namespace.String] = true
		}
	}
	hasExtensions := c.wants(kind.Extension)
	for name, items := range c.schemaUsers().sorted {
		if !c.target.schemas.lacks(name) || created[name] {
			continue
		}
		if hasExtensions && !inArchive[name] {
			items = slices.DeleteFunc(items, c.mayUseExtension)
		}
		if len(items) == 0 {
			continue
		}
		p := Problem{Topic: MissingSchema, Name: name, Message: missingMessage("schema", name, inDatabase, len(items))}
		p.Cure = c.runInDatabase("CREATE SCHEMA " + c.ident(name))
		c.report(p, items...)
	}
}

// createsSchema is false for the entry of schema public, which is only a comment.
func createsSchema(it *selection.Item) bool {
	return it.Kind == kind.Schema && it.Schema && stmt.Verb(sqltext.Dialect{}, it.Defn) == "create"
}

// runInDatabase is the cure that runs a statement in the target before the restore.
func (c *checker) runInDatabase(sql string) string {
	if c.database != nil {
		return "create the database yourself, run " + sql + " in it, and " + c.withoutCreate()
	}
	return "run " + sql
}

// schemaUsers returns the entries that put a new object into each schema.
func (c *checker) schemaUsers() users {
	found := users{}
	for _, it := range c.in.Items {
		switch {
		case it.Conditional: // the target may well have it
		case it.Kind == kind.Extension && c.installs(it):
			if schema := stmt.ExtensionSchema(c.in.Generator.Dialect(), it.Defn); schema != "" {
				found.add(schema, it)
			}
		case it.Schema && livesInSchema(it.Kind) && it.Namespace.String != "":
			found.add(it.Namespace.String, it)
		}
	}
	return found
}

// livesInSchema leaves out what belongs to a table, for which a new schema would be no cure.
func livesInSchema(k kind.Kind) bool {
	switch k {
	case kind.Table, kind.View, kind.MaterializedView, kind.ForeignTable, kind.Sequence, kind.Type, kind.ShellType, kind.Domain,
		kind.Function, kind.Procedure, kind.Aggregate, kind.Operator, kind.OperatorClass, kind.OperatorFamily, kind.Collation, kind.Conversion,
		kind.TextSearchConfiguration, kind.TextSearchDictionary, kind.TextSearchParser, kind.TextSearchTemplate:
		return true
	}
	return false
}
