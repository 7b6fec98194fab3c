package depend

import (
	"maps"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The statements in this file are not followed. They only keep a replay from being sure of what they may change.

// unknowns is what a replay cannot tell any more.
type unknowns struct{ everything, extensions, sequences, path, rights, drops, defaults bool }

func (r *replay) words(sql string) map[string]bool {
	words := map[string]bool{}
	stmt.EachWord(r.statement.Dialect, sql, func(word string) { words[word] = true })
	return words
}

// provide takes all names in some SQL to exist.
func (r *replay) provide(sql string) { maps.Copy(r.provided, r.words(sql)) }

func (r *replay) provideName(s *sqltext.Scanner) {
	name, _ := s.Name("")
	r.provided[name.Name] = true
}

// alter reads on from ALTER.
func (r *replay) alter(s *sqltext.Scanner, sql string) {
	objectType := stmt.ObjectType(s)
	s.Accept("IF", "EXISTS")
	s.Accept("ONLY")
	name, _ := s.Name("")
	s.Group()
	switch {
	case objectType == "EXTENSION":
		r.unknowns.extensions = true
	case s.Accept("RENAME", "TO"):
		newName, _ := s.Identifier()
		r.provided[newName] = true
		r.move(objectType, name, sqltext.Name{Name: newName})
	case s.Accept("SET", "SCHEMA"):
		schema, _ := s.Identifier()
		r.provided[name.Name] = true
		r.unknowns.sequences = r.unknowns.sequences || objectType == "TABLE" // its own go with it
		r.move(objectType, name, sqltext.Name{Schema: schema})
	case objectType == "SEQUENCE" && s.Seek("OWNED", "BY"):
		r.provided[name.Name] = true
	case objectType == "DATABASE" || objectType == "ROLE" || objectType == "USER":
		r.unknowns.path = r.unknowns.path || s.Seek("SET", "search_path")
	case objectType == "TABLE" && !s.At("OWNER"):
		words := r.words(sql)
		maps.Copy(r.columns, words)
		r.unknowns.defaults = r.unknowns.defaults || words["default"]
		if s.Seek("AS", "IDENTITY", "(", "SEQUENCE", "NAME") {
			r.provideName(s)
		} else if words["add"] {
			r.noteSerials(words)
		}
	}
}

// noteSerials takes in SQL that may define columns, whose sequences it does not name.
func (r *replay) noteSerials(words map[string]bool) {
	isUsed := func(word string) bool { return words[word] }
	r.unknowns.sequences = r.unknowns.sequences || words["identity"] || slices.ContainsFunc(stmt.SerialTypes, isUsed)
}

// set takes in a change of a parameter that the statement's own settings do not show.
func (r *replay) set(parameter string) {
	r.unknowns.path = r.unknowns.path || parameter == "search_path"
	r.unknowns.rights = r.unknowns.rights || parameter == "role" || parameter == "session_authorization"
}

// query takes in the table that a query creates, and the functions that it calls.
func (r *replay) query(s *sqltext.Scanner) {
	for !s.Done() {
		if s.Accept("INTO") {
			for s.AtAny("TEMP", "TEMPORARY", "UNLOGGED", "TABLE") {
				s.Advance()
			}
			r.provideName(s)
		} else if name, ok := s.Identifier(); !ok {
			s.Advance()
		} else if s.Accept("(") {
			r.call(name)
			if name == "set_config" {
				parameter, _ := s.Literal()
				r.set(parameter)
			}
		}
	}
}

func (r *replay) call(routine string) {
	r.unknowns.everything = r.unknowns.everything || routine == "pg_import_system_collations"
	bodies := r.routines[routine]
	delete(r.routines, routine)
	for _, body := range bodies {
		r.runCode(body)
	}
}

// runCode takes in a block or a routine, which may build its SQL from strings.
func (r *replay) runCode(sql string) {
	words, u := r.words(sql), &r.unknowns
	if words["create"] || words["alter"] {
		maps.Copy(r.provided, words)
		r.noteSerials(words)
		u.everything = u.everything || words["execute"]
		u.extensions = u.extensions || words["extension"]
	}
	u.everything = u.everything || words["import"] && words["foreign"]
	u.path = u.path || words["search_path"]
	u.rights = u.rights || words["grant"] || words["set"] && (words["role"] || words["authorization"])
	u.drops = u.drops || words["drop"]
	for word := range words {
		r.call(word)
	}
}
