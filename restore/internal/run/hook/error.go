package hook

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// Error is the server's refusal of a statement. It does not quote that, since it may hold a password.
type Error struct {
	file    *File
	line    int64 // 0 for a statement of ours
	refusal *pgconn.PgError
}

// FailedAt reports whether an error is that of the file which runs at a point.
func FailedAt(err error, point ledger.Kind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.file.Point == point
}

func (e *Error) Unwrap() error { return e.refusal }

func (e *Error) Error() string {
	place := ""
	if e.line > 0 {
		place = fmt.Sprintf(" at line %d", e.line)
	}
	return fmt.Sprintf("%s failed%s: %s", e.file, place, describe(e.refusal))
}

func describe(refusal *pgconn.PgError) string {
	text := refusal.Message
	for _, more := range []string{refusal.Detail, refusal.Hint} {
		if more != "" {
			text += " (" + more + ")"
		}
	}
	return text
}

func (f *File) refused(st statement, refusal *pgconn.PgError) error {
	if f.Point == ledger.HookAfter {
		refusal = withoutRows(refusal, st.request.SQL)
	}
	return &Error{f, st.line, refusal}
}

// failure is for the work that follows the last file.
func (f *File) failure(work string, err error) error {
	if refusal, _ := errors.AsType[*pgconn.PgError](err); session.IsServerError(err) {
		err = errors.New(describe(withoutRows(refusal, "")))
	}
	return fmt.Errorf("%s has run, but values from before it may remain, because %s failed: %w", f, work, err)
}

// rowless holds the SQLSTATEs, or their classes, whose message names only objects when the server words it.
var rowless = []string{"0A", "21", "22001", "22004", "22012", "23", "25", "2B", "40", "42501", "42809", "53", "55", "57"}

// withoutRows keeps of an error what cannot quote a row: the last file meets rows that are yet to be masked.
func withoutRows(refusal *pgconn.PgError, sql string) *pgconn.PgError {
	safe := &pgconn.PgError{Severity: refusal.Severity, Code: refusal.Code, Message: refusal.Message}
	// Code in any language can raise any state, with any text.
	byServer := refusal.Where == "" || refusal.ConstraintName+refusal.ColumnName != "" && !strings.HasPrefix(refusal.File, "pl")
	switch {
	case refusal.Position > 0: // it points into the file, and no row has been read
		safe.Detail, safe.Hint = refusal.Detail, refusal.Hint
	case strings.Contains(sql, refusal.Message):
	case byServer && slices.ContainsFunc(rowless, func(start string) bool { return strings.HasPrefix(refusal.Code, start) }):
	case refusal.Where == "" && strings.HasPrefix(refusal.Code, "42") && quotesOnlyFrom(refusal.Message, sql):
	default:
		safe.Message = "the server raised SQLSTATE " + refusal.Code
		safe.Hint = "its message may quote a row, so it is only in the server's log"
	}
	return safe
}

// quotesOnlyFrom reports whether a message quotes something, and nothing that a statement lacks.
func quotesOnlyFrom(message, sql string) bool {
	parts := strings.Split(strings.ToLower(message), `"`)
	for i := 1; i < len(parts); i += 2 {
		if !strings.Contains(strings.ToLower(sql), parts[i]) {
			return false
		}
	}
	return len(parts) > 1
}
