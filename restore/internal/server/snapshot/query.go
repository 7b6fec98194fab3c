package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Refusal is the server's error about one query. The connection and its snapshot go on.
type Refusal struct {
	SQLState string
	// Message is in the database's encoding.
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// exec returns the rows of all statements. NULL reads as "".
func (c *Conn) exec(ctx context.Context, sql string) (rows [][]string, err error) {
	results := c.pg.Exec(ctx, sql)
	for results.NextResult() {
		for result := results.ResultReader(); result.NextRow(); {
			row := make([]string, len(result.Values()))
			for i, value := range result.Values() {
				row[i] = string(value)
			}
			rows = append(rows, row)
		}
	}
	return rows, results.Close()
}

// recover turns the error of a query into a Refusal, if the connection has survived it.
func (c *Conn) recover(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && !c.pg.IsClosed() {
		if _, err = c.exec(ctx, afterEachSQL); err == nil {
			return &Refusal{refused.Code, refused.Message}
		}
	}
	return fmt.Errorf("%w: %w", diag.ErrConnectionLost, err)
}

// Query returns a query's rows. NULL reads as "".
func (c *Conn) Query(ctx context.Context, sql string) ([][]string, error) {
	rows, err := c.exec(ctx, sql+";"+afterEachSQL)
	return rows, c.recover(ctx, err)
}

// rowUser is called by pgconn, once for each row.
type rowUser struct {
	use func(row []byte) error
	err error
}

func (u *rowUser) Write(row []byte) (int, error) {
	u.err = u.use(row[:len(row)-1])
	return len(row), u.err
}

// Scan is a query whose rows are to be streamed.
type Scan struct {
	sql string
	// stale is a query that returns a row if the first cannot have seen the snapshot's rows.
	stale string
}

// Rows lends each row of a scan as COPY text, without its line end. An error of use ends the connection.
func (c *Conn) Rows(ctx context.Context, scan Scan, use func(row []byte) error) error {
	user := &rowUser{use: use}
	if _, err := c.pg.CopyTo(ctx, user, "COPY ("+scan.sql+") TO STDOUT"); err != nil {
		return cmp.Or(user.err, c.recover(ctx, err))
	}
	changes, err := c.Query(ctx, scan.stale)
	if len(changes) > 0 {
		return &Refusal{Message: "it was truncated, rewritten, replaced or given other partitions during the comparison"}
	}
	return err
}
