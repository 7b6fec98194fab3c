package session

import (
	"errors"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// pooledConn makes a connection through a transaction pooler behave like a
// session. Each transaction may run in another server process, which other
// clients use before and after. So every SET becomes a SET LOCAL, and each
// transaction starts by repeating those that were committed. A lone statement
// gets a transaction for that purpose.
type pooledConn struct {
	conn    Conn
	dialect sqltext.Dialect

	inTransaction bool
	committed     []stmt.Setting
	pending       []stmt.Setting // all settings, as the open transaction has them
}

func (c *pooledConn) PID() uint32 { return c.conn.PID() }
func (c *pooledConn) Close()      { c.conn.Close() }

func (c *pooledConn) StartCopy(sql string) (wire.Copy, wire.Result, error) {
	if !c.inTransaction {
		return nil, wire.Result{}, errors.New("through a transaction pooler, COPY needs a transaction")
	}
	return c.conn.StartCopy(sql)
}

// Exchange sends nothing behind the end of a transaction, because the pooler
// may have given the server process away by the time that it arrives.
func (c *pooledConn) Exchange(requests []wire.Request) ([]wire.Result, error) {
	var results []wire.Result
	for len(results) < len(requests) {
		rest := requests[len(results):]
		var next []wire.Result
		var err error
		if c.inTransaction || stmt.ControlOf(c.dialect, rest[0].SQL) == stmt.BeginsTransaction {
			next, err = c.exchangeUntilEnd(rest)
		} else {
			next, err = c.exchangeAlone(rest[0])
		}
		if err != nil {
			return nil, err
		}
		results = append(results, next...)
	}
	return results, nil
}

// exchangeUntilEnd answers the requests up to the end of the transaction.
func (c *pooledConn) exchangeUntilEnd(requests []wire.Request) ([]wire.Result, error) {
	var sent []wire.Request
	if !c.inTransaction {
		sent = append([]wire.Request{requests[0]}, c.preamble()...)
		c.inTransaction, c.pending, requests = true, slices.Clone(c.committed), requests[1:]
	}
	opening := len(sent)
	settings := map[int]stmt.Setting{}
	ending := stmt.NoControl
	for _, request := range requests {
		if setting, ok := stmt.ParseSetting(c.dialect, request.SQL); ok {
			settings[len(sent)], request.SQL = setting, setting.Local
		}
		sent = append(sent, request)
		if control := stmt.ControlOf(c.dialect, request.SQL); control.Ends() {
			ending = control
			break
		}
	}
	results, err := c.conn.Exchange(sent)
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		if setting, ok := settings[i]; ok && result.Err == nil {
			c.remember(setting)
		}
	}
	if ending != stmt.NoControl {
		c.inTransaction = false
	}
	if ending == stmt.Commits && results[len(results)-1].Err == nil {
		c.committed = c.pending
	}
	if opening > 0 {
		// A setting that cannot be repeated fails the BEGIN, and with it all that follows.
		results = slices.Replace(results, 0, opening, wire.Result{Err: FirstError(results[:opening])})
	}
	return results, nil
}

// remember keeps the settings in the order of their last change, since a role affects those after it.
func (c *pooledConn) remember(setting stmt.Setting) {
	c.pending = slices.DeleteFunc(c.pending, func(old stmt.Setting) bool { return old.Name == setting.Name })
	c.pending = append(c.pending, setting)
}

// preamble repeats the settings. Those that change how text is read end a request.
func (c *pooledConn) preamble() []wire.Request {
	var requests []wire.Request
	startsRequest := true
	for _, setting := range c.committed {
		if startsRequest {
			requests = append(requests, wire.Request{})
		}
		requests[len(requests)-1].SQL += setting.Local + ";"
		startsRequest = setting.Name == "client_encoding" || setting.Name == "standard_conforming_strings"
	}
	return requests
}

func (c *pooledConn) exchangeAlone(request wire.Request) ([]wire.Result, error) {
	results, err := c.exchangeUntilEnd([]wire.Request{{SQL: "BEGIN"}, request, {SQL: "COMMIT"}})
	if err != nil {
		return nil, err
	}
	result := results[1]
	result.Err = FirstError(results)
	if result.Err == nil || result.Err.Code != ActiveTransaction {
		return []wire.Result{result}, nil
	}
	for _, setting := range c.committed {
		if setting.Affects(c.dialect, request.SQL) {
			return nil, diag.Refusef("%s", psql.LostByPooler(setting.Name))
		}
	}
	return c.conn.Exchange([]wire.Request{request})
}
