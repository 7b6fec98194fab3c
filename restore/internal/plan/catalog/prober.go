package catalog

// Prober asks the server, and changes nothing there. Its first connection fault
// sticks, and makes every later answer unknown, so that callers need not handle it.
type Prober struct {
	querier Querier
	// settings start each query, and last as long as it does.
	settings      string
	inTransaction bool
	err           error
}

// NewProber returns a Prober for a session, which may be inside a transaction.
func NewProber(q Querier, server *Server, inTransaction bool) *Prober {
	p := &Prober{querier: q, inTransaction: inTransaction, settings: "SET LOCAL search_path = pg_catalog; SET LOCAL lock_timeout = '200ms'; "}
	if server.Knows("jit") {
		p.settings += "SET LOCAL jit = off; "
	}
	return p
}

// Ask runs queries in one round trip. Each fails alone, and keeps no setting or
// lock. One that another session blocks gives up. A failure has no rows.
func (p *Prober) Ask(queries ...string) []Answer {
	var sent []string
	places := make([]int, len(queries))
	for i, sql := range queries {
		places[i] = len(sent)
		if p.inTransaction {
			sent = append(sent, "SAVEPOINT probe; "+p.settings+sql, "ROLLBACK TO probe; RELEASE probe")
		} else {
			sent = append(sent, p.settings+sql)
		}
	}
	var got []Answer
	if p.err == nil && len(sent) > 0 {
		got, p.err = p.querier.QueryEach(sent...)
	}
	answers := make([]Answer, len(queries))
	for i, place := range places {
		switch {
		case p.err != nil:
			answers[i].Err = p.err
		case got[place].Err != nil:
			answers[i].Err = got[place].Err
		default:
			answers[i] = got[place]
		}
	}
	return answers
}

// Rows runs one query.
func (p *Prober) Rows(sql string) Rows { return p.Ask(sql)[0].Rows }

// Err returns the first connection fault.
func (p *Prober) Err() error { return p.err }
