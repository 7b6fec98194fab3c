package load

import (
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Plain SQL fills a large object with lo_open, any number of lowrite, and
// lo_close. No commit or rollback may come between those, since it would close
// the object. So each object has one savepoint, and gets all of its contents or none.

// inFailedTransaction is the SQLSTATE of a statement that follows a failed one.
const inFailedTransaction = "25P02"

// objectWriter sends those statements.
type objectWriter struct {
	load *insertLoad
	open bool // the latest object has not been closed
}

// run is insertLoad.run for large objects.
func (w *objectWriter) run() error {
	err := w.load.run()
	if w.open {
		w.load.loader.runner.Session.EndSavepoint(err == nil && len(w.load.task.Outcome.Failures) == 0)
	}
	return err
}

func (w *objectWriter) send(statements []task.Statement) error {
	for len(statements) > 0 {
		if !w.open {
			if err := w.load.makeRoom(); err != nil {
				return err
			}
		}
		sent, err := w.sendSome(statements)
		if err != nil {
			return err
		}
		statements = statements[sent:]
	}
	return nil
}

// sendSome sends in one round trip as many objects as the transaction has savepoints for.
func (w *objectWriter) sendSome(statements []task.Statement) (sent int, err error) {
	il := w.load
	r, s := il.loader.runner, il.loader.runner.Session
	// The rollback undoes nothing after an object that is whole. Without it, the server refuses all after a failure.
	between := []wire.Request{{SQL: "RELEASE step; SAVEPOINT step"}, {SQL: "ROLLBACK TO step"}}
	if il.loader.cfg.Journal.ExitsOnError() {
		between = between[:1]
	}
	if !w.open {
		s.Savepoint()
	}
	var requests []wire.Request
	var places []int
	for closed := 0; sent < len(statements) && closed < max(s.SavepointRoom(), 1); sent++ {
		request := statements[sent].Request
		places, requests = append(places, len(requests)), append(requests, request)
		if w.open = !w.closes(request.SQL); !w.open {
			requests = append(requests, between...)
			closed++
		}
	}
	results, err := s.Exchange(requests...)
	s.KeptSavepoints((len(requests) - sent) / len(between))
	if !w.open {
		s.EndSavepoint(false)
	}
	for i := 0; err == nil && i < sent; i++ {
		if result := results[places[i]]; result.Err == nil || result.Err.Code != inFailedTransaction {
			result.Count = 0 // the rows of a SELECT
			err = r.Settle(il.task, statements[i], r.Judge(il.task, statements[i], result))
		}
		il.count(statements[i])
	}
	return sent, err
}

func (w *objectWriter) closes(sql string) bool {
	const longestCall = 256 // a longer statement holds contents
	return len(sql) <= longestCall && stmt.Summarize(w.load.loader.cfg.Generator.Dialect(), sql, "").Call.Function == "lo_close"
}
