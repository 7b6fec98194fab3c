package load

import (
	"sync"

	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// sharedLoad is data that several connections can take turns at.
type sharedLoad interface {
	// enter takes, in a helper's transaction, every lock that stream will need.
	// It never waits: the streams that hold the lock already would then wait for
	// this one, in a cycle that the server cannot see.
	enter(*session.Session) (transaction string, ok bool, err error)
	// admit notes a helper's transaction before it streams, and returns what must commit with it.
	admit(transaction string) []ledger.Record
	stream(*Loader) error
	succeeded() bool
}

// Share is one entry's data on offer to idle workers. Each that joins streams
// in a transaction of its own, and commits only once all have succeeded.
type Share struct {
	Task *task.Task

	load sharedLoad
	crew Crew

	mu     sync.Mutex
	closed bool
	err    error

	streaming, committing sync.WaitGroup
	decided               chan struct{}
	keep                  bool
}

// share streams here and on every worker that joins. This loader must hold its
// locks already. If all succeed the others commit; its own transaction stays open.
func (l *Loader) share(t *task.Task, load sharedLoad) error {
	sh := &Share{Task: t, load: load, crew: l.cfg.Crew, decided: make(chan struct{})}
	sh.crew.Offer(sh, l.cfg.Policy.Split > 0)
	sh.close(load.stream(l))
	sh.streaming.Wait()
	sh.keep = sh.err == nil && load.succeeded()
	close(sh.decided)
	sh.committing.Wait()
	return sh.err
}

// close notes how a stream or its commit ended, and lets no more workers join.
func (sh *Share) close(err error) {
	sh.crew.Withdraw(sh)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.closed = true
	if sh.err == nil {
		sh.err = err
	}
}

func (sh *Share) join() bool {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if !sh.closed {
		sh.streaming.Add(1)
		sh.committing.Add(1)
	}
	return !sh.closed
}

// Help streams a part of another worker's data, if any is left and no other session is in the way.
func (l *Loader) Help(sh *Share) error {
	s := l.runner.Session
	if err := l.adoptSettings(sh.Task); err != nil {
		return err
	}
	s.Begin()
	transaction, entered, err := sh.load.enter(s)
	if err != nil {
		return err
	}
	if !entered || !sh.join() {
		sh.crew.Withdraw(sh)
		return s.Rollback()
	}
	defer sh.committing.Done()
	records := sh.load.admit(transaction)
	err = sh.load.stream(l)
	sh.close(err)
	sh.streaming.Done()
	if err != nil {
		return err
	}
	<-sh.decided
	if sh.keep {
		err = l.runner.Commit(records...)
	} else {
		err = s.Rollback()
	}
	sh.close(err)
	return err
}

// adoptSettings sends the settings that the task's owner has sent, and has reported any errors of.
func (l *Loader) adoptSettings(t *task.Task) error {
	s := l.runner.Session
	settings := task.Statements(s, l.cfg.Generator.BeforeData(&s.State, t.Step.Item))
	results, err := s.Exchange(task.Requests(settings)...)
	for i, result := range results {
		if settings[i].Kind == sqlgen.Authorization && result.Err != nil {
			return result.Err
		}
	}
	return err
}
