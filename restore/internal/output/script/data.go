package script

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/pgrush/pgrush/restore/internal/dump/rewrite"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// lowriteBytes is how much of a large object each lowrite call carries.
const lowriteBytes = 16384

func (w *writer) data(ctx context.Context, it *selection.Item) error {
	if err := w.definition(it, "Data for "); err != nil {
		return err
	}
	switchesTriggers := w.gen.DisablesTriggers(it)
	if switchesTriggers {
		w.Info("disabling triggers for " + it.Tag)
	}
	w.statements(w.gen.BeforeData(&w.state, it))
	switch it.Kind {
	case kind.Blobs:
		w.Info("processing BLOBS")
		return w.largeObjects(ctx, it)
	case kind.BlobComments:
		w.Info("processing BLOB COMMENTS")
	default:
		w.Info(`processing data for table "` + it.Namespace.String + "." + it.Tag + `"`)
	}
	if err := w.copyData(ctx, it); err != nil {
		return err
	}
	if switchesTriggers {
		w.Info("enabling triggers for " + it.Tag)
	}
	w.statements(w.gen.AfterData(&w.state, it))
	return nil
}

// copyData writes an entry's COPY statement, if it has one, and its data.
func (w *writer) copyData(ctx context.Context, it *selection.Item) error {
	w.print(it.CopyStmt)
	data, err := w.tables.Open(it.Entry)
	if err != nil {
		return err
	}
	rows := it.Masked(data)
	if it.Rows.Moved {
		rows = rewrite.MoveInserts(w.gen.Dialect(), data, it.Namespace.String)
	}
	return cmp.Or(w.each(ctx, rows, w.write), data.Close())
}

func (w *writer) each(ctx context.Context, stream copytext.Source, use func([]byte)) error {
	for {
		piece, err := stream.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is damage, not the end
			return nil
		} else if err != nil {
			return err
		}
		use(piece)
		if err := w.stopped(ctx); err != nil {
			return err
		}
	}
}

func (w *writer) largeObjects(ctx context.Context, it *selection.Item) (err error) {
	objects, err := w.input.OpenLargeObjects(ctx, it.Entry)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, objects.Close()) }()
	if !w.inTransaction() {
		w.print("BEGIN;\n\n")
	}
	count := 0
	for ; ; count++ {
		oid, err := objects.NextObject()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is damage, not the end
			break
		} else if err != nil {
			return err
		}
		if err := w.largeObject(ctx, oid, objects); err != nil {
			return err
		}
	}
	if !w.inTransaction() {
		w.print("COMMIT;\n\n")
	}
	if count == 1 {
		w.Info("restored 1 large object")
	} else {
		w.Info(fmt.Sprintf("restored %d large objects", count))
	}
	return nil
}

// largeObjectBuffers are reused from one object to the next.
type largeObjectBuffers struct {
	pending []byte // less than one call's worth, left over from the last piece
	digits  []byte
}

func (w *writer) largeObject(ctx context.Context, oid uint32, contents copytext.Source) error {
	const forWriting = "131072"
	w.Info("restoring large object with OID " + formatOID(oid))
	w.statements(w.gen.DropBeforeLoad(oid))
	object := "'" + formatOID(oid) + "'"
	if w.gen.LoadCreatesLargeObjects() {
		object = "pg_catalog.lo_create(" + object + ")"
	}
	w.print("SELECT pg_catalog.lo_open(", object, ", ", forWriting, ");\n")
	b := &w.objects
	err := w.each(ctx, contents, func(piece []byte) {
		for len(piece) > 0 {
			n := min(len(piece), lowriteBytes-len(b.pending))
			b.pending, piece = append(b.pending, piece[:n]...), piece[n:]
			if len(b.pending) == lowriteBytes {
				w.lowrite()
			}
		}
	})
	if err != nil {
		return err
	}
	if len(b.pending) > 0 {
		w.lowrite()
	}
	w.print("SELECT pg_catalog.lo_close(0);\n\n")
	return w.stopped(ctx)
}

func (w *writer) lowrite() {
	b := &w.objects
	prefix := `'\\x`
	if w.gen.StandardStrings() {
		prefix = `'\x`
	}
	b.digits = hex.AppendEncode(b.digits[:0], b.pending)
	b.pending = b.pending[:0]
	w.print("SELECT pg_catalog.lowrite(0, ", prefix)
	w.write(b.digits)
	w.print("');\n")
}
