package rewrite

import (
	"encoding/hex"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// SparePasswords comes before Map. It keeps the passwords of mapped roles in pg_dumpall's output from doing harm,
// and returns the new names, in UTF-8, of those that go without theirs.
//
// An MD5 hash is salted with the role's name, so it is left out. Any other secret moves
// into the role's CREATE ROLE, which fails if the target has the role and so leaves its password alone.
func (r *Roles) SparePasswords(items []*selection.Item) (without []string) {
	creates := map[string]*selection.Item{}
	for _, it := range items {
		if it.Text == nil || it.HadDumper || !it.Wanted() {
			continue
		}
		role, ok := stmt.ParseRole(r.dialect, it.Defn)
		if !ok {
			continue
		}
		old := role.Name
		name, _ := r.lookup(old)
		if name == old {
			continue
		}
		if role.Creates && role.NameOnly {
			creates[old] = it
		}
		clause := it.Defn[role.Password.Start:role.Password.End]
		switch create := creates[old]; {
		case clause == "":
			continue
		case isMD5(role.Secret):
			without = append(without, r.dialect.Encoding.ToUTF8(name))
		case create == nil || role.Creates:
			continue
		default:
			create.EditSQL(func(sql string) string { return stmt.WithClause(r.dialect, sql, clause) })
			delete(creates, old)
		}
		it.EditSQL(r.withoutPassword)
	}
	return without
}

func (r *Roles) withoutPassword(sql string) string {
	role, _ := stmt.ParseRole(r.dialect, sql)
	return sql[:role.Password.Start] + sql[role.Password.End:]
}

func isMD5(secret string) bool {
	digits, found := strings.CutPrefix(secret, "md5")
	sum, err := hex.DecodeString(digits)
	return found && err == nil && len(sum) == 16
}
