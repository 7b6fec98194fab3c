package verify

import (
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// checkWritten is for an item of plain SQL. Reading the script has shown that its
// statements are whole, so what is left to find is rows that do not fit their COPY.
func (r *Result) checkWritten(ctx context.Context, a *input.Archive, it *selection.Item, conversion sqltext.Conversion) error {
	data := it.Text.Data
	if data.Kind == psql.AnySQL {
		return r.checkScript(ctx, a, data, conversion)
	}
	statement, _ := stmt.ParseCopy(data.Dialect, it.CopyStmt, "")
	text := newChecker(it.CopyStmt, data.Dialect)
	if statement.Options { // which may name another encoding
		text, conversion = anyText{}, sqltext.Conversion{}
	} else if data.Kind != psql.CopyRows && it.Kind != kind.TableData {
		text = anyText{}
	}
	err := r.checkText(ctx, a, text, conversion, data.Line)
	if failure, ok := errors.AsType[*input.DataError](err); ok && failure.Near && data.Kind == psql.CopyRows {
		failure.Offset, failure.Err = -1, psql.Damagef(data.Line+r.Rows, "%v", failure.Err)
	}
	return err
}

// anyText is the checker for data whose form is not pg_dump's.
type anyText struct{}

func (anyText) Feed([]byte) (int, error) { return 0, nil }
func (anyText) End() error               { return nil }
func (anyText) Rows() int64              { return 0 }
