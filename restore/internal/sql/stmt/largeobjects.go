package stmt

import (
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// LargeObjectCall reads a statement that calls one of the server's functions
// for large objects. It returns the function's name and its first argument.
func LargeObjectCall(d sqltext.Dialect, sql string) (function string, oid uint32) {
	s := d.Scan(sql)
	if !s.Accept("SELECT") {
		return "", 0
	}
	name, _ := s.Name("pg_catalog")
	if name.Schema != "pg_catalog" || !s.Accept("(") {
		return "", 0
	}
	return name.Name, readOID(s)
}

// LargeObjectOf returns the large object that some SQL creates, alters, grants on or describes, or 0.
func LargeObjectOf(d sqltext.Dialect, sql string) uint32 {
	if function, oid := LargeObjectCall(d, sql); function == "lo_create" {
		return oid
	}
	for s := d.Scan(sql); !s.Done(); s.Advance() {
		if s.Accept("LARGE", "OBJECT") {
			return readOID(s)
		}
	}
	return 0
}

// readOID reads a number that may be in quotes. It returns 0 for anything else.
func readOID(s *sqltext.Scanner) uint32 {
	text, quoted := s.Literal()
	if !quoted {
		text = s.Text()
	}
	oid, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0
	}
	return uint32(oid)
}
