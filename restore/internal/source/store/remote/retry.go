package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// timing bounds the waiting for a server in trouble.
type timing struct {
	stall                    time.Duration // without a byte, after which an answer is given up
	firstPause, longestPause time.Duration // between tries
	tries                    int           // in a row that bring no byte
}

// The pauses add up to about a minute, which outlasts a failover or a burst of throttling.
var defaultTiming = timing{stall: 20 * time.Second, firstPause: 100 * time.Millisecond, longestPause: 20 * time.Second, tries: 11}

// retry calls try until it succeeds, fails for good, or has too often brought
// no byte. Its error is never a cut archive's, whatever broke off.
func (c *Client) retry(ctx context.Context, try func() (progressed bool, err error)) error {
	pauses := backoff.ExponentialBackOff{
		InitialInterval: c.timing.firstPause, MaxInterval: c.timing.longestPause, Multiplier: 2, RandomizationFactor: 0.3,
	}
	received := c.received.Load()
	for failures := 1; ; failures++ {
		progressed, err := try()
		// A server that limits its clients is at work as long as other requests bring bytes.
		before := received
		if received = c.received.Load(); err == nil || progressed || isTooMany(err) && received > before {
			c.gaveUp.Store(false)
			pauses.Reset()
			failures = 0
		}
		refusal, refused := errors.AsType[*Refusal](err)
		_, hopeless := errors.AsType[permanent](err)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case hopeless || refused && !refusal.transient():
			return err
		case failures >= c.timing.tries || c.gaveUp.Load():
			// Other reads now fail at once, or each table would wait as long again.
			c.gaveUp.Store(true)
			return fmt.Errorf("the server kept failing for %d tries: %v; check it and the network, and run again", c.timing.tries, err)
		}
		c.retries.Add(1)
		if progressed {
			continue
		}
		pause := pauses.NextBackOff()
		if refused {
			pause = max(pause, min(refusal.retryAfter, c.timing.longestPause))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// A watchdog ends a request that keeps its caller waiting too long.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	limit  time.Duration
}

var errStalled = errors.New("the server stopped sending")

func (c *Client) newWatchdog(ctx context.Context) *watchdog {
	w := &watchdog{limit: c.timing.stall}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(w.limit, func() { w.cancel(errStalled) })
	w.timer.Stop()
	return w
}

// watch runs wait, which must end when w.ctx does.
func watch[T any](w *watchdog, wait func() (T, error)) (T, error) {
	w.timer.Reset(w.limit)
	result, err := wait()
	w.timer.Stop()
	if err != nil && errors.Is(context.Cause(w.ctx), errStalled) {
		err = errStalled
	}
	return result, err
}

// get sends one request. Both the wait for the answer and each read of its body are watched.
func (c *Client) get(ctx context.Context, address Address, r Request) (*http.Response, error) {
	if err := c.throttle.enter(ctx); err != nil {
		return nil, err
	}
	w := c.newWatchdog(ctx)
	response, err := watch(w, func() (*http.Response, error) { return address.Get(w.ctx, r) })
	if err != nil {
		w.cancel(nil)
		c.throttle.leave(isTooMany(err))
		return nil, err
	}
	response.Body = watchedBody{client: c, watchdog: w, body: response.Body, leave: sync.OnceFunc(func() { c.throttle.leave(false) })}
	return response, nil
}

type watchedBody struct {
	client   *Client
	watchdog *watchdog
	body     io.ReadCloser
	leave    func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := watch(b.watchdog, func() (int, error) { return b.body.Read(p) })
	b.client.received.Add(int64(n))
	return n, err
}

func (b watchedBody) Close() error {
	defer b.leave()
	defer b.watchdog.cancel(nil)
	return b.body.Close()
}
