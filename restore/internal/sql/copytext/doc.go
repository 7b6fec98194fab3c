// Package copytext knows the text format of COPY: it cuts a table's data at
// row ends, counts the rows, takes them apart, and checks that the data is whole.
//
// COPY escapes every newline and tab inside a value, and no client encoding
// uses a control character inside another character, so a newline always ends a
// row and a tab a field. A backslash can be part of a character, but never at the
// start of a line. So only the functions that read escapes need to know the encoding.
package copytext
