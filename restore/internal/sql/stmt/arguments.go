package stmt

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// HasTypes reports whether a routine's list of arguments is for a list of input types. Both have their parentheses.
func HasTypes(d sqltext.Dialect, arguments, types string) bool {
	inputs := slices.DeleteFunc(splitArguments(d, arguments), func(words []string) bool { return words[0] == "OUT" })
	return slices.EqualFunc(inputs, splitArguments(d, types), func(argument, wanted []string) bool {
		if slices.Contains([]string{"IN", "INOUT", "VARIADIC"}, argument[0]) {
			argument = argument[1:]
		}
		// No type ends in the whole name of another, so any word before that is the argument's name.
		return slices.Equal(argument, wanted) || len(argument) > 0 && slices.Equal(argument[1:], wanted)
	})
}

// splitArguments returns the tokens of each. pg_dump writes modes in upper case, and quotes any name that has some.
func splitArguments(d sqltext.Dialect, list string) (arguments [][]string) {
	s := d.Scan(list)
	for more := s.Accept("("); more; more = s.Accept(",") {
		var words []string
		for !s.Done() && !s.AtAny(",", ")") {
			if text := s.Text(); len(words) == 0 && slices.Contains([]string{"IN", "OUT", "INOUT", "VARIADIC"}, text) {
				words = append(words, text)
				s.Advance()
			} else {
				words = append(words, s.Value())
			}
		}
		if len(words) > 0 {
			arguments = append(arguments, words)
		}
	}
	return arguments
}

// CountArguments reads the parenthesis that sql starts with.
func CountArguments(d sqltext.Dialect, sql string) (count int) {
	s := d.Scan(sql)
	for more := s.Accept("(") && !s.At(")"); more; more = s.Accept(",") {
		s.SkipTo(",", ")")
		count++
	}
	return count
}
