package script

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// written repeats an entry of plain SQL, so that the script can be read as a dump again.
func (w *writer) written(ctx context.Context, it *selection.Item, headed bool) error {
	w.statements(w.gen.Prepare(&w.state, it))
	switch {
	case !headed:
	case it.HadDumper:
		w.heading(it, "Data for ")
	case it.Statistics:
		w.heading(it, "Statistics for ")
	default:
		w.heading(it, "")
	}
	if it.HadDumper {
		return w.writtenData(ctx, it)
	}
	statements, err := w.gen.Create(&w.state, it)
	w.statements(statements)
	return err
}

func (w *writer) writtenData(ctx context.Context, it *selection.Item) error {
	if it.Defn != "" {
		w.print(oneLine(it.Defn), "\n\n") // a comment, which names the root of a partition
	}
	w.statements(w.gen.BeforeData(&w.state, it))
	ownTransaction := it.Kind == kind.Blobs && !w.inTransaction() && !it.Text.Verbatim()
	if ownTransaction {
		w.print("BEGIN;\n\n")
	}
	if err := w.copyData(ctx, it); err != nil {
		return err
	}
	w.print("\n\n")
	if it.Text.Data.Kind == psql.AnySQL {
		w.print(";\n\n") // its last statement may lack one
	}
	if ownTransaction {
		w.print("COMMIT;\n\n")
	}
	w.statements(w.gen.AfterData(&w.state, it))
	return nil
}
