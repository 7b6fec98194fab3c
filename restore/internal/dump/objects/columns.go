package objects

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// Column is one of a table's.
type Column struct {
	Name string
	// Type has no schema if it is built in. Of a type with several words, it is the first.
	Type    sqltext.Name
	IsArray bool
}

// Columns returns those that a table's own entry lists, and those of the tables that it inherits from.
func (ix *Index) Columns(table sqltext.Name) (columns []Column) {
	for _, name := range (Set{}).spread(table, ix.parents) {
		creator := ix.Creator(Relation(name))
		if creator == nil {
			continue
		}
		s := ix.Dialect.Scan(creator.Item.Defn)
		for more := s.Seek("("); more; more = s.Accept(",") {
			var column Column
			isConstraint := s.AtAny("CONSTRAINT", "NOT", ")")
			column.Name, _ = s.Identifier()
			column.Type, _ = s.Name("")
			for !s.Done() && !s.AtAny(",", ")", "DEFAULT", "GENERATED", "[") {
				if _, isGroup := s.Group(); !isGroup {
					s.Advance()
				}
			}
			column.IsArray = s.At("[")
			if !isConstraint {
				columns = append(columns, column)
			}
			SkipElement(s)
		}
	}
	return columns
}

// SkipElement stops on the comma or the parenthesis that ends an element of a list.
func SkipElement(s *sqltext.Scanner) {
	for depth := 0; !s.Done() && (depth > 0 || !s.AtAny(",", ")")); s.Advance() {
		if s.AtAny("(", "[") {
			depth++
		} else if s.AtAny(")", "]") {
			depth--
		}
	}
}
