// Package rename changes names in a dump's SQL: those of roles, and the schema of some tables.
//
// The same text may be a role in one place and a column, a string or a part of a
// function's body in another. So nothing is replaced by its spelling. Each
// statement is read with the lexer, and a name changes only where the grammar
// says what it is. Rows are never read.
package rename
