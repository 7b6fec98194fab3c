// Package measure runs programs, accounts for what they used, and summarises repeated runs.
package measure

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/pgrush/pgrush/cmd/internal/text"
)

// Usage is what one run of a program cost.
type Usage struct {
	Wall time.Duration
	CPU  time.Duration // user and system time, with that of the program's own workers
	// Children is the part of CPU that its own children took, or 0 if the system does not tell.
	Children time.Duration
	Peak     Memory
}

// Memory is the peak resident size of a program's largest process.
type Memory struct {
	Bytes int64 // 0 if the system does not tell
	// AtMost marks an upper bound: Linux starts a child's peak at its parent's size.
	AtMost bool
}

func (m Memory) String() string {
	switch {
	case m.Bytes == 0:
		return "n/a"
	case m.AtMost:
		return "≤ " + text.Bytes(m.Bytes)
	}
	return text.Bytes(m.Bytes)
}

// Run executes cmd and measures it from start to exit, also if it fails.
func Run(ctx context.Context, cmd *exec.Cmd) (Usage, error) {
	shrinkOwnPeak()
	start := time.Now()
	var children time.Duration
	err := execute(ctx, cmd, func(pid int) { children = childrenAtExit(pid) })
	wall, state := time.Since(start), cmd.ProcessState
	if state == nil {
		return Usage{}, err
	}
	return Usage{Wall: wall, CPU: state.UserTime() + state.SystemTime(), Children: children, Peak: peakOf(state)}, err
}

// Execute runs cmd until it exits or ctx ends. Unless the caller takes the standard
// error, a failure quotes the end of it.
func Execute(ctx context.Context, cmd *exec.Cmd) error { return execute(ctx, cmd, func(int) {}) }

func execute(ctx context.Context, cmd *exec.Cmd, started func(pid int)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var stderr bytes.Buffer
	if cmd.Stderr == nil {
		cmd.Stderr = &stderr
	}
	cmd.WaitDelay = 2 * time.Second // a killed program's workers may hold its pipes open
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	started(cmd.Process.Pid)
	err := cmd.Wait()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	const quotedBytes = 1000
	said := bytes.TrimSpace(stderr.Bytes())
	return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, said[max(0, len(said)-quotedBytes):])
}
