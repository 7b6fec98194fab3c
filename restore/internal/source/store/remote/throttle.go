package remote

import (
	"context"
	"slices"
	"sync"
)

// regrowAfter is how many answers in a row allow one more request at once.
const regrowAfter = 16

// throttle lowers the number of requests at once for a server that says that they are too many.
type throttle struct {
	mu      sync.Mutex
	limit   int // 0 until the server complains
	active  int
	streak  int
	waiting []chan struct{}
}

// enter waits for a place, in the order of asking.
func (t *throttle) enter(ctx context.Context) error {
	turn := make(chan struct{})
	t.mu.Lock()
	t.waiting = append(t.waiting, turn)
	t.admit()
	t.mu.Unlock()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.waiting, turn); i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
	} else {
		t.active--
		t.admit()
	}
	return ctx.Err()
}

func (t *throttle) admit() {
	for len(t.waiting) > 0 && (t.limit == 0 || t.active < t.limit) {
		close(t.waiting[0])
		t.waiting = t.waiting[1:]
		t.active++
	}
}

// leave follows the end of a request. The others that are still open are as many as the server takes, at most.
func (t *throttle) leave(tooMany bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active--
	switch t.streak++; {
	case tooMany:
		t.limit, t.streak = max(t.active, 1), 0
	case t.limit > 0 && t.streak >= regrowAfter:
		t.limit, t.streak = t.limit+1, 0
	}
	t.admit()
}
