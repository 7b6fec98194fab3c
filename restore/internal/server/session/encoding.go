package session

import (
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The client encoding SQL_ASCII asks the server to convert nothing. So does the
// database's own, but only under that does every server check the text: some
// store the rows of a COPY from a SQL_ASCII client without a look, and queries
// fail on them later. So no session stays in SQL_ASCII unless its database is.

// isUnchecked reports whether a client encoding's name is that of SQL_ASCII.
func isUnchecked(name string) bool {
	encoding, known := sqltext.LookupEncoding(name)
	return known && encoding.Is(sqltext.Encoding{})
}

// withCheckedText returns a statement that makes a setting, or what takes its place.
func (s *Session) withCheckedText(set string) string {
	dialect := s.gen.Dialect()
	setting, ok := stmt.ParseSetting(dialect, set)
	if !ok || setting.Name != stmt.ClientEncoding {
		return set
	}
	name := s.Server().Text(stmt.ClientEncoding) // which the connection started with
	if len(setting.Values) > 0 {
		name = setting.Values[0]
	}
	if !isUnchecked(name) {
		return set
	}
	return "SET client_encoding = " + dialect.Literal(s.Server().Text("server_encoding")) + ";"
}

// checkedStart returns what a connection needs that the user has started in SQL_ASCII.
func (s *Session) checkedStart() []string {
	if !isUnchecked(s.Server().Text(stmt.ClientEncoding)) {
		return nil
	}
	return []string{s.withCheckedText("RESET client_encoding;")}
}
