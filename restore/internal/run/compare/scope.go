package compare

import (
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// The dump's entries have been judged by the options. What only the database has is judged here, by its name.

// isNamed reports whether the options select a table, or one of its parents in the database.
func (c *comparison) isNamed(name sqltext.Name) bool {
	s := &c.Select
	if s.UseList || len(s.Tables) == 0 && len(s.Indexes)+len(s.Functions)+len(s.Triggers) > 0 || slices.Contains(s.ExcludeSchemas, c.toUTF8(name.Schema)) {
		return false
	}
	return slices.ContainsFunc(c.lineageOf(name), subset.NamedBy(*s, true)) && !c.matches(c.Exclude.Tables, name)
}

// wantsRowsOf is for a table that has no entry with its rows.
func (c *comparison) wantsRowsOf(t *table) bool {
	return c.Select.WantsRows() && (t.isWanted && !c.Select.UseList || c.isNamed(t.name)) && !c.matches(c.Exclude.Data, t.name)
}

func (c *comparison) matches(patterns []*subset.Pattern, name sqltext.Name) bool {
	return slices.ContainsFunc(patterns, func(p *subset.Pattern) bool {
		return slices.ContainsFunc(c.lineageOf(name), func(name sqltext.Name) bool { return p.Match(name.Schema, name.Name) })
	})
}

// lineageOf returns a table's name and those of its parents, in UTF-8.
func (c *comparison) lineageOf(name sqltext.Name) []sqltext.Name {
	lineage := []sqltext.Name{c.nameInUTF8(name)}
	if live := c.catalog[name]; live != nil {
		for _, parent := range live.Parents {
			lineage = append(lineage, c.lineageOf(parent.Name)...)
		}
	}
	return lineage
}

// wantsSection reports whether all of a section's entries are wanted, as far as their tables are.
func (c *comparison) wantsSection(section archive.Section) bool {
	return !c.Select.UseList && (len(c.Select.Sections) == 0 || slices.Contains(c.Select.Sections, section))
}

// noteUnmatched keeps a misspelt name from passing for a table that is equal.
func (c *comparison) noteUnmatched(names []selection.Name) {
	for _, name := range names {
		isFound := func(o Object) bool {
			return name.Kind == selection.TableName && o.Name == name.Text || name.Kind == selection.SchemaName && o.Table.Schema == name.Text
		}
		isCompared := func(u *unit) bool { return name.Kind == selection.TableName && c.toUTF8(u.name.Name) == name.Text }
		if !slices.ContainsFunc(c.result.Objects, isFound) && !slices.ContainsFunc(c.units, isCompared) {
			c.result.Objects = append(c.result.Objects, Object{Type: name.Kind.String(), Name: name.Text, Verdict: NotCompared, Detail: "the name selects nothing in the dump"})
		}
	}
}
