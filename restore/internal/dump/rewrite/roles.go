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
	if it.Text.Data.Kind == psql.Script && it.Wanted() {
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
	s := r.dialect.Scan(mapping.Defn)
	s.Seek("FOR")
	old, _ := s.Identifier()
	if name, found := r.lookup(old); found {
		mapping.Tag = strings.Replace(mapping.Tag, "MAPPING "+old, "MAPPING "+name, 1)
	}
}

func (r *Roles) settings(settings *psql.Settings) {
	if settings == nil {
		return
	}
	for _, setting := range settings.All() {
		if r.mapped[setting] || setting.Name != psql.SessionUser && setting.Name != psql.Role {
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
	w := roleWalk{roles: r, s: r.dialect.Scan(sql), editor: objects.Edit(sql)}
	for !w.s.Done() {
		w.statement()
		w.s.Seek(";")
	}
	return r.constants(w.editor.String())
}

// constants renames the roles in expressions, which pg_dump writes as 'name'::regrole.
func (r *Roles) constants(sql string) string {
	if !strings.Contains(sql, "regrole") {
		return sql
	}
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

// roleWalk goes through statements, and stops short of each one's semicolon.
type roleWalk struct {
	roles  *Roles
	s      *sqltext.Scanner
	editor *objects.Editor
}

func (w roleWalk) statement() {
	s := w.s
	switch {
	case s.At("GRANT"), s.At("REVOKE"), s.Accept("ALTER", "DEFAULT", "PRIVILEGES"):
		w.privileges()
	case s.At("SET"):
		w.clauses(w.setting)
	case s.Accept("COMMENT"), s.Accept("SECURITY", "LABEL"):
		if s.Seek("ON") && s.Accept("ROLE") {
			w.role()
		}
	case w.rolesAfter("REASSIGN", "OWNED", "BY"):
		w.rolesAfter("TO")
	case w.rolesAfter("DROP", "OWNED", "BY"):
	case s.Accept("CREATE"):
		s.Accept("OR", "REPLACE")
		w.definition(false)
	case s.Accept("ALTER"), s.Accept("DROP"):
		w.definition(true)
	}
}

// clauses offers each token outside parentheses to read, which reports whether it consumed any.
func (w roleWalk) clauses(read func() bool) {
	for !w.s.Done() && !w.s.At(";") {
		if read() {
			continue
		}
		if _, isGroup := w.s.Group(); isGroup {
			continue
		}
		// What follows these is a name, whatever it looks like.
		if w.s.At(".") || w.s.At("RENAME") || w.s.At("COLUMN") {
			w.s.Advance()
		}
		if !w.s.At(";") {
			w.s.Advance()
		}
	}
}

// rolesAfter renames a list of roles, if the given words come next.
func (w roleWalk) rolesAfter(words ...string) bool {
	if !w.s.Accept(words...) {
		return false
	}
	w.list()
	return true
}

func (w roleWalk) list() {
	for more := true; more; more = w.s.Accept(",") {
		w.s.Accept("GROUP")
		w.role()
	}
}

func (w roleWalk) privileges() {
	// Without ON, it is roles that are granted.
	if ahead := *w.s; !ahead.Seek("ON") {
		w.s.Advance()
		for _, option := range []string{"ADMIN", "INHERIT", "SET"} {
			w.s.Accept(option, "OPTION", "FOR")
		}
		w.list()
	}
	w.clauses(func() bool {
		return w.rolesAfter("TO") || w.rolesAfter("FROM") || w.rolesAfter("GRANTED", "BY") || w.rolesAfter("FOR", "ROLE") || w.rolesAfter("FOR", "USER")
	})
}

// definition reads on from CREATE, or from ALTER or DROP.
func (w roleWalk) definition(alters bool) {
	s := w.s
	owner := func() bool { return alters && w.rolesAfter("OWNER", "TO") }
	switch {
	case s.Accept("USER", "MAPPING"):
		w.clauses(func() bool { return w.rolesAfter("FOR") })
	case s.Accept("ROLE"), s.Accept("USER"), s.Accept("GROUP"):
		s.Accept("IF", "EXISTS")
		w.list()
		w.clauses(func() bool { return w.setting() || w.memberships() })
	case s.Accept("POLICY"):
		if s.Seek("ON") {
			w.clauses(func() bool { return w.rolesAfter("TO") })
		}
	case s.Accept("SCHEMA"):
		w.clauses(func() bool { return owner() || w.rolesAfter("AUTHORIZATION") || w.grants() })
	case s.Accept("DATABASE"), s.Accept("TABLESPACE"):
		s.Advance()
		w.clauses(func() bool {
			return owner() || w.setting() || !alters && (w.rolesAfter("OWNER", "=") || w.rolesAfter("OWNER"))
		})
	case s.Accept("FUNCTION"), s.Accept("PROCEDURE"), s.Accept("ROUTINE"):
		w.clauses(func() bool { return owner() || w.setting() || w.skipBody() })
	case alters:
		w.clauses(owner)
	}
}

// memberships reads the clauses of CREATE ROLE and ALTER GROUP that name other roles.
func (w roleWalk) memberships() bool {
	if w.s.Accept("IN", "DATABASE") || w.s.Accept("RESET") { // a name follows, which may be any word
		w.s.Identifier()
		return true
	}
	return w.rolesAfter("ROLE") || w.rolesAfter("GROUP") || w.rolesAfter("ADMIN") || w.rolesAfter("USER") || w.rolesAfter("RENAME", "TO")
}

// grants reads those that CREATE SCHEMA may hold.
func (w roleWalk) grants() bool {
	if !w.s.At("GRANT") {
		return false
	}
	w.privileges()
	return true
}

// skipBody passes over the first statement of a body that is not in quotes. It may set a column named role.
func (w roleWalk) skipBody() bool {
	if !w.s.Accept("BEGIN", "ATOMIC") {
		return false
	}
	w.clauses(func() bool { return false })
	return true
}

// setting reads a SET that chooses a role.
func (w roleWalk) setting() bool {
	s := w.s
	if w.rolesAfter("SET", "SESSION", "AUTHORIZATION") {
		return true
	}
	if !s.Accept("SET") {
		return false
	}
	if !s.Accept("SESSION") {
		s.Accept("LOCAL")
	}
	if name, _ := s.Identifier(); name == "role" || name == "session_authorization" {
		if !s.Accept("TO") {
			s.Accept("=")
		}
		w.role()
	} else if s.Accept("TO") || s.Accept("=") { // the value may be any word
		s.Identifier()
	}
	return true
}

// notRoles are the words that may stand in a role's place. A role of such a name is quoted.
var notRoles = []string{"PUBLIC", "CURRENT_USER", "CURRENT_ROLE", "SESSION_USER", "USER", "DEFAULT", "ALL"}

// role renames the role that comes next, as a name or as a string.
func (w roleWalk) role() {
	span, spell := w.s.Span(), w.roles.dialect.Literal
	if slices.ContainsFunc(notRoles, w.s.At) {
		w.s.Advance()
		return
	}
	role, ok := w.s.Literal()
	if !ok {
		role, ok = w.s.Identifier()
		spell = w.roles.dialect.Encoding.Ident
	}
	if name, found := w.roles.lookup(role); ok && found {
		w.editor.Replace(span, spell(name))
	}
}
