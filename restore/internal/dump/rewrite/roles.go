package rewrite

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Roles gives roles other names.
type Roles struct {
	dialect sqltext.Dialect
	names   map[string]string // in UTF-8
	spelled map[string]string // the new ones in the dump's encoding
	// Met holds the old names that the dump has used.
	Met map[string]bool
	// mapped holds the settings of plain SQL that are done. Entries share them.
	mapped map[*psql.Setting]bool
}

// NewRoles takes the old and the new names, in UTF-8.
func NewRoles(d sqltext.Dialect, names map[string]string) (*Roles, error) {
	r := &Roles{dialect: d, names: names, spelled: map[string]string{}, Met: map[string]bool{}, mapped: map[*psql.Setting]bool{}}
	for _, name := range names {
		var ok bool
		if r.spelled[name], ok = d.Encoding.FromUTF8(name); !ok {
			return nil, diag.Refusef("the dump's encoding, %s, cannot spell role %q; map to another role", d.Encoding.Name(), name)
		}
	}
	return r, nil
}

// lookup returns the new name of a role, if it has one.
func (r *Roles) lookup(role string) (string, bool) {
	for _, old := range []string{role, r.dialect.Encoding.ToUTF8(role)} {
		if name, found := r.names[old]; found {
			r.Met[old] = true
			return r.spelled[name], true
		}
	}
	return role, false
}

// Map renames the roles in an entry.
func (r *Roles) Map(it *selection.Item) error {
	if owner, found := r.lookup(it.Owner.String); found {
		it.Owner.String = owner
	}
	if it.Kind == kind.UserMapping {
		r.retag(it)
	}
	if strings.HasSuffix(it.Desc, " ROLE") { // one of pg_dumpall's statements
		it.Tag, _ = r.lookup(it.Tag)
	}
	it.EditSQL(r.sql)
	if it.Text == nil {
		return nil
	}
	if it.Text.Data.Kind == psql.AnySQL && it.Wanted() {
		return psql.Refusef(it.Text.Line, "from here on the script is sent as it is written, so --map-role cannot work; "+
			"remove the SQL that pg_dump did not write, or rename the roles afterwards")
	}
	for _, statement := range slices.Concat(it.Text.Statements, it.Text.After) {
		r.settings(statement.Settings)
	}
	r.settings(it.Text.Data.Settings)
	return nil
}

func (r *Roles) retag(mapping *selection.Item) {
	for _, old := range stmt.Roles(r.dialect, mapping.Defn) {
		if name, found := r.lookup(old.Name); found {
			mapping.Tag = strings.Replace(mapping.Tag, "MAPPING "+old.Name, "MAPPING "+name, 1)
		}
	}
}

func (r *Roles) settings(settings *psql.Settings) {
	if settings == nil {
		return
	}
	for _, setting := range settings.All() {
		if r.mapped[setting] || setting.Name != stmt.SessionUser && setting.Name != stmt.Role {
			continue
		}
		r.mapped[setting], setting.SQL = true, r.sql(setting.SQL)
		for i, value := range setting.Values {
			setting.Values[i], _ = r.lookup(value)
		}
	}
}

// sql renames the roles in any number of statements.
func (r *Roles) sql(sql string) string {
	editor := objects.Edit(sql)
	for _, role := range stmt.Roles(r.dialect, sql) {
		if name, found := r.lookup(role.Name); found && role.IsString {
			editor.Replace(role.Span, r.dialect.Literal(name))
		} else if found {
			editor.Replace(role.Span, r.dialect.Encoding.Ident(name))
		}
	}
	return r.constants(editor.String())
}

// constants renames the roles in expressions, which pg_dump writes as 'name'::regrole.
func (r *Roles) constants(sql string) string {
	editor := objects.Edit(sql)
	for m := range stmt.Mentions(r.dialect, sql) {
		if m.Quoted != "regrole" {
			continue
		}
		if name, found := r.lookup(m.Name.Name); found {
			editor.Replace(m.Span, r.dialect.Literal(r.dialect.Encoding.Ident(name)))
		}
	}
	return editor.String()
}
