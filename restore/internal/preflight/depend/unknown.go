package depend

import (
	"maps"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The statements in this file are not followed. They only keep a replay from being sure of what they may change.

// unknowns is what a replay cannot tell any more.
type unknowns struct{ everything, extensions, sequences, path, rights, drops, defaults bool }

func (r *replay) words(sql string) map[string]bool {
	words := map[string]bool{}
	for word := range stmt.Words(r.statement.Dialect, sql) {
		words[word] = true
	}
	return words
}

// provide takes all names in some SQL to exist.
func (r *replay) provide(sql string) { maps.Copy(r.provided, r.words(sql)) }

func (r *replay) alter(sum stmt.Summary, sql string) {
	switch {
	case sum.Type == "EXTENSION":
		r.unknowns.extensions = true
	case sum.Action == stmt.Rename:
		r.provided[sum.Other.Name] = true
		r.move(sum.Type, sum.Name, sum.Other)
	case sum.Action == stmt.SetSchema:
		r.provided[sum.Name.Name] = true
		r.unknowns.sequences = r.unknowns.sequences || sum.Type == "TABLE" // its own go with it
		r.move(sum.Type, sum.Name, sum.Other)
	case sum.TiesSequence && sum.Type == "SEQUENCE":
		r.provided[sum.Name.Name] = true
	case sum.Type == "DATABASE" || sum.Type == "ROLE" || sum.Type == "USER":
		r.unknowns.path = r.unknowns.path || stmt.ParameterOf(r.statement.Dialect, sql) == stmt.SearchPath
	case sum.Type == "TABLE" && sum.Action != stmt.SetOwner:
		words := r.words(sql)
		maps.Copy(r.columns, words)
		r.unknowns.defaults = r.unknowns.defaults || words["default"]
		if sequence := sum.IdentitySequence.Name; sequence != "" {
			r.provided[sequence] = true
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
func (r *replay) query(sql string) {
	for _, table := range stmt.SelectsInto(r.statement.Dialect, sql) {
		r.provided[table.Name] = true
	}
	for call := range stmt.Calls(r.statement.Dialect, sql) {
		r.call(call.Function)
		if call.Function == "set_config" {
			r.set(call.Argument)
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
