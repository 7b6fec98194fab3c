package load

import (
	"math"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
)

// rowSource hands one table's pieces to any number of COPY streams, and sums up how they fared.
type rowSource struct {
	task    *task.Task
	addRows func(int64)

	reading sync.Mutex // held from the start of a piece to the end of a row
	cutter  *copytext.Cutter
	sent    int64 // bytes
	ended   bool  // no more pieces are handed out

	mu              sync.Mutex
	stored, dropped int64 // rows
	failure         *diag.Failure
	failureLine     int64
	readErr         error
}

// start begins a COPY on a loader's session. It returns nil if the server refuses.
func (src *rowSource) start(l *Loader) (wire.Copy, error) {
	s, sql := l.runner.Session, src.task.Step.Item.CopyStmt
	stream, refusal, err := s.StartCopy(sql)
	if err == nil && stream == nil {
		src.fail(s.Failure(refusal.Err, sql), 0)
	}
	return stream, err
}

// pump feeds one COPY until the pieces run out, or until enough says so between two.
func (src *rowSource) pump(l *Loader, stream wire.Copy, enough func() bool) error {
	var lines copytext.Lines
	l.ResetBuffer()
	buffer := l.space(l.cfg.PieceBytes)
	for more := true; more && !enough(); {
		more = src.sendRows(stream, buffer, &lines)
	}
	result, err := stream.Finish()
	if err != nil {
		src.stop()
		return err
	}
	l.runner.Warn(src.task, 0, result.Warnings)
	step, stored := src.task.Step, lines.Sent()
	if result.Err != nil {
		table, _ := graph.Target(l.cfg.Generator.Dialect(), step.Item)
		var line int64
		result.Err.Where, line = lines.Renumber(result.Err.Where, table.Name)
		src.fail(l.runner.Session.Failure(result.Err, ""), line)
	} else if miscount := task.Miscount(step.Load, lines.Sent(), result.Count); miscount != nil {
		src.fail(miscount, 0)
	} else {
		stored = result.Count
		src.addRows(stored - lines.Sent())
	}
	src.mu.Lock()
	defer src.mu.Unlock()
	src.stored, src.dropped = src.stored+stored, src.dropped+lines.Sent()-stored
	return nil
}

// sendRows sends whole rows, and reports whether to go on. Other streams wait
// only while it copies them, or while a row longer than the buffer lasts.
func (src *rowSource) sendRows(stream wire.Copy, buffer []byte, lines *copytext.Lines) bool {
	src.reading.Lock()
	piece, ok := src.next(buffer, lines)
	for ok && piece.MidRow {
		src.ended = !stream.Send(piece.Data)
		piece, ok = src.next(buffer, lines)
	}
	src.reading.Unlock()
	return ok && stream.Send(piece.Data) && !piece.Last
}

func (src *rowSource) next(buffer []byte, lines *copytext.Lines) (piece copytext.Piece, ok bool) {
	if src.ended {
		return piece, false
	}
	piece, err := src.cutter.Fill(buffer)
	src.ended = piece.Last || err != nil
	if src.ended {
		src.task.Release()
	}
	if err != nil {
		src.mu.Lock()
		defer src.mu.Unlock()
		src.readErr = err
		return piece, false
	}
	lines.Add(piece)
	src.sent += int64(len(piece.Data))
	src.task.Step.Filled(int64(len(piece.Data)))
	src.addRows(piece.Rows)
	return piece, true
}

func (src *rowSource) stop() {
	src.reading.Lock()
	defer src.reading.Unlock()
	src.ended = true
}

// fail keeps the failure on the earliest line, which is the one that a single
// stream would have met: all pieces before a failed one were handed out, and
// every stream finishes those that it has. Line 0 is unknown.
func (src *rowSource) fail(failure *diag.Failure, line int64) {
	src.stop()
	if line == 0 {
		line = math.MaxInt64
	}
	src.mu.Lock()
	defer src.mu.Unlock()
	if src.failure == nil || line < src.failureLine {
		src.failure, src.failureLine = failure, line
	}
}

// succeeded reports whether every stream so far has.
func (src *rowSource) succeeded() bool {
	src.mu.Lock()
	defer src.mu.Unlock()
	return src.failure == nil && src.readErr == nil
}

// settle accounts for the load once its streams have ended, and its rows are all kept or all gone.
func (src *rowSource) settle(r *task.Runner) error {
	if src.succeeded() {
		src.task.Outcome.Rows, src.task.Outcome.Dropped = src.stored, src.dropped
		return nil
	}
	src.addRows(-src.stored)
	if src.readErr != nil {
		return src.readErr
	}
	src.failure.DataLost = true
	return r.Fail(src.task, *src.failure)
}

// copyAll sends rows through one COPY on a loader's connection until none is left.
func (src *rowSource) copyAll(l *Loader) error {
	stream, err := src.start(l)
	if stream == nil {
		return err
	}
	return src.pump(l, stream, func() bool { return false })
}
