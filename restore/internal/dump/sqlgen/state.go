package sqlgen

import (
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// State is the settings that one connection is known to have. It is
// comparable, and its zero value knows nothing: reset it after a reconnect,
// a rollback or a failed setting.
type State struct {
	user, schema, tablespace, accessMethod archive.NullString
	settings                               *psql.Settings // of plain SQL
}

// ForgetSchema is for the end of the drops, which may have removed the schema on the search path.
func (s *State) ForgetSchema() { s.schema = archive.NullString{} }

// change records a value and reports whether it is new.
func change(known *archive.NullString, value string) bool {
	next := archive.NullString{String: value, Valid: true}
	changed := *known != next
	*known = next
	return changed
}

func (g *Generator) appendUser(out []Statement, s *State, user string) []Statement {
	if !change(&s.user, user) {
		return out
	}
	who := "DEFAULT"
	if user != "" {
		who = g.dialect.Literal(user)
	}
	return append(out, Statement{SQL: "SET SESSION AUTHORIZATION " + who + ";", Kind: Authorization})
}

func (g *Generator) appendSchema(out []Statement, s *State, schema string) []Statement {
	if g.searchPath != "" || schema == "" || !change(&s.schema, schema) {
		return out
	}
	return append(out, Statement{SQL: g.extendedPath(slices.Compact([]string{schema, "pg_catalog"})...), Kind: SetState})
}

// extendedPath sets the search path to some schemas, and those of --search-path.
func (g *Generator) extendedPath(own ...string) string {
	_, sql := stmt.ExtendSearchPath(g.dialect.Encoding, own, g.opts.SearchPath)
	return sql
}

func (g *Generator) appendOwnerAndSchema(out []Statement, s *State, it *selection.Item) []Statement {
	if g.opts.UseSetSessionAuthorization && !g.opts.NoOwner {
		out = g.appendUser(out, s, it.Owner.String)
	}
	return g.appendSchema(out, s, it.Namespace.String)
}

// Prepare returns the settings that must precede an entry's defn. Create starts with them.
func (g *Generator) Prepare(s *State, it *selection.Item) []Statement {
	if it.Text != nil {
		return g.prepareWritten(s, it)
	}
	out := g.appendOwnerAndSchema(nil, s, it)
	if it.Tablespace.Valid && !g.opts.NoTablespaces && change(&s.tablespace, it.Tablespace.String) {
		name := "''"
		if it.Tablespace.String != "" {
			name = g.Ident(it.Tablespace.String)
		}
		out = append(out, Statement{SQL: "SET default_tablespace = " + name + ";", Kind: SetState})
	}
	if g.setsAccessMethod(it) && it.RelKind != partitionedTable && change(&s.accessMethod, it.TableAM.String) {
		out = append(out, Statement{SQL: "SET default_table_access_method = " + g.Ident(it.TableAM.String) + ";", Kind: SetState})
	}
	return out
}

func (g *Generator) setsAccessMethod(it *selection.Item) bool {
	return it.TableAM.Valid && !g.opts.NoTableAccessMethod
}
