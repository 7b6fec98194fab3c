package psql

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// LineError is a fault at a line of a script.
type LineError struct {
	Line int64
	Text string
	// CutAt says where a script that is cut short ends.
	CutAt string
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Text) }

// Cut returns the error for a script that ends too soon. Its text is never
// quoted, since it may hold a password.
func Cut(line int64, where string) error {
	text := "the dump is cut short: it ends " + where + "; check that pg_dump succeeded and that the file was copied whole"
	return diag.Damaged(&LineError{Line: line, Text: text, CutAt: where})
}

// CutOrEdited is Cut for a script that someone may have ended on purpose, without its last line.
func CutOrEdited(line int64, where, lastLine string) error {
	text := "the dump is cut short: it ends " + where + `; check that the file was copied whole, and if it is, end it with the line "` + lastLine + `"`
	return diag.Damaged(&LineError{Line: line, Text: text, CutAt: where})
}

// Damagef returns the error for a fault in the script itself.
func Damagef(line int64, format string, args ...any) error {
	return diag.Damaged(&LineError{Line: line, Text: fmt.Sprintf(format, args...)})
}

// Refusef returns the error for something that psql would run and pgrush does not.
func Refusef(line int64, format string, args ...any) error {
	return diag.Refused(&LineError{Line: line, Text: fmt.Sprintf(format, args...)})
}

// LostByPooler words the refusal of a statement that a setting affects.
func LostByPooler(setting string) string {
	return "this statement cannot run in a transaction, and a transaction pooler keeps the setting " + setting + " only within one; " + AvoidPooler
}

// AvoidPooler is the way out for a statement that needs its session.
const AvoidPooler = "connect to the server directly, or through a pool in session mode"
