// Package lockout holds back the statements by which a dump would shut its own restore out.
//
// A dump may change the password of the role that restores it, take its login away, or make
// its database read-only. Every later connection would be of no use, so those statements run
// after the last. A run that ends early leaves them out, and the next finds them in the dump again.
package lockout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Statement is one that waits.
type Statement struct {
	Item    *selection.Item
	SQL     string
	Dialect sqltext.Dialect
	// Both are about the role that connects.
	setsAttributes, setsPassword bool
}

// Held are the statements that wait.
type Held []Statement

// Take removes them from an item, and reports whether anything is left of it. login is the role that connects, in UTF-8.
func (h *Held) Take(d sqltext.Dialect, it *selection.Item, login string) bool {
	if !it.Schema || it.Desc != "ALTER ROLE" && kind.Of(it.Desc) != kind.DatabaseProperties {
		return true
	}
	waits := func(sql string) bool {
		role, isRole := stmt.ParseRole(d, sql)
		isOwn := isRole && d.Encoding.ToUTF8(role.Name) == login
		return isOwn && len(stmt.RoleAttributes(d, sql)) > 0 || (isOwn || !isRole) && stmt.ParameterOf(d, sql) == "default_transaction_read_only"
	}
	before := len(*h)
	for sql := range stmt.Split(d, it.Defn) {
		if waits(sql) {
			role, _ := stmt.ParseRole(d, sql)
			*h = append(*h, Statement{Item: it, SQL: strings.TrimSpace(sql) + ";", Dialect: d,
				setsAttributes: len(stmt.RoleAttributes(d, sql)) > 0, setsPassword: role.Secret != ""})
		}
	}
	if len(*h) == before {
		return true
	}
	it.EditSQL(func(sql string) (rest string) {
		for statement := range stmt.Split(d, sql) {
			if !waits(statement) {
				rest += statement + ";"
			}
		}
		return rest
	})
	return it.Text == nil || len(it.Text.Statements) > 0
}

// Run sends them over one connection. fail reports an error, and its own ends the run.
func (h Held) Run(s *session.Session, fail func(*selection.Item, diag.Failure) error) error {
	// The role may lose the right to run the others.
	settings := slices.DeleteFunc(slices.Clone(h), func(st Statement) bool { return st.setsAttributes })
	attributes := slices.DeleteFunc(slices.Clone(h), func(st Statement) bool { return !st.setsAttributes })
	for _, st := range append(settings, attributes...) {
		setup := fmt.Sprintf("SET client_encoding = '%s'; SET standard_conforming_strings = %t", st.Dialect.Encoding.Name(), st.Dialect.StandardStrings)
		results, err := s.Exchange(wire.Request{SQL: setup}, wire.Request{SQL: st.SQL})
		if err != nil {
			return err
		}
		if refusal := session.FirstError(results); refusal != nil {
			toUTF8 := st.Dialect.Encoding.ToUTF8
			err = fail(st.Item, diag.Failure{SQLState: refusal.Code, Message: toUTF8(refusal.Message), Detail: toUTF8(refusal.Detail), Command: toUTF8(st.SQL)})
		} else if st.setsPassword {
			s.Notify().Warn(fmt.Sprintf(`the dump has set the password of role "%s", who restored it`, st.Dialect.Encoding.ToUTF8(st.Item.Tag)),
				"from now on, log in with the password that it had on the source")
		}
		if err != nil {
			return err
		}
	}
	return s.MakeDurable()
}
