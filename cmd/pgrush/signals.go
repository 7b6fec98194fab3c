package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pgrush/pgrush/restore"
)

// jobStopLimit is how long a job gets to stop after a signal. It may be stuck
// in a read of standard input or a write to a pipe, which nothing can cancel.
const jobStopLimit = 900 * time.Millisecond

// exitLimit bounds the whole exit after a signal, in case standard error is blocked too.
const exitLimit = 5 * time.Second

// reportVersion goes into the reports of jobs that returned none.
const reportVersion = 1

var errInterrupted = errors.New("terminated by signal")

// result is how a job ended.
type result struct {
	report      *restore.Report
	err         error
	elapsed     time.Duration
	interrupted bool
	abandoned   bool // the job was still running, and gave no report
}

// runUntilSignal runs a job and cancels it on the first signal. A second one ends
// the process at once.
func runUntilSignal(job func(context.Context) (*restore.Report, error)) result {
	// A closed pipe becomes a write error instead of a silent death.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	// A terminal that closes sends SIGHUP from both the shell and the kernel, so
	// it never counts as a second signal. Under nohup it stays ignored.
	hangups := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangups, syscall.SIGHUP)
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	start, done := time.Now(), make(chan result, 1)
	go func() {
		report, err := job(ctx)
		done <- result{report: report, err: err, elapsed: time.Since(start), interrupted: err != nil && ctx.Err() != nil}
	}()
	go func() {
		select {
		case <-signals:
		case <-hangups:
		}
		cancel()
		select {
		case <-signals:
		case <-time.After(exitLimit):
		}
		os.Exit(1)
	}()

	select {
	case r := <-done:
		return r
	case <-ctx.Done():
	}
	select {
	case r := <-done:
		return r
	case <-time.After(jobStopLimit):
		return result{err: errInterrupted, elapsed: time.Since(start), interrupted: true, abandoned: true}
	}
}

// completeReport gives the result a report that agrees with its error, which may have
// come after the library was done: from closing the output, say.
func (r *result) completeReport() {
	if r.report == nil {
		r.report = &restore.Report{
			Version: reportVersion, Status: restore.StatusOK, Seconds: r.elapsed.Seconds(),
			Entries: []restore.EntryReport{}, Errors: []restore.Failure{},
		}
	}
	switch {
	case r.interrupted:
		r.report.Status, r.report.Fatal = restore.StatusInterrupted, errInterrupted.Error()
	case r.err != nil:
		r.report.Status, r.report.Fatal = restore.StatusFailed, r.err.Error()
	}
}
