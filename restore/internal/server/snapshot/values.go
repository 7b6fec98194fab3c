package snapshot

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// The functions in this file have the server read a dump's values. They return each as the server
// writes it, and nil for one that it cannot read.

// Convert turns values from an encoding into the database's.
func (c *Conn) Convert(ctx context.Context, values [][]byte, from sqltext.Encoding) ([][]byte, error) {
	return c.evaluate(ctx, "text", from, values)
}

// ReadAs takes values in the database's encoding, and a type as SQL.
func (s *Snapshot) ReadAs(ctx context.Context, values [][]byte, typeSQL string) ([][]byte, error) {
	c := s.Conns[0]
	// Asking first spares the server's log an error for each value that is not valid.
	expression := c.since(160000, fmt.Sprintf("CASE WHEN pg_input_is_valid(text, %s) THEN text::%s END", sqltext.ByteLiteral(typeSQL), typeSQL), "text::"+typeSQL)
	return c.evaluate(ctx, expression, s.Encoding, values)
}

// maxRefusals bounds the errors that one call leaves in the server's log.
const maxRefusals = 64

// evaluate finds the values that the server refuses by halving.
func (c *Conn) evaluate(ctx context.Context, expression string, from sqltext.Encoding, values [][]byte) ([][]byte, error) {
	sql := fmt.Sprintf(`SELECT %s FROM (SELECT convert_from(decode(digits, 'hex'), '%s') FROM unnest($1::text[]) WITH ORDINALITY u(digits, place) ORDER BY place OFFSET 0) value(text)`,
		expression, from.Name())
	var results [][]byte
	refusals := 0
	for pending := [][][]byte{values}; len(pending) > 0; {
		some := pending[0]
		pending = pending[1:]
		result := c.pg.ExecParams(ctx, sql, [][]byte{hexArray(some)}, nil, nil, nil).Read()
		err := c.recover(ctx, result.Err)
		_, refused := errors.AsType[*Refusal](err)
		if refused {
			refusals++
		}
		switch {
		case err == nil:
			for _, row := range result.Rows {
				results = append(results, row[0])
			}
		case !refused || refusals > maxRefusals:
			return nil, err
		case len(some) == 1:
			results = append(results, nil)
		default:
			pending = slices.Insert(pending, 0, some[:len(some)/2], some[len(some)/2:])
		}
	}
	return results, nil
}

// hexArray is a parameter, so that no value shows in a statement that the server logs.
func hexArray(values [][]byte) []byte {
	array := []byte{'{'}
	for i, value := range values {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(hex.AppendEncode(append(array, '"'), value), '"')
	}
	return append(array, '}')
}
