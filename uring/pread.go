package uring

import (
	"errors"
	"sync"
	"syscall"
)

// preadPool is the portable back end. Workers are started as requests arrive
// and end when none is left, so an idle pool costs nothing.
type preadPool struct {
	pread, pwrite func(f *File, p []byte, offset int64) (int, error)
	slots         chan struct{} // holds a token for each request in flight

	mu      sync.Mutex
	parked  backlog
	workers int
	closed  bool
	busy    sync.WaitGroup
}

func newPreadPool(depth int) *preadPool {
	return &preadPool{pread: (*File).pread, pwrite: (*File).pwrite, slots: make(chan struct{}, depth)}
}

func (p *preadPool) submit(r *Request) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return ErrClosed
	}
	p.parked = append(p.parked, r)
	if p.workers < cap(p.slots) {
		p.workers++
		p.busy.Go(p.work)
	}
	return nil
}

func (p *preadPool) work() {
	for {
		p.mu.Lock()
		r := p.parked.pop()
		if r == nil {
			p.workers--
			p.mu.Unlock()
			return
		}
		p.mu.Unlock()
		r.finish(p.perform(r))
	}
}

// read runs on the caller's goroutine, which saves two thread switches.
func (p *preadPool) read(r *Request) (int, error) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return 0, ErrClosed
	}
	p.busy.Add(1)
	p.mu.Unlock()
	defer p.busy.Done()
	return r.result(p.perform(r))
}

func (p *preadPool) perform(r *Request) error {
	p.slots <- struct{}{}
	defer func() { <-p.slots }()
	for !r.canceled.Load() {
		offset, n := r.remainder()
		var err error
		switch {
		case n == 0:
			return nil
		case r.Advice != 0:
			err = r.File.advise(r.Advice, offset, int64(n))
		case r.Action == Sync:
			err = r.File.sync()
		case r.Action == Write:
			n, err = p.pwrite(r.File, r.Buffer[r.progress:][:n], offset)
		default:
			n, err = p.pread(r.File, r.Buffer[r.progress:][:n], offset)
		}
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		if done, err := r.advance(n); done {
			return err
		}
	}
	return ErrCanceled
}

func (p *preadPool) close() {
	p.mu.Lock()
	p.closed = true
	p.parked.cancel()
	p.mu.Unlock()
	p.busy.Wait()
}
