// Package catalog holds the facts about a target that an archive cannot tell:
// the server's settings, and what happens when a row is stored in each table.
//
// The facts are plain data, so that a plan can be made and tested without a
// server. They are read through a Querier, which a session provides.
package catalog

// Rows is the result of a query, as text. NULL reads as "".
type Rows = [][]string

// Answer is the result of a query that may fail without ending anything.
type Answer struct {
	Rows Rows
	Err  error
}

// Querier runs queries in the target database.
type Querier interface {
	Query(sql string) (Rows, error)
	// QueryEach runs the queries in one round trip. Each succeeds or fails alone.
	QueryEach(queries ...string) ([]Answer, error)
	// Inspect runs the queries in one round trip, with only pg_catalog on the
	// search path. The first error is its own, and spoils no open transaction.
	Inspect(queries ...string) ([]Rows, error)
}
