package sqlgen

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Drops returns the items that --clean drops, in order; none without it.
func (g *Generator) Drops() []*selection.Item {
	if !g.opts.Clean {
		return nil
	}
	var drops []*selection.Item
	for _, it := range slices.Backward(g.sel.Items) {
		if (it.Schema || it.Data || it.OnlyDropped) && it.HasDropStmt && (!g.opts.Create || it.IsDatabase()) {
			drops = append(drops, it)
		}
	}
	return drops
}

// Drop returns the settings and statements that remove an entry's object.
// Call State.ForgetSchema after the last drop.
func (g *Generator) Drop(s *State, it *selection.Item) []Statement {
	out := g.appendOwnerAndSchema(nil, s, it)
	switch {
	case it.Kind == kind.BlobMetadata && g.opts.IfExists:
		return appendPerObject(out, it.Entry, Drop, unlinkIfExists, "'")
	case it.Kind == kind.BlobMetadata:
		return appendPerObject(out, it.Entry, Drop, "SELECT pg_catalog.lo_unlink('", "')")
	case it.DropStmt == "":
		return out
	case !g.opts.IfExists || stmt.OpensWithComment(g.dialect, it.DropStmt):
		return append(out, Statement{SQL: it.DropStmt, Kind: Drop})
	case it.Kind == kind.Blob:
		return append(out, dropLargeObject(it.OID))
	}
	drop := Statement{Kind: Drop}
	var found bool
	drop.SQL, found = withIfExists(g.dialect, it.Kind, it.Desc, it.DropStmt)
	if !found {
		drop.Warning = `could not find where to insert IF EXISTS in statement "` + it.DropStmt + `"`
	}
	return append(out, drop)
}

// withIfExists makes a drop statement tolerate a missing object, if it can see how.
func withIfExists(d sqltext.Dialect, subject kind.Kind, desc, drop string) (sql string, found bool) {
	if s := d.Scan(drop); s.Accept("ALTER", "TABLE") {
		drop = drop[:s.Consumed()] + " IF EXISTS" + drop[s.Consumed():]
	}
	verb := "DROP " + desc
	switch subject {
	case kind.Default, kind.DatabaseProperties:
		return drop, true
	case kind.CheckConstraint, kind.FKConstraint:
		verb = "DROP CONSTRAINT"
	}
	s := d.Scan(drop)
	if s.Accept("CREATE", "OR", "REPLACE", "VIEW") {
		return drop, true
	}
	if !s.Seek(strings.Fields(verb)...) {
		return drop, false
	}
	return drop[:s.Consumed()] + " IF EXISTS" + drop[s.Consumed():], true
}
