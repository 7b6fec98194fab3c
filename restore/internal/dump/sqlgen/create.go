package sqlgen

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// partitionedTable is the relkind whose access method no default can set.
const partitionedTable = 'p'

// Create returns the settings, the defn and the owner change of an entry. With
// an error it also returns the statements that precede the fault.
func (g *Generator) Create(s *State, it *selection.Item) ([]Statement, error) {
	if it.Text != nil {
		return g.createWritten(s, it), nil
	}
	out := g.Prepare(s, it)
	var err error
	switch {
	case g.opts.NoOwner && it.Kind == kind.Schema && !stmt.OpensWithComment(g.dialect, it.Defn) && !it.Conditional:
		// An old defn names the owner in an AUTHORIZATION clause.
		out = append(out, Statement{SQL: "CREATE SCHEMA " + g.Ident(it.Tag) + ";\n", Kind: Definition})
	case it.Kind == kind.BlobMetadata:
		out = appendPerObject(out, it.Entry, Definition, "SELECT pg_catalog.lo_create('", "')")
	case it.Kind == kind.ACL && strings.HasPrefix(it.Tag, "LARGE OBJECTS"):
		if out, err = g.appendGroupGrants(out, it); err != nil {
			return out, err
		}
	case it.Defn != "":
		out = append(out, Statement{SQL: it.Defn, Kind: Definition, Actions: extraActions(it)})
	}
	if out, err = g.appendOwnerChange(out, it); err != nil {
		return out, err
	}
	if it.RelKind == partitionedTable && g.setsAccessMethod(it) {
		sql := "ALTER TABLE " + g.Qualified(it.Namespace.String, it.Tag) + " SET ACCESS METHOD " + g.Ident(it.TableAM.String) + ";"
		out = append(out, Statement{SQL: sql, Kind: Definition})
	}
	if it.IsACL() {
		s.user = archive.NullString{} // grants may switch the session's user themselves
	}
	return out, nil
}

// extraActions guesses the statements after the first from the semicolons, which
// says nothing for a routine: its body is full of them.
func extraActions(it *selection.Item) int {
	if it.Kind == kind.Function || it.Kind == kind.Procedure {
		return 0
	}
	return max(strings.Count(it.Defn, ";")-1, 0)
}

func (g *Generator) appendOwnerChange(out []Statement, it *selection.Item) ([]Statement, error) {
	// A schema whose defn is a comment exists already, so no session user creates it.
	ownedByCreator := g.opts.UseSetSessionAuthorization && (it.Kind != kind.Schema || !stmt.OpensWithComment(g.dialect, it.Defn))
	if g.opts.NoOwner || ownedByCreator || it.Owner.String == "" || it.DropStmt == "" {
		return out, nil
	}
	var object string
	switch it.Kind {
	case kind.Collation, kind.Conversion, kind.Domain, kind.ForeignTable, kind.MaterializedView, kind.Sequence, kind.Statistics, kind.Table,
		kind.TextSearchDictionary, kind.TextSearchConfiguration, kind.Type, kind.View, kind.Database, kind.ProceduralLanguage,
		kind.Schema, kind.EventTrigger, kind.ForeignDataWrapper, kind.Server, kind.Publication, kind.Subscription:
		object = it.Desc + " " + g.Qualified(it.Namespace.String, it.Tag)
	case kind.Aggregate, kind.Function, kind.Procedure, kind.Operator, kind.OperatorClass, kind.OperatorFamily:
		// Only the drop statement spells out the argument types.
		object = strings.TrimRight(it.DropStmt[min(len("DROP "), len(it.DropStmt)):], ";\n")
	case kind.Blob:
		object = "LARGE OBJECT " + it.Tag
	case kind.BlobMetadata:
		return appendPerObject(out, it.Entry, Owner, "ALTER LARGE OBJECT ", " OWNER TO "+g.Ident(it.Owner.String)), nil
	case kind.Cast, kind.CheckConstraint, kind.Constraint, kind.DatabaseProperties, kind.Default, kind.FKConstraint, kind.Index, kind.Rule,
		kind.Trigger, kind.RowSecurity, kind.Policy, kind.UserMapping:
		return out, nil
	default:
		return out, fmt.Errorf("don't know how to set owner for object type %q: use --no-owner or --use-set-session-authorization", it.Desc)
	}
	return append(out, Statement{SQL: "ALTER " + object + " OWNER TO " + g.Ident(it.Owner.String) + ";", Kind: Owner}), nil
}
