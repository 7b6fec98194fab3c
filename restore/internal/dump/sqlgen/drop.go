package sqlgen

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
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
	case !g.opts.IfExists || isComment(it.DropStmt):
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
	var head string
	drop, alters := strings.CutPrefix(drop, "ALTER TABLE")
	if alters {
		head = "ALTER TABLE IF EXISTS"
	}
	verb := "DROP " + desc
	switch subject {
	case kind.Default, kind.DatabaseProperties:
		return head + drop, true
	case kind.CheckConstraint, kind.FKConstraint:
		verb = "DROP CONSTRAINT"
	}
	if strings.HasPrefix(drop, "CREATE OR REPLACE VIEW") {
		return head + drop, true
	}
	s := d.Scan(drop)
	if !s.Seek(strings.Fields(verb)...) {
		return head + drop, false
	}
	return head + drop[:s.Consumed()] + " IF EXISTS" + drop[s.Consumed():], true
}
