// Package pages takes work away from a private server: it writes the pages of tables and
// B-trees itself, and checks foreign keys. It does only what it is sure of. All else, and all
// that would be an error, is left to the server, so that the outcome and its message are the server's.
//
// The server runs meanwhile, and each job is a step of the ordinary plan:
//
//	table.go       COPY text goes into the table's own file, which is empty and of which the server has no buffer.
//	               From the first row in doubt, COPY takes over. The server then checks the constraints by a scan.
//	index.go       The keys are read back from those pages, sorted, and built into a new file. In one transaction
//	               the dump's statement runs on a table that looks empty, and the index is given the file.
//	foreignkey.go  The keys of both tables are compared (match.go). The key is added NOT VALID, and marked valid.
//
// Before pages are read back, a checkpoint puts on disk whatever the server may have changed since.
// A changed page has lost its flag "all visible", and one such page leaves the job to the server.
// If the indexes are known beforehand (expect.go), their columns are read from a small copy instead (keyfile.go).
package pages

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/extsort"
	"github.com/pgrush/pgrush/restore/internal/run/pages/relfile"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
	"github.com/pgrush/pgrush/uring"
)

// Files is the private server's data directory.
type Files interface {
	// OpenRelation is relfile.Disk's Open.
	OpenRelation(path string, flags int) (*os.File, error)
	// Empty cuts a relation that the server does not know yet to no block.
	Empty(path string) error
	// RemoveOnceStopped takes a file that the server no longer names, and may still have a buffer of.
	RemoveOnceStopped(path string)
	// Temporary returns a file without a name. ScratchPath names one that the server may write.
	Temporary() (*os.File, error)
	ScratchPath() string
}

// Config is what all jobs share.
type Config struct {
	Files    Files
	Queue    *uring.Queue
	Buffered bool
	// Memory bounds all buffers and sorts, of which Jobs may run at once.
	Memory int64
	Jobs   int
	// EvenSmall is for tables that the server would load as quickly.
	EvenSmall bool
	Notify    diag.Sink
}

// Writer is safe for concurrent use.
type Writer struct {
	cfg   Config
	disk  *relfile.Disk
	arena *uring.Arena
	// slots are shared by all tables that are being written, and workspaces by indexes and keys.
	slots      chan *slot
	workspaces chan *workspace
	// longRows has a place for each row that may be in memory outside the slots.
	longRows chan struct{}

	// written holds the files of the tables that have no row but ours, by their OIDs. verdicts holds a Verdict by its item.
	written, verdicts sync.Map
	// expected and named are nil without Expect. analyzes says that the dump brings no statistics.
	named    map[namedColumn]bool
	expected map[sqltext.Name]*expected
	analyzes bool
	keyFiles atomic.Int32 // that are open
}

// workspace is the memory of one index or key.
type workspace struct{ in, out, sort []byte }

// New only reserves its memory.
func New(cfg Config) (*Writer, error) {
	w := &Writer{cfg: cfg, disk: &relfile.Disk{Queue: cfg.Queue, Open: cfg.Files.OpenRelation, Buffered: cfg.Buffered}}
	within := func(bytes, least, most int64) int { return int(min(max(bytes, least), most) / page.Size * page.Size) }
	slots := 2*runtime.GOMAXPROCS(0) + 2
	text := within(cfg.Memory/4/int64(slots)/(1+growth), 2*page.Size, maxSlotText)
	share := cfg.Memory * 3 / 4 / int64(cfg.Jobs)
	stream := within(share/8, relfile.MinBuffer, 4<<20)
	sort := within(share-2*int64(stream), 2*extsort.MinMemory, 1<<30)

	var err error
	if w.arena, err = uring.NewArena(int64(slots*text*(1+growth)) + int64(cfg.Jobs)*int64(2*stream+sort)); err != nil {
		return nil, err
	}
	rest := w.arena.Bytes()
	take := func(size int) (taken []byte) {
		taken, rest = rest[:size:size], rest[size:]
		return taken
	}
	w.slots, w.workspaces = make(chan *slot, slots), make(chan *workspace, cfg.Jobs)
	w.longRows = make(chan struct{}, max(1, cfg.Memory/longRowMemory))
	for range slots {
		w.slots <- newSlot(take(text), take(text*growth))
	}
	for range cfg.Jobs {
		w.workspaces <- &workspace{take(stream), take(stream), take(sort)}
	}
	return w, nil
}

// Close follows the end of the queue.
func (w *Writer) Close() {
	for _, e := range w.expected {
		e.keys.close()
	}
	_ = w.arena.Close()
}

// EvenSmall is Config's. A nil Writer has none.
func (w *Writer) EvenSmall() bool { return w != nil && w.cfg.EvenSmall }

// Verdict says which way an entry has gone.
type Verdict struct {
	// Written says that pgrush did the work, or all of it up to the row that Reason names.
	Written bool
	Reason  string
}

// VerdictOn is the zero Verdict for an entry that is no table's data, index or key.
func (w *Writer) VerdictOn(d sqltext.Dialect, it *selection.Item) Verdict {
	if found, known := w.verdicts.Load(it); known {
		return found.(Verdict)
	}
	return Verdict{Reason: whyNeverAsked(d, it)}
}

// whyNeverAsked is for an entry that did not come as far as a job.
func whyNeverAsked(d sqltext.Dialect, it *selection.Item) string {
	switch it.Kind {
	case kind.TableData:
		if it.CopyStmt == "" {
			return reasonInserts
		} else if it.Rows != (selection.RowFilter{}) {
			return whyNotRows(graph.LoadPlan{Sifted: true})
		}
		return reasonSmall
	case kind.Index, kind.Constraint, kind.FKConstraint:
		if stmt.SkipsValidation(d, it.Defn) {
			return "it checks no row"
		}
		return reasonServersRows
	}
	return ""
}

// doubt is a reason to leave a job to the server.
type doubt string

func (d doubt) Error() string { return string(d) }

func doubtf(format string, args ...any) doubt { return doubt(fmt.Sprintf(format, args...)) }

// settle records how a job went, and returns only an error that must end the run.
func (w *Writer) settle(s *session.Session, it *selection.Item, err error) (done bool, _ error) {
	reason, inDoubt := errors.AsType[doubt](err)
	if refusal, _ := errors.AsType[*pgconn.PgError](err); session.IsServerError(err) {
		reason, inDoubt = doubtf("the server refused a step of it: %s", refusal.Message), true
	}
	switch {
	case err == nil:
		// A key on partitions has a job for each, and counts as ours only if all are.
		w.verdicts.LoadOrStore(it, Verdict{Written: true})
	case inDoubt:
		text := s.Generator().Encoding().ToUTF8(string(reason))
		w.verdicts.Store(it, Verdict{Reason: text})
		w.cfg.Notify.Info(fmt.Sprintf("leaving %s %s to the server: %s", it.Desc, s.Generator().Describe(it), text))
		return false, nil
	}
	return err == nil, err
}

// tentatively keeps what some work has done on a session only if it says so, and does not fail.
func tentatively(s *session.Session, work func() (keep bool, err error)) error {
	if s.InTransaction() {
		s.Savepoint()
		keep, err := work()
		s.EndSavepoint(keep && err == nil)
		return errors.Join(s.Flush(), err)
	}
	s.Begin()
	keep, err := work()
	if keep && err == nil {
		return s.Commit()
	}
	return errors.Join(s.Rollback(), err)
}
