package ledger

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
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

// Reaches reports whether SQL may see or change a ledger, by itself or through
// an object with one of the given names. Quoted text counts, since it may be the body of a function.
func Reaches(d sqltext.Dialect, sql string, through map[string]bool) bool {
	return reaches(d, sql, func(name string) bool { return through[name] || slices.Contains(listings, name) })
}

// Sweeps reports whether SQL may reach a ledger in another way than by finding it among the tables.
func Sweeps(d sqltext.Dialect, sql string) bool {
	return reaches(d, sql, func(name string) bool { return name == schema })
}

func reaches(d sqltext.Dialect, sql string, leadsThere func(name string) bool) bool {
	for word := range stmt.Words(d, sql) {
		if leadsThere(word) {
			return true
		}
	}
	return stmt.HasPhrase(d, sql, sweeping...)
}
