package preflight

import (
	"maps"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
	"github.com/pgrush/pgrush/restore/option"
)

// Needs is what some items expect of a cluster, beyond their own database.
type Needs struct {
	Roles, Tablespaces []string
	// Superusers are the roles that own what only a superuser can.
	Superusers []string
}

// NeedsOf leaves out what the items create themselves, and what some other statements do.
func NeedsOf(d sqltext.Dialect, opts *option.Statements, items []*selection.Item, others []string) Needs {
	roles, superusers, tablespaces, statements := names{}, names{}, names{}, slices.Clone(others)
	for _, it := range items {
		if setsOwner(it, opts) {
			roles[it.Owner.String] = true
			if it.Kind == kind.ForeignDataWrapper || it.Kind == kind.EventTrigger {
				superusers[it.Owner.String] = true
			}
		}
		for _, role := range rolesIn(d, it) {
			roles[role] = true
		}
		if !opts.NoTablespaces {
			tablespaces[it.Tablespace.String] = true
			if kind.Of(it.Desc) == kind.Database {
				tablespaces[stmt.Options(d, it.Defn)["TABLESPACE"]] = true
			}
		}
		if it.Text == nil {
			continue
		}
		for _, st := range it.Text.Statements {
			if statements = append(statements, st.SQL); opts.NoOwner && st.Purpose == psql.SetsOwner {
				continue
			}
			for _, role := range rolesNamed(d, st.SQL) {
				roles[role] = true
			}
			if user := st.Settings.Find(stmt.SessionUser); user != nil && len(user.Values) > 0 && !opts.NoOwner {
				roles[user.Values[0]] = true
			}
		}
	}
	for _, sql := range statements {
		if role, ok := stmt.ParseRole(d, sql); ok && role.Creates {
			delete(roles, role.Name)
		} else if tablespace, ok := stmt.ParseCreateTablespace(d, sql); ok {
			delete(tablespaces, tablespace.Name)
		} else if sum := stmt.Summarize(d, sql, ""); sum.Verb == "drop" && (sum.Type == "ROLE" || sum.Type == "USER") {
			delete(roles, sum.Name.Name)
		}
	}
	delete(tablespaces, "")
	return Needs{slices.Sorted(maps.Keys(roles)), slices.Sorted(maps.Keys(tablespaces)), slices.Sorted(maps.Keys(superusers))}
}
