// Package roles fits pg_dumpall's statements about roles to the user who restores them.
//
// On a hosted server nobody is a superuser. There, ALTER ROLE fails as a whole over NOSUPERUSER, which
// changes nothing, and GRANT over its grantor. So each statement is cut down to what the server
// allows, and whatever of consequence that leaves out is named in one warning.
package roles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Query runs SQL as the restoring user. Its answer is in UTF-8.
type Query func(sql string) ([][]string, error)

// powers are the attributes that a user can give only by having them, in the order of rolesSQL.
var powers = []string{"SUPERUSER", "CREATEDB", "REPLICATION", "BYPASSRLS"}

const (
	// The role that every server starts with has the OID 10.
	sessionSQL = `SELECT session_user, current_user, pg_catalog.pg_get_userbyid(10), pg_catalog.current_setting('server_version_num')::int >= 160000,
	pg_catalog.current_setting('password_encryption') = 'scram-sha-256'`
	rolesSQL = `SELECT rolname, pg_catalog.pg_has_role(oid, 'MEMBER WITH ADMIN OPTION'), rolcreaterole, rolsuper, rolcreatedb, rolreplication, rolbypassrls
FROM pg_catalog.pg_roles`
)

// role is one that the server has before the run.
type role struct {
	administered bool // by the restoring user
	createsRoles bool
	has          map[string]bool // by the names in powers
}

// Fitter sees the entries of one run, in order.
type Fitter struct {
	// Login is the role that connects, and user the one that it acts as.
	Login, user, bootstrap string
	since16, wantsSCRAM    bool
	existing               map[string]role

	leftOut, withMD5 []string
}

// Read takes stock of the server's roles.
func Read(query Query) (*Fitter, error) {
	session, err := query(sessionSQL)
	if err != nil {
		return nil, err
	}
	facts := session[0]
	f := &Fitter{Login: facts[0], user: facts[1], bootstrap: facts[2], since16: facts[3] == "t", wantsSCRAM: facts[4] == "t", existing: map[string]role{}}
	rows, err := query(rolesSQL)
	for _, row := range rows {
		r := role{administered: row[1] == "t", createsRoles: row[2] == "t", has: map[string]bool{}}
		for i, power := range powers {
			r.has[power] = row[3+i] == "t"
		}
		f.existing[row[0]] = r
	}
	return f, err
}

// Concerns reports whether an item is one of pg_dumpall's statements about a role.
func Concerns(it *selection.Item) bool {
	return it.Text != nil && slices.Contains([]string{"CREATE ROLE", "DROP ROLE", "ALTER ROLE", "ROLE MEMBERSHIP"}, it.Desc)
}

// Fit changes an item, and reports whether anything is left of it.
func (f *Fitter) Fit(d sqltext.Dialect, it *selection.Item) bool {
	name, me := d.Encoding.ToUTF8(it.Tag), f.existing[f.user]
	switch {
	case !Concerns(it):
	case it.Desc == "CREATE ROLE":
		return name != f.bootstrap && name != f.Login // which are sure to be there
	case it.Desc == "DROP ROLE":
		if name == f.bootstrap || name == f.Login {
			return false
		}
		if f.mayChange(name) {
			delete(f.existing, name)
		}
	case me.has["SUPERUSER"] || !me.createsRoles: // the second can do nothing, and the errors say so
		f.noteMD5(d, it, name)
	case it.Desc == "ALTER ROLE":
		return f.fitAttributes(d, it, name)
	default:
		return f.fitMembership(d, it)
	}
	return true
}

// mayGrant reports whether the user may give a role members. Those that the run creates are the user's own.
func (f *Fitter) mayGrant(name string) bool {
	r, exists := f.existing[name]
	return !exists || !r.has["SUPERUSER"] && (r.administered || !f.since16)
}

