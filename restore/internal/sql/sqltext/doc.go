// Package sqltext reads and writes the text of PostgreSQL's SQL.
//
// A semicolon, a keyword or a name means nothing inside a string, a quoted
// name, a dollar quote or a comment, and where those end depends on the client
// encoding and on standard_conforming_strings. A Dialect holds those two
// settings, and one Lexer knows the rules. The rest is built on it:
//
//   - A Scanner walks the tokens of a string, as package stmt does to recognise statements.
//   - A Splitter cuts a stream of INSERTs into statements.
//
// In the other direction, Encoding.Ident and Dialect.Literal quote text.
package sqltext
