// Package rewrite applies pgrush's own options to the entries that pg_restore's have selected.
//
//	selection ─▶ roles (--map-role) ─▶ package subset (--exclude-table, --with-dependents) ─▶ package mask ─▶ schema (--into-schema)
//
// Only the entries change, so a listing, a script, a dry run and a resumed run all follow from
// the result. The target is asked only what a dump without the schema does not say.
//
// The same text may be a role in one place and a column, a string or a part of a
// function's body in another. So nothing is replaced by its spelling. Each
// statement is read with the lexer, and a name changes only where the grammar
// says what it is. Rows are never read.
package rewrite
