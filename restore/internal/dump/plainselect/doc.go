// Package plainselect turns the entries of plain SQL into work for the engine.
//
// The engine runs on one database, and plans a list of entries as a whole. A
// script may visit many databases, and from a pipe its end is not known at its
// start. So a Work hands out psql's connections one after another, and each
// connection's entries in parts. A part ends wherever what follows cannot be
// planned with it: at data that does not fit in memory, at SQL that no header
// accounts for, or at one of psql's commands.
//
// On the way each entry is judged by the user's options. One that cannot be
// honoured is refused: in a file before anything is handed out, and otherwise
// where the script shows it.
package plainselect
