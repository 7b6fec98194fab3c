package wire

import "github.com/jackc/pgx/v5/pgproto3"

// maxWarnings bounds the memory of a statement whose trigger warns of every row.
const maxWarnings = 100

// Warning is a message of the server's with the severity WARNING.
type Warning struct{ Message, Detail, Hint string }

// Warnings are those that one request drew.
type Warnings struct {
	First []Warning
	More  int64
}

// IsWarning reports whether a notice with this untranslated severity is among a Result's Warnings.
func IsWarning(severity string) bool { return severity == "WARNING" }

func (w *Warnings) note(notice *pgproto3.NoticeResponse) {
	switch {
	case !IsWarning(notice.SeverityUnlocalized):
	case len(w.First) < maxWarnings:
		w.First = append(w.First, Warning{notice.Message, notice.Detail, notice.Hint})
	default:
		w.More++
	}
}

// Add appends the warnings of a request that belongs to the same statement.
func (w *Warnings) Add(other Warnings) {
	kept := min(len(other.First), maxWarnings-len(w.First))
	w.First, w.More = append(w.First, other.First[:kept]...), w.More+other.More+int64(len(other.First)-kept)
}
