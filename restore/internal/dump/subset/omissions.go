package subset

import (
	"slices"
	"strconv"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Omissions checks the SQL that options pass over because it is none of pg_dump's entries.
// It may mask a selected table's rows or revoke a grant, and the result would then be wrong without it.
//
// Like Promises, it goes by words, also those in strings and in the routines and views that they name.
type Omissions struct {
	dialect sqltext.Dialect
	options selection.Options
	// names holds the bare names of the selected objects and of their parents, and schemas their schemas.
	names, schemas map[string]bool
	// bodies holds the SQL of the routines and views that no statement has led to yet.
	bodies map[string][]string
}

var (
	rowVerbs        = []string{"insert", "update", "delete", "merge", "truncate", "copy"}
	definitionVerbs = []string{"create", "alter", "drop", "grant", "revoke", "comment", "security"}
)

// NewOmissions takes all entries of a database, once the options have decided on them.
func NewOmissions(d sqltext.Dialect, options selection.Options, items []*selection.Item) *Omissions {
	m := &Omissions{dialect: d, options: options, names: map[string]bool{}, schemas: map[string]bool{}, bodies: map[string][]string{}}
	ix, lineage := objects.NewIndex(d), objects.Set{}
	for _, o := range ix.Add(items) {
		name := o.ID.Name
		if slices.Contains([]kind.Kind{kind.Function, kind.Procedure, kind.View}, o.Item.Kind) && !o.Drop {
			m.bodies[name.Name] = append(m.bodies[name.Name], o.Item.Defn)
		}
		if !o.Item.Wanted() || name.Schema == "" {
			continue
		}
		for _, named := range ix.AddLineage(lineage, name) {
			m.names[named.Name], m.schemas[named.Schema] = true, true
		}
	}
	return m
}

// Check refuses to leave out a statement that may change what is selected.
func (m *Omissions) Check(statement psql.Statement) error {
	verb := stmt.Verb(m.dialect, statement.SQL)
	onlyData := m.options.NoSchema || slices.Equal(m.options.Sections, []archive.Section{archive.Data})
	if slices.Contains(idleVerbs, verb) || slices.Contains(rowVerbs, verb) && !m.options.WantsRows() || slices.Contains(definitionVerbs, verb) && onlyData {
		return nil
	}
	runsCode := !slices.Contains(definitionVerbs, verb)
	for queue := []string{statement.SQL}; len(queue) > 0; queue = queue[1:] {
		words := slices.Collect(stmt.Words(m.dialect, queue[0]))
		if runsCode && buildsStatements(words) {
			return RefuseOmission(statement.Line, "builds statements as it runs, which may change what is selected")
		}
		for i, word := range words {
			if m.isSelected(words, i) {
				return RefuseOmission(statement.Line, "may change the selected "+strconv.Quote(m.dialect.Encoding.ToUTF8(word)))
			}
			if runsCode {
				queue = append(queue, m.bodies[word]...)
				delete(m.bodies, word)
			}
		}
	}
	return nil
}

// isSelected reports whether a word may stand for something that is selected. No option selects a schema itself.
func (m *Omissions) isSelected(words []string, i int) bool {
	word, s := words[i], &m.options
	if i > 0 && words[i-1] == "schema" {
		return i > 1 && words[i-2] == "in" && m.schemas[word]
	}
	return m.names[word] || slices.Contains(s.Schemas, word) && len(s.Tables)+len(s.Indexes)+len(s.Functions)+len(s.Triggers) == 0
}

// RefuseOmission is for SQL that can be neither picked nor left out.
func RefuseOmission(line int64, cause string) error {
	return psql.Refusef(line, "this SQL is not as pg_dump writes it, so the options cannot pick it, but it %s; "+
		"move it from the script to a file for --sql-after, or go without it by adding -L with what -l lists under the same options", cause)
}
