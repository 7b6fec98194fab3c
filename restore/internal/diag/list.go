package diag

import (
	"fmt"
	"strings"
)

// List names at most so many things, and counts the rest.
func List(all []string, shown int) string {
	if len(all) > shown {
		all = append(all[:shown:shown], fmt.Sprintf("%d more", len(all)-shown))
	}
	return strings.Join(all, ", ")
}
