// Package stmt reads SQL to learn what a statement is, what it does and which names it has.
//
// It is no parser. Each function takes a dialect and text, walks the lexer's
// tokens and returns a few facts; what follows from them is the caller's affair.
// Start with Summarize, which gives any statement's verb, object and action.
// Where a function takes a schema, a name without one is in it.
//
// Each file has one family:
//
//   - any statement: summary, alter, names
//   - how it may be run: class, transactions, settings
//   - definitions: tables, types, constraints, indexes, definitions, needs
//   - removals and changes: drops
//   - roles and grants: roles
//   - databases and tablespaces: cluster
//   - data: rows (COPY and INSERT), calls (sequences, large objects, statistics)
package stmt
