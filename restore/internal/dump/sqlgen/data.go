package sqlgen

import (
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// BeforeData returns what precedes an entry's data stream, its COPY statement excluded.
func (g *Generator) BeforeData(s *State, it *selection.Item) []Statement {
	if it.Text != nil {
		return g.beforeWrittenData(s, it)
	}
	if !isTableData(it) {
		return g.appendSchema(nil, s, "pg_catalog")
	}
	return g.appendOwnerAndSchema(g.switchTriggers(s, it, "DISABLE"), s, it)
}

// AfterData returns what follows an entry's data stream.
func (g *Generator) AfterData(s *State, it *selection.Item) []Statement {
	if it.Text != nil {
		return g.afterWrittenData(s, it)
	}
	return g.switchTriggers(s, it, "ENABLE")
}

// DisablesTriggers reports whether BeforeData and AfterData switch the entry's triggers.
func (g *Generator) DisablesTriggers(it *selection.Item) bool {
	if it.Text != nil {
		return it.Kind == kind.TableData && (len(it.Text.After) > 0 || g.opts.DisableTriggers && g.sel.Schemaless)
	}
	return g.opts.DisableTriggers && g.sel.Schemaless && isTableData(it)
}

func isTableData(it *selection.Item) bool {
	return it.Kind != kind.Blobs && it.Kind != kind.BlobComments
}

func (g *Generator) switchTriggers(s *State, it *selection.Item, verb string) []Statement {
	if !g.DisablesTriggers(it) {
		return nil
	}
	return append(g.appendUser(nil, s, g.opts.Superuser), Statement{SQL: g.triggerSQL(it, verb), Kind: Trigger})
}

func (g *Generator) triggerSQL(it *selection.Item, verb string) string {
	return "ALTER TABLE " + g.Qualified(it.Namespace.String, it.Tag) + " " + verb + " TRIGGER ALL;"
}

// LoadsViaRoot reports whether an entry's rows may land in a table other than its own.
func (g *Generator) LoadsViaRoot(e *archive.Entry) bool {
	if strings.HasPrefix(e.Defn, selection.ViaRootMark) {
		return true
	}
	if e.CopyStmt == "" {
		return false
	}
	// Old dumps leave the schema to the search path.
	statement, _ := stmt.ParseCopy(g.dialect, e.CopyStmt, e.Namespace.String)
	return statement.Table != sqltext.Name{Schema: e.Namespace.String, Name: e.Tag}
}
