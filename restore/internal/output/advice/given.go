package advice

import "slices"

// Given says which options the run had, by their long names, as in "--clean".
// A data-only or schema-only run counts as "--no-schema" or "--no-data".
type Given map[string]bool

// PlainSQL is in Given if the input is a script, which decides for itself what it drops and creates.
const PlainSQL = "plain SQL"

// Headerless is in Given for a script without pg_dump's comments, which takes no option that selects or changes entries.
const Headerless = "no headers"

func (g Given) any(options ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool { return g[option] })
}

// isPartial reports whether --clean would drop more than the run brings back,
// as a table's indexes under --table.
func (g Given) isPartial() bool {
	return g.any("--table", "--index", "--function", "--trigger", "--use-list", "--section", "--no-data", "--no-schema")
}
