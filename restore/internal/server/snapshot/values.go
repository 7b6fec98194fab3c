package snapshot

import (
	"context"
	"encoding/hex"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// The functions in this file have the server read a dump's values. They return each as the server
// writes it, and nil for one that it cannot read.

// Convert turns values from an encoding into the database's.
func (s *Snapshot) Convert(ctx context.Context, values [][]byte, from sqltext.Encoding) ([][]byte, error) {
	return s.evaluate(ctx, values, from, "text")
}

// ReadAs takes values in the database's encoding, and a type as SQL.
func (s *Snapshot) ReadAs(ctx context.Context, values [][]byte, typeSQL string) ([][]byte, error) {
	return s.evaluate(ctx, values, s.Encoding, typeSQL)
}

// readingBlock catches the server's errors, which quote the value and would go to its log. It tries all values at
// once first, since that is faster. The first cast shows, with no value, whether the role may name the type at all.
const readingBlock = `DECLARE
	given text[] := current_setting('pgrush.values'); written text[] := '{}'; answer refcursor := 'pgrush_answer'; digits text;
BEGIN
	PERFORM NULL::%[1]s;
	BEGIN
		written := ARRAY(SELECT format('%%s', convert_from(decode(one, 'hex'), '%[2]s')::%[1]s) FROM unnest(given) WITH ORDINALITY u(one, place) ORDER BY place);
	EXCEPTION WHEN OTHERS THEN
		FOREACH digits IN ARRAY given LOOP
			BEGIN
				written := array_append(written, format('%%s', convert_from(decode(digits, 'hex'), '%[2]s')::%[1]s));
			EXCEPTION WHEN OTHERS THEN
				written := array_append(written, NULL);
			END;
		END LOOP;
	END;
	OPEN answer FOR SELECT unnest(written);
END`

func (s *Snapshot) evaluate(ctx context.Context, values [][]byte, from sqltext.Encoding, typeSQL string) (written [][]byte, err error) {
	c, batch := s.Conns[0], &pgconn.Batch{}
	batch.ExecParams("SELECT set_config('pgrush.values', $1, true) IS NULL", [][]byte{hexArray(values)}, nil, nil, nil)
	for _, sql := range []string{"DO " + sqltext.ByteLiteral(fmt.Sprintf(readingBlock, typeSQL, from.Name())), "FETCH ALL FROM pgrush_answer", afterEachSQL} {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
	results, err := c.pg.ExecBatch(ctx, batch).ReadAll()
	if err != nil {
		return nil, c.recover(ctx, err)
	}
	const fetched = 2
	for _, row := range results[fetched].Rows {
		written = append(written, row[0])
	}
	return written, nil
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
