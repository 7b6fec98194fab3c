package session

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// patientConn sends no rows before the server has accepted their COPY. A server takes
// them early, but a pooler may count on the order, and then never gives the process back.
type patientConn struct{ Conn }

func (c patientConn) Exchange(requests []wire.Request) (results []wire.Result, err error) {
	for {
		place := slices.IndexFunc(requests, func(r wire.Request) bool { return r.Copy })
		if place < 0 {
			place = len(requests)
		}
		if place > 0 {
			before, err := c.Conn.Exchange(requests[:place])
			if err != nil {
				return nil, err
			}
			results = append(results, before...)
		}
		if place == len(requests) {
			return results, nil
		}
		rows, result, err := c.StartCopy(requests[place].SQL)
		if rows != nil {
			rows.Send(requests[place].Data) // Finish tells how it went
			result, err = rows.Finish()
		}
		if err != nil {
			return nil, err
		}
		results, requests = append(results, result), requests[place+1:]
	}
}
