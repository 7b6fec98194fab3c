package rewrite

import (
	"errors"
	"io"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Inserts is a stream of INSERT statements, whose tables it puts in another schema.
type Inserts struct {
	source   copytext.Source
	dialect  sqltext.Dialect
	schema   string
	splitter *sqltext.Splitter
	piece    []byte
}

// MoveInserts returns the statements of source with their schema changed.
func MoveInserts(d sqltext.Dialect, source copytext.Source, schema string) *Inserts {
	return &Inserts{source: source, dialect: d, schema: schema, splitter: d.NewSplitter()}
}

// Next lends the statements that the source's next piece completes.
func (in *Inserts) Next() ([]byte, error) {
	piece, err := in.source.Next()
	if errors.Is(err, io.EOF) && !in.dialect.Scan(string(in.splitter.Rest())).Done() {
		return nil, diag.Damagef("the data ends inside a statement")
	}
	if err != nil {
		return nil, err
	}
	in.piece = in.piece[:0]
	err = in.splitter.Feed(piece, in.add)
	return in.piece, err
}

func (in *Inserts) add(statement []byte) error {
	insert, ok := stmt.ParseInsert(in.dialect, string(statement), "")
	if !ok {
		return diag.Refusef("--into-schema cannot move data that holds other statements than INSERT; restore into another database")
	}
	in.piece = append(in.piece, statement[:insert.Span.Start]...)
	in.piece = append(in.piece, in.dialect.Encoding.Qualified(in.schema, insert.Table.Name)...)
	in.piece = append(append(in.piece, statement[insert.Span.End:]...), '\n')
	return nil
}
