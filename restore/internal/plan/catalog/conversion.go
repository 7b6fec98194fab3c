package catalog

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// Conversion returns how the database takes in the text of a session that has just started.
func (s *Server) Conversion() (c sqltext.Conversion) {
	c.From, _ = sqltext.LookupEncoding(s.Text("client_encoding"))
	c.To, _ = sqltext.LookupEncoding(s.Text("server_encoding"))
	return c
}
