package stmt

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// RoleUse is a place where SQL names a role.
type RoleUse struct {
	Name string
	Span sqltext.Span
	// IsString says that the name is written as a string, as the value of a setting may be.
	IsString bool
}

// Roles finds the roles in any number of statements, outside expressions.
func Roles(d sqltext.Dialect, sql string) []RoleUse {
	w := roleWalk{s: d.Scan(sql)}
	for ; !w.s.Done(); w.s.Seek(";") {
		w.statement()
	}
	return w.found
}

// roleWalk goes through statements, and stops short of each one's semicolon.
type roleWalk struct {
	s     *sqltext.Scanner
	found []RoleUse
}

func (w *roleWalk) statement() {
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
func (w *roleWalk) clauses(read func() bool) {
	for !w.s.Done() && !w.s.At(";") {
		if read() {
			continue
		}
		// What follows these is a name, whatever it looks like.
		if w.s.AtAny(".", "RENAME", "COLUMN") {
			w.s.Advance()
		}
		if !w.s.At(";") {
			w.s.Skip()
		}
	}
}

// rolesAfter reads a list of roles, if the given words come next.
func (w *roleWalk) rolesAfter(words ...string) bool {
	if !w.s.Accept(words...) {
		return false
	}
	w.list()
	return true
}

func (w *roleWalk) list() {
	for more := true; more; more = w.s.Accept(",") {
		w.s.Accept("GROUP")
		w.role()
	}
}

func (w *roleWalk) privileges() {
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
func (w *roleWalk) definition(alters bool) {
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
func (w *roleWalk) memberships() bool {
	if w.s.Accept("IN", "DATABASE") || w.s.Accept("RESET") { // a name follows, which may be any word
		w.s.Identifier()
		return true
	}
	return w.rolesAfter("ROLE") || w.rolesAfter("GROUP") || w.rolesAfter("ADMIN") || w.rolesAfter("USER") || w.rolesAfter("RENAME", "TO")
}

// grants reads those that CREATE SCHEMA may hold.
func (w *roleWalk) grants() bool {
	if !w.s.At("GRANT") {
		return false
	}
	w.privileges()
	return true
}

// skipBody passes over the first statement of a body that is not in quotes. It may set a column named role.
func (w *roleWalk) skipBody() bool {
	if !w.s.Accept("BEGIN", "ATOMIC") {
		return false
	}
	w.clauses(func() bool { return false })
	return true
}

// setting reads a SET that chooses a role.
func (w *roleWalk) setting() bool {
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
	if name, _ := s.Identifier(); name == Role || name == SessionUser {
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

// role reads the role that comes next, as a name or as a string.
func (w *roleWalk) role() {
	switch token := w.s.Token().Kind; {
	case w.s.AtAny(notRoles...):
		w.s.Advance()
	case token == sqltext.Word, token == sqltext.QuotedName, token == sqltext.String:
		span := w.s.Span()
		w.found = append(w.found, RoleUse{w.s.Value(), span, token == sqltext.String})
	}
}

// Revokes reports whether any of the statements of an ACL takes a privilege away.
func Revokes(d sqltext.Dialect, sql string) bool {
	for s := d.Scan(sql); !s.Done(); s.Seek(";") {
		if s.At("REVOKE") || s.Accept("ALTER", "DEFAULT", "PRIVILEGES") && s.Seek("REVOKE") {
			return true
		}
	}
	return false
}

// RoleDefinition is a statement that creates or alters a role.
type RoleDefinition struct {
	Name    string
	Creates bool
	// NameOnly says that it has no clause.
	NameOnly bool
	// Password is the place of the clause that sets Secret, with the blank before it.
	Password sqltext.Span
	Secret   string
}

// ParseRole reads CREATE ROLE and ALTER ROLE, also with the word USER.
func ParseRole(d sqltext.Dialect, sql string) (role RoleDefinition, ok bool) {
	s := d.Scan(sql)
	if role.Creates = s.Accept("CREATE"); !role.Creates && !s.Accept("ALTER") {
		return role, false
	}
	o := readObject(s, "")
	role.Name, role.NameOnly = o.Name.Name, s.At(";")
	for ok = o.Type == "ROLE" || o.Type == "USER"; ok && !s.Done(); {
		start := s.Consumed()
		if !s.Accept("PASSWORD") && !s.Accept("ENCRYPTED", "PASSWORD") && !s.Accept("UNENCRYPTED", "PASSWORD") {
			s.Advance()
		} else if secret, isString := s.Literal(); isString {
			role.Password, role.Secret = sqltext.Span{Start: start, End: s.Consumed()}, secret
			break
		}
	}
	return role, ok
}

// scanAttributes stands after the WITH of an ALTER ROLE as pg_dumpall writes it. Any other form has none.
func scanAttributes(d sqltext.Dialect, sql string) (s *sqltext.Scanner, ok bool) {
	s = d.Scan(sql)
	if !s.Accept("ALTER", "ROLE") {
		return s, false
	}
	s.Advance()
	return s, s.Accept("WITH")
}

// RoleAttributes returns the keywords of an ALTER ROLE ... WITH, in upper case.
func RoleAttributes(d sqltext.Dialect, sql string) (words []string) {
	for s, ok := scanAttributes(d, sql); ok && !s.Done(); s.Advance() {
		if s.Token().Kind == sqltext.Word {
			words = append(words, strings.ToUpper(s.Text()))
		}
	}
	return words
}

// WithoutRoleAttributes removes some of those. The role's name may be the same word.
func WithoutRoleAttributes(d sqltext.Dialect, sql string, words []string) string {
	s, ok := scanAttributes(d, sql)
	if !ok {
		return sql
	}
	return sql[:s.Consumed()] + WithoutWords(d, sql[s.Consumed():], words...)
}
