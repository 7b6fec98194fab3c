package cmdline

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore"
)

// addClasses reads a list with commas. "all" is spelled out, because a dry run tells it from no list.
func addClasses(p *parser, f Flag, value string) error {
	for word := range strings.SplitSeq(value, ",") {
		classes := restore.Classes()
		if class := restore.Class(strings.ToLower(strings.TrimSpace(word))); slices.Contains(classes, class) {
			classes = []restore.Class{class}
		} else if class != "all" {
			return invalidValue(f, word, "")
		}
		for _, class := range classes {
			if !slices.Contains(p.Options.FailOn, class) {
				p.Options.FailOn = append(p.Options.FailOn, class)
			}
		}
	}
	return nil
}
