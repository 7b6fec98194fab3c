package sqlgen

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Describe names an entry for a message, in UTF-8.
func (g *Generator) Describe(it *selection.Item) string {
	name := it.Tag
	if it.Namespace.String != "" {
		name = it.Namespace.String + "." + name
	}
	return `"` + g.Encoding().ToUTF8(name) + `"`
}

// Relation spells the name of a relation for SQL.
func (g *Generator) Relation(name sqltext.Name) string { return g.Qualified(name.Schema, name.Name) }
