package load

import (
	"context"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// sampleBytes is enough COPY text to judge a table's compression ratio by.
const sampleBytes = 4 << 20

func (l *Loader) openCopy(ctx context.Context, t *task.Task) (opened, error) {
	t.Outcome.Method = graph.MethodCopy
	data, err := l.openData(ctx, t)
	if err != nil {
		return opened{}, err
	}
	cutter := copytext.NewCutter(t.Step.Item.Masked(data))
	first, err := cutter.Fill(l.space(l.cfg.PieceBytes))
	if err != nil {
		return opened{}, err
	}
	if !first.Last || l.cfg.Pages.EvenSmall() && first.Rows > 0 {
		cutter.PushBack(first.Data, 0)
		table := &tableLoad{owner: l, task: t, rows: &rowSource{task: t, cutter: cutter, addRows: l.cfg.AddRows}}
		return opened{stream: func() error { return table.writeOrSend(ctx) }}, nil
	}
	l.used += len(first.Data)
	t.Step.Filled(int64(len(first.Data)))
	request := wire.Request{SQL: t.Step.Item.CopyStmt, Copy: true, Data: first.Data}
	return opened{statements: []task.Statement{{Request: request, Data: true, Rows: first.Rows}}}, nil
}

// tableLoad streams a table that is longer than one piece. It starts on one
// connection, frozen if it may be, and goes over to several once that pays.
type tableLoad struct {
	owner *Loader
	task  *task.Task
	rows  *rowSource
}

// run works inside the task's transaction.
func (tl *tableLoad) run() error {
	r := tl.owner.runner
	if r.InOuter() && r.Session.SavepointRoom() == 0 {
		// A failure ends the run here, so only a refused FREEZE would need one.
		if err := tl.rows.copyAll(tl.owner); err != nil {
			return err
		}
		return tl.rows.settle(r)
	}
	r.Session.Savepoint()
	if err := tl.streamAlone(); err != nil {
		return err
	}
	if !tl.rows.ended {
		return tl.split()
	}
	if tl.rows.succeeded() && r.DefersChecks(tl.task) {
		results, err := r.Session.Exchange(wire.Request{SQL: task.CheckDeferred})
		if err != nil {
			return err
		}
		r.Warn(tl.task, 0, results[0].Warnings)
		if results[0].Err != nil {
			tl.rows.fail(r.Session.Failure(results[0].Err, ""), 0)
		}
	}
	r.Session.EndSavepoint(tl.rows.succeeded())
	return tl.rows.settle(r)
}

// streamAlone returns when the rows have ended, or when it is time to split.
func (tl *tableLoad) streamAlone() error {
	stream, err := tl.startFrozen()
	if err != nil {
		return err
	}
	if stream != nil {
		tl.task.Outcome.Method = graph.MethodFreeze
		return tl.rows.pump(tl.owner, stream, func() bool { return tl.choose(tl.estimateSoFar()) == graph.MethodSplit })
	}
	return tl.rows.copyAll(tl.owner)
}

func (tl *tableLoad) choose(data graph.Estimate) graph.Method {
	method, _ := tl.owner.cfg.Policy.Choose(tl.task.Step.Load, data)
	return method
}

// estimateAtStart is the dry run's, except that the data is known to fill a piece.
func (tl *tableLoad) estimateAtStart() graph.Estimate {
	cfg := tl.owner.cfg
	stored, known := cfg.Feed.Archive.Size(tl.task.Step.Item.Entry)
	if !known {
		return cfg.Policy.Unsized()
	}
	return graph.Estimate{Bytes: max(cfg.Feed.Decoded(stored), int64(cfg.PieceBytes))}
}

// estimateSoFar counts only what has been read, and the piece that is next.
// So the rows before --split=SIZE are frozen.
func (tl *tableLoad) estimateSoFar() graph.Estimate {
	cfg, sent := tl.owner.cfg, tl.rows.sent
	// A pipe gives no size; a table that has come this far probably goes as far again.
	data := graph.Estimate{Bytes: sent + int64(cfg.PieceBytes), Unsent: sent, IdleWorker: cfg.Crew.HasIdleWorker()}
	if total, known := cfg.Feed.Archive.Size(tl.task.Step.Item.Entry); known {
		data.Unsent = cfg.Feed.Decoded(total)
		if read := tl.task.Stored(); sent >= sampleBytes && read > 0 {
			data.Unsent = int64(float64(total-read) / float64(read) * float64(sent))
		}
	}
	return data
}

// startFrozen returns nil if the plan says not to freeze, the table turns out not to be empty, or the server refuses.
func (tl *tableLoad) startFrozen() (wire.Copy, error) {
	if method := tl.choose(tl.estimateAtStart()); method != graph.MethodFreeze && method != graph.MethodSplit {
		return nil, nil
	}
	s := tl.owner.runner.Session
	stream, err := tl.truncateAndFreeze(s)
	if stream == nil {
		s.EndSavepoint(false)
		s.Savepoint()
	}
	return stream, err
}

// truncateAndFreeze empties a table that is empty already, because COPY FREEZE demands a new file.
func (tl *tableLoad) truncateAndFreeze(s *session.Session) (wire.Copy, error) {
	table := tl.table()
	results, err := s.Exchange(wire.Request{SQL: "LOCK TABLE " + table + "; SELECT 1 FROM " + table + " LIMIT 1"})
	if err != nil || results[0].Err != nil || results[0].Count > 0 {
		return nil, err
	}
	results, err = s.Exchange(wire.Request{SQL: "TRUNCATE TABLE " + table})
	if err != nil || results[0].Err != nil {
		return nil, err
	}
	stream, _, err := s.StartCopy(stmt.Frozen(tl.task.Step.Item.CopyStmt))
	return stream, err
}

// table names the table without its children.
func (tl *tableLoad) table() string {
	return "ONLY " + tl.owner.cfg.Generator.Relation(tl.task.Step.Table.Name)
}
