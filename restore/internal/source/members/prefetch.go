package members

import (
	"context"
	"sync"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// prefetchFiles files at most are queued before their turn. They are queued
// half that many at a time, so that neighbours in a tar share reads.
const prefetchFiles = 256

// queuedMember is a file with a place in the readahead queue.
type queuedMember struct {
	member
	cursor  *readahead.Cursor
	release func()
}

func (q *queuedMember) close() {
	q.cursor.Close()
	q.release()
}

// prefetcher keeps the next files of an expected order queued, without
// looking up all the files of a huge archive before the first is read.
type prefetcher struct {
	options container.Options
	index   index

	mu     sync.Mutex
	order  []string // not queued yet
	queued map[string]*queuedMember
	early  map[string]bool // taken before they were queued
}

func newPrefetcher(o container.Options, files index) *prefetcher {
	return &prefetcher{options: o, index: files, queued: map[string]*queuedMember{}, early: map[string]bool{}}
}

// expect replaces the order.
func (p *prefetcher) expect(ctx context.Context, names []string) {
	p.close()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.order = names
	p.topUp(ctx)
}

func (p *prefetcher) prepare(ctx context.Context, name string) (*queuedMember, readahead.Extent, error) {
	m, err := p.index.find(ctx, name)
	if err != nil {
		return nil, readahead.Extent{}, err
	}
	file, release, err := p.index.open(m)
	if err != nil {
		return nil, readahead.Extent{}, err
	}
	// In a cut tar the extent stops at the end of the file, and its reader reports the cut.
	length := max(min(m.size, file.Size()-m.offset), 0)
	return &queuedMember{member: m, release: release}, readahead.Extent{File: file, Offset: m.offset, Length: length}, nil
}

func (p *prefetcher) topUp(ctx context.Context) {
	if len(p.order) == 0 || len(p.queued) > prefetchFiles/2 {
		return
	}
	findAll(ctx, p.options, p.index, p.order[:min(len(p.order), prefetchFiles-len(p.queued))])
	var batch []*queuedMember
	var extents []readahead.Extent
	for len(p.order) > 0 && len(p.queued) < prefetchFiles && ctx.Err() == nil {
		name := p.order[0]
		p.order = p.order[1:]
		if p.early[name] || p.queued[name] != nil {
			continue
		}
		// A failure comes up again in take, where it has an entry to blame.
		if q, extent, err := p.prepare(ctx, name); err == nil {
			p.queued[name] = q
			batch, extents = append(batch, q), append(extents, extent)
		}
	}
	for i, cursor := range p.options.Pool.Queue(extents...) {
		batch[i].cursor = cursor
	}
}

// take returns a file for the caller to read and close, whether it was expected or not.
func (p *prefetcher) take(ctx context.Context, name string) (*queuedMember, error) {
	p.mu.Lock()
	q := p.queued[name]
	delete(p.queued, name)
	if q == nil && len(p.order) > 0 {
		p.early[name] = true
	}
	p.topUp(ctx)
	p.mu.Unlock()
	if q != nil {
		return q, nil
	}
	q, extent, err := p.prepare(ctx, name)
	if err != nil {
		return nil, err
	}
	q.cursor = p.options.Pool.Queue(extent)[0]
	return q, nil
}

// close drops whatever is queued.
func (p *prefetcher) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, q := range p.queued {
		q.close()
	}
	p.order = nil
	clear(p.queued)
	clear(p.early)
}
