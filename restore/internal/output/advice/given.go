package advice

import (
	"regexp"
	"slices"
	"strings"
)

// Given says which options the run had, by their long names, as in "--clean".
// It knows every option that a rule names or asks about. A data-only or
// schema-only run counts as "--no-schema" or "--no-data".
type Given map[string]bool

// PlainSQL is in Given if the input is a script, which decides for itself what it drops and creates.
const PlainSQL = "plain SQL"

func (g Given) any(options ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool { return g[option] })
}

// isPartial reports whether --clean would drop more than the run brings back,
// as a table's indexes under --table.
func (g Given) isPartial() bool {
	return g.any("--table", "--index", "--function", "--trigger", "--use-list", "--section", "--no-data", "--no-schema")
}

var namedOption = regexp.MustCompile(`(leave out )?(--[a-z][a-z-]+)`)

// fits reports whether a cure asks only for options that were not given, and takes away only those that were.
func (g Given) fits(cure string) bool {
	return !slices.ContainsFunc(namedOption.FindAllStringSubmatch(cure, -1), func(match []string) bool {
		if option := match[2]; g[PlainSQL] && (option == "--clean" || option == "--create") {
			return true
		}
		return g[match[2]] != (match[1] != "")
	})
}

// offer joins the cures that fit as alternatives. So a rule may list an option without asking whether it was given.
func (g Given) offer(cures []string) string {
	cures = slices.DeleteFunc(cures, func(cure string) bool { return cure == "" || !g.fits(cure) })
	if len(cures) == 2 && strings.Count(cures[0], " ") < 2 {
		return cures[0] + " or " + cures[1]
	}
	return strings.Join(cures, ", or ")
}

// when returns a cure that holds only under a condition.
func when(condition bool, cure string) string {
	if condition {
		return cure
	}
	return ""
}
