package ledger

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// listings are the catalogs and views in which a ledger shows.
var listings = []string{
	schema, "information_schema", "pg_namespace", "pg_class", "pg_tables", "pg_attribute", "pg_type", "pg_constraint", "pg_depend", "pg_shdepend",
	"pg_index", "pg_indexes", "pg_stat_all_tables", "pg_stat_user_tables", "pg_stat_all_indexes", "pg_stat_user_indexes",
	"pg_statio_all_tables", "pg_statio_user_tables", "pg_statio_all_indexes", "pg_statio_user_indexes", "pg_locks",
}

// sweeping are the starts of statements that act on a ledger without naming it, act on the
// database that holds it, or keep its records from being written.
var sweeping = [][]string{
	{"DROP", "OWNED"}, {"REASSIGN", "OWNED"}, {"FOR", "ALL", "TABLES"}, {"ALL", "IN", "TABLESPACE"},
	{"CREATE", "DATABASE"}, {"ALTER", "DATABASE"}, {"READ", "ONLY"},
}

// maxNesting bounds the quotations within quotations that Reaches reads.
const maxNesting = 4

// Reaches reports whether SQL may see or change a ledger, by itself or through
// an object with one of the given names. Quoted text counts, since it may be the body of a function.
func Reaches(d sqltext.Dialect, sql string, through map[string]bool) bool {
	return reaches(d, sql, func(name string) bool { return through[name] || slices.Contains(listings, name) }, maxNesting)
}

// Sweeps reports whether SQL may reach a ledger in another way than by finding it among the tables.
func Sweeps(d sqltext.Dialect, sql string) bool {
	return reaches(d, sql, func(name string) bool { return name == schema }, maxNesting)
}

func reaches(d sqltext.Dialect, sql string, leadsThere func(name string) bool, nesting int) bool {
	for s := d.Scan(sql); !s.Done(); {
		if slices.ContainsFunc(sweeping, func(words []string) bool { return s.Accept(words...) }) {
			return true
		}
		if name, isName := s.Identifier(); isName {
			if leadsThere(name) {
				return true
			}
		} else if body := consumeQuoted(s); body != "" && nesting > 0 && reaches(d, body, leadsThere, nesting-1) {
			return true
		}
	}
	return false
}

// consumeQuoted passes over one token, and returns what it holds if it is a quotation.
func consumeQuoted(s *sqltext.Scanner) string {
	if value, ok := s.Literal(); ok {
		return value
	}
	token, text := s.Token(), s.Text()
	s.Advance()
	if token.Kind != sqltext.DollarString || token.Unclosed {
		return ""
	}
	tag := strings.Index(text[1:], "$") + 2
	return text[tag : len(text)-tag]
}
