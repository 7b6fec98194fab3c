package journal

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// lineOf places a failure in plain SQL that names no statement: at its row, or else at its entry.
func lineOf(it *selection.Item, f diag.Failure) int64 {
	if it == nil || it.Text == nil {
		return 0
	}
	if data := it.Text.Data; data.Kind == psql.CopyRows {
		if row := RowOf(f, data.Dialect, it.CopyStmt); row > 0 {
			return data.Line + row - 1
		}
	}
	return it.Text.Line
}

// RowOf returns the row at which a COPY failed, from 1, or 0 if the server names none.
func RowOf(f diag.Failure, dialect sqltext.Dialect, copyStmt string) int64 {
	if !strings.Contains(f.Context, "COPY") {
		return 0
	}
	statement, _ := stmt.ParseCopy(dialect, copyStmt, "")
	_, row := new(copytext.Lines).Renumber(f.Context, dialect.Encoding.ToUTF8(statement.Table.Name))
	return row
}
