// Package admin runs pgrush's own queries on a server that it has to itself.
package admin

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Database is a way into one database.
type Database struct {
	Dial session.Dial
	Name string
	// Dialect is that of the queries and their answers. With the zero value, text is passed as the server stores it.
	Dialect sqltext.Dialect
	// AsUser keeps the search path that the database and the role have. Otherwise only pg_catalog is on it.
	AsUser bool
}

// Conn is one connection.
type Conn struct{ conn session.Conn }

// setupSQL undoes the settings that a dump may have given the database or the superuser.
const setupSQL = `SELECT pg_catalog.set_config(name, '0', false) FROM pg_catalog.pg_settings
WHERE name IN ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_session_timeout'); SET ROLE NONE;`

// Open connects.
func (db Database) Open(ctx context.Context) (*Conn, error) {
	conn, err := db.Dial(ctx, db.Name)
	if err != nil {
		return nil, err
	}
	setup := setupSQL + "SET client_encoding = 'SQL_ASCII'; SET standard_conforming_strings = on;"
	if db.Dialect != (sqltext.Dialect{}) {
		setup += "SET client_encoding = '" + db.Dialect.Encoding.Name() + "';"
		if !db.Dialect.StandardStrings {
			setup += "SET standard_conforming_strings = off;"
		}
	}
	if !db.AsUser {
		setup += "SET search_path = '';"
	}
	c := &Conn{conn}
	if _, err := c.Query(setup); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Try returns the server's answer, of which a refusal is a part.
func (c *Conn) Try(sql string) (wire.Result, error) {
	results, err := c.conn.Exchange([]wire.Request{{SQL: sql, KeepRows: true}})
	if err != nil {
		return wire.Result{}, err
	}
	return results[0], nil
}

// Query takes a refusal for an error.
func (c *Conn) Query(sql string) ([][]string, error) {
	result, err := c.Try(sql)
	if err == nil && result.Err != nil {
		return nil, result.Err
	}
	return result.Rows, err
}

// Close ends the connection.
func (c *Conn) Close() { c.conn.Close() }

// Query uses a connection of its own.
func (db Database) Query(ctx context.Context, sql string) ([][]string, error) {
	c, err := db.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Query(sql)
}

// TryEach shares queries out among some connections, in order.
func (db Database) TryEach(ctx context.Context, jobs int, queries []string) ([]wire.Result, error) {
	results := make([]wire.Result, len(queries))
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(jobs, len(queries)) {
		group.Go(func() error {
			c, err := db.Open(ctx)
			if err != nil {
				return err
			}
			defer c.Close()
			for i := taken.Add(1) - 1; err == nil && i < int64(len(queries)); i = taken.Add(1) - 1 {
				results[i], err = c.Try(queries[i])
			}
			return err
		})
	}
	return results, group.Wait()
}
