package rewrite

import (
	"encoding/hex"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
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
		s := r.dialect.Scan(it.Defn)
		isCreate := s.Accept("CREATE")
		if !isCreate && !s.Accept("ALTER") || s.Accept("USER", "MAPPING") || !s.Accept("ROLE") && !s.Accept("USER") {
			continue
		}
		old, _ := s.Identifier()
		name, _ := r.lookup(old)
		if name == old {
			continue
		}
		if isCreate && s.At(";") {
			creates[old] = it
		}
		span, secret := r.findPassword(it.Defn)
		clause := it.Defn[span.Start:span.End]
		switch create := creates[old]; {
		case clause == "":
			continue
		case isMD5(secret):
			without = append(without, r.dialect.Encoding.ToUTF8(name))
		case create == nil || isCreate:
			continue
		default:
			create.EditSQL(func(sql string) string { return r.withClause(sql, clause) })
			delete(creates, old)
		}
		it.EditSQL(r.withoutPassword)
	}
	return without
}

// findPassword returns the place of the clause that sets a password, with the blank before it.
func (r *Roles) findPassword(sql string) (sqltext.Span, string) {
	for s := r.dialect.Scan(sql); !s.Done(); {
		start := s.Consumed()
		if !s.Accept("PASSWORD") && !s.Accept("ENCRYPTED", "PASSWORD") && !s.Accept("UNENCRYPTED", "PASSWORD") {
			s.Advance()
		} else if secret, ok := s.Literal(); ok {
			return sqltext.Span{Start: start, End: s.Consumed()}, secret
		}
	}
	return sqltext.Span{}, ""
}

func (r *Roles) withoutPassword(sql string) string {
	span, _ := r.findPassword(sql)
	return sql[:span.Start] + sql[span.End:]
}

// withClause adds a clause to the end of a statement.
func (r *Roles) withClause(sql, clause string) string {
	s := r.dialect.Scan(sql)
	if !s.Seek(";") {
		return sql
	}
	end := s.Consumed() - len(";")
	return sql[:end] + clause + sql[end:]
}

func isMD5(secret string) bool {
	digits, found := strings.CutPrefix(secret, "md5")
	sum, err := hex.DecodeString(digits)
	return found && err == nil && len(sum) == 16
}
