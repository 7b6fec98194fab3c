package summary

import (
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

// Unvalidated says what --validate-later has left, wrapped to width columns.
func Unvalidated(left *restore.Unvalidated, width int) string {
	if len(left.Keys) == 0 {
		return "No foreign key is left to validate.\n"
	}
	var b strings.Builder
	wrap(&b, "", "", width, text.Count(len(left.Keys), "foreign key is", "foreign keys are")+
		" left NOT VALID: new writes are checked, but the restored rows are not yet. "+
		"To finish, run this file in the restored database, with psql:")
	return b.String() + "  " + text.Escape(left.File) + "\n"
}
