// Package progress shows a running restore: a live frame on a terminal, or a
// plain line now and then anywhere else.
package progress

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/pgrush/pgrush/restore"
)

const (
	// firstFrame delays the display, so that a short run does not flicker.
	firstFrame    = 300 * time.Millisecond
	plainInterval = 10 * time.Second
	floodInterval = 2 * time.Millisecond
	rateWindow    = 5 * time.Second
)

// Display owns a stream that messages and progress share. It is safe for
// concurrent use.
//
// Between frames the cursor rests at the frame's top left corner. Terminals
// keep it on that character when a resize rewraps the lines, so erasing from
// the cursor down removes the whole frame and nothing else. Only near the
// screen's top may tmux push rewrapped lines into its history, out of reach.
type Display struct {
	To io.Writer
	// Size gives the terminal's columns and rows, or zeros while it must not
	// be drawn on. If Size is nil, progress comes as plain lines.
	Size  func() (width, height int)
	Color bool

	mu          sync.Mutex
	current     view
	drawn       bool
	hidden      bool
	closed      bool
	history     []sample
	lastMessage time.Time
	printed     restore.Progress // the last plain line
}

type sample struct {
	at    time.Duration
	bytes int64
}

// Update shows a new snapshot.
func (d *Display) Update(p restore.Progress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.hidden {
		return
	}
	d.current = view{p, d.rate(p)}
	switch {
	case d.Size != nil && p.Elapsed >= firstFrame:
		d.send(d.draw())
	case d.Size == nil && (p.Phase != d.printed.Phase || p.Elapsed-d.printed.Elapsed >= plainInterval):
		d.printed = p
		d.send(d.current.plain())
	}
}

// rate averages over the last few seconds.
func (d *Display) rate(p restore.Progress) int64 {
	if n := len(d.history); n > 0 && p.Bytes < d.history[n-1].bytes {
		d.history = nil // a new pass over the archive
	}
	d.history = append(d.history, sample{p.Elapsed, p.Bytes})
	for len(d.history) > 2 && p.Elapsed-d.history[1].at >= rateWindow {
		d.history = d.history[1:]
	}
	oldest := d.history[0]
	if p.Elapsed <= oldest.at {
		return 0
	}
	return int64(float64(p.Bytes-oldest.bytes) / (p.Elapsed - oldest.at).Seconds())
}

// Write prints whole lines above the frame. In a flood of messages it leaves
// the redrawing to the next update, so that the terminal keeps up.
func (d *Display) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	redraw := d.drawn && time.Since(d.lastMessage) >= floodInterval
	d.lastMessage = time.Now()
	d.send(d.erase())
	n, err := d.To.Write(p)
	if redraw {
		d.send(d.draw())
	}
	return n, err
}

// Close removes the frame for good. Write still works.
func (d *Display) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	d.send(d.erase())
}

// Hide removes the frame until the returned function is called.
func (d *Display) Hide() (show func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hidden = true
	d.send(d.erase())
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.hidden = false
	}
}

func (d *Display) erase() string {
	if !d.drawn {
		return ""
	}
	d.drawn = false
	return "\r" + eraseDown
}

const (
	// eraseDown clears from column 0 down. Erasing in one step from the
	// screen's first cell would make tmux copy the frame into its history.
	eraseDown = "\x1b[K\x1b[C\x1b[J\r"
	eraseLine = "\x1b[K"
	// Terminals disagree about the width of some characters, and a line that
	// wrapped would make the cursor return to the wrong row.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	bold, plain     = "\x1b[1m", "\x1b[0m"
)

func (d *Display) draw() string {
	width, height := d.Size()
	if width < 2 || height < 2 {
		d.drawn = false
		return ""
	}
	// The last column stays empty, because terminals differ in when they wrap there.
	// One row stays free, so that the latest message is still in view.
	lines := d.current.frame(width-1, height-1)
	if d.Color {
		lines[0] = bold + lines[0] + plain
	}
	d.drawn = true
	out := wrapOff + "\r" + strings.Join(lines, eraseLine+"\r\n") + "\x1b[J\r"
	if len(lines) > 1 {
		out += fmt.Sprintf("\x1b[%dA", len(lines)-1)
	}
	return out + wrapOn
}

// send ignores errors: a failure to show progress must not stop the restore.
func (d *Display) send(s string) {
	if s != "" {
		_, _ = io.WriteString(d.To, s)
	}
}