// mayChange reports whether the user may alter or drop a role.
func (f *Fitter) mayChange(name string) bool {
	return name != f.user && name != f.Login && f.mayGrant(name)
}

// mayGive is also about taking away.
func (f *Fitter) mayGive(power string) bool {
	if f.since16 {
		return f.existing[f.user].has[power]
	}
	return power == "CREATEDB"
}

func (f *Fitter) fitAttributes(d sqltext.Dialect, it *selection.Item, name string) bool {
	attributes := stmt.RoleAttributes(d, it.Defn)
	if name == f.user && len(attributes) == 0 {
		return true // anyone may change their own settings
	}
	if !f.mayChange(name) || !f.since16 && f.existing[name].has["REPLICATION"] {
		f.leaveOut(fmt.Sprintf(`the changes to role "%s"`, name))
		return false
	}
	f.noteMD5(d, it, name)
	var cut []string
	for _, power := range powers {
		if f.mayGive(power) {
			continue
		}
		cut = append(cut, power, "NO"+power)
		change := power
		if f.existing[name].has[power] {
			change = "NO" + power
		}
		if slices.Contains(attributes, change) {
			f.leaveOut(fmt.Sprintf(`%s for "%s"`, change, name))
		}
	}
	it.EditSQL(func(sql string) string { return stmt.WithoutRoleAttributes(d, sql, cut) })
	return true
}

// fitMembership makes the user the grantor. The dump's would need to be one whom the user can act as.
func (f *Fitter) fitMembership(d sqltext.Dialect, it *selection.Item) bool {
	named := stmt.Roles(d, it.Defn)
	if len(named) < 2 {
		return true
	}
	group, member := d.Encoding.ToUTF8(named[0].Name), d.Encoding.ToUTF8(named[1].Name)
	if !f.mayGrant(group) {
		f.leaveOut(fmt.Sprintf(`the membership of "%s" in "%s"`, member, group))
		return false
	}
	// Both administer the role already, and the server refuses to grant that back to them.
	if f.since16 && (member == f.user || member == f.bootstrap) {
		if stmt.HasPhrase(d, it.Defn, []string{"INHERIT", "FALSE", ",", "SET", "FALSE"}) {
			return false
		}
		it.EditSQL(func(sql string) string { return stmt.WithoutAdminOption(d, sql) })
	}
	if grantor, _ := stmt.Grantor(d, it.Defn); grantor != "" && d.Encoding.ToUTF8(grantor) != f.user {
		f.leaveOut("who granted each membership")
		it.EditSQL(func(sql string) string {
			_, rest := stmt.Grantor(d, sql)
			return rest
		})
	}
	return true
}

func (f *Fitter) leaveOut(what string) { f.leftOut = append(f.leftOut, what) }

func (f *Fitter) noteMD5(d sqltext.Dialect, it *selection.Item, name string) {
	if defined, _ := stmt.ParseRole(d, it.Defn); f.wantsSCRAM && strings.HasPrefix(defined.Secret, "md5") {
		f.withMD5 = append(f.withMD5, `"`+name+`"`)
	}
}

// Warn follows the last entry.
func (f *Fitter) Warn(notify diag.Sink) {
	if len(f.leftOut) > 0 {
		notify.Warn(fmt.Sprintf(`role "%s" is no superuser, so the roles come without %s`, f.user, list(f.leftOut)),
			"ask the server's provider for what you need of that")
	}
	if len(f.withMD5) > 0 {
		notify.Warn("these roles have MD5 passwords, which a scram-sha-256 line in pg_hba.conf refuses: "+list(f.withMD5),
			`set each password again, as with psql's \password, and the server stores it for SCRAM`)
	}
}

// list names each thing once.
func list(all []string) string {
	const shown = 50
	seen := map[string]bool{}
	all = slices.DeleteFunc(slices.Clone(all), func(s string) bool {
		repeated := seen[s]
		seen[s] = true
		return repeated
	})
	return diag.List(all, shown)
}
