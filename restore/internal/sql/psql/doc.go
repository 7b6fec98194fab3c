// Package psql reads a script as psql does, and knows nothing of pg_dump.
//
// A script mixes three languages: SQL, psql's own backslash commands, and the
// rows that follow COPY ... FROM stdin. Which one a line is written in depends
// on everything before it, so a Reader goes front to back. It holds one
// statement at a time, and lends rows without copying them.
//
// psql runs everything on one connection, and a script may rely on that. To run
// it on several, two things must be known of each statement. Its Settings are
// the SET statements in force, which another connection can repeat. Its
// stmt.Class says whether it can share a transaction, or leaves state behind
// that no other connection can have.
package psql
