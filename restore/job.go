package restore

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
)

// job is one call of an entry point. Its options do not change once it has begun.
type job struct {
	Options
	purpose dump.Purpose
	start   time.Time
	report  *Report

	// path is that of the dump, which under Source.Latest is in the folder that latest has.
	path   string
	latest *input.Latest
	keys   *wrapper.Keys
	// hasRandomKey says that no later run can mask as this one does.
	hasRandomKey bool
}

func newJob(o Options, purpose dump.Purpose) *job {
	// Workers can then emit events without the caller having to lock.
	var mu sync.Mutex
	o.OnEvent, o.OnProgress = locked(&mu, o.OnEvent), locked(&mu, o.OnProgress)
	return &job{Options: o, purpose: purpose, start: time.Now(), report: newReport(), path: o.Source.Path}
}

func locked[T Event | Progress](mu *sync.Mutex, callback func(T)) func(T) {
	if callback == nil {
		return nil
	}
	return func(value T) {
		mu.Lock()
		defer mu.Unlock()
		callback(value)
	}
}

// withInput opens the input for some work, and finishes the report. What comes first may refuse, and so spare a pipe.
func (j *job) withInput(ctx context.Context, work func(*input.Archive) error, first ...func(context.Context) error) (err error) {
	defer func() { j.report.finish(ctx, j.start, err) }()
	if err := j.Validate(); err != nil {
		return err
	}
	j.drawMaskKey()
	if j.keys, err = wrapper.ReadKeys(j.Identities); err != nil {
		return err
	}
	for _, prepare := range append([]func(context.Context) error{j.findLatest}, first...) {
		if err := prepare(ctx); err != nil {
			return err
		}
	}
	return j.read(ctx, work)
}

func (j *job) read(ctx context.Context, work func(*input.Archive) error) error {
	a, err := j.openInput(ctx)
	if err != nil {
		return err
	}
	if j.keys.Unused() {
		err = diag.Refusef("the input is not encrypted with age; leave out --identity")
	} else {
		err = work(a)
	}
	if j.report.IO == (IOReport{}) { // or else the work went on to another dump
		j.report.IO = ioReport(a.Stats())
	}
	return cmp.Or(err, a.Close())
}

// dumpOptions are those for work without a target.
func (j *job) dumpOptions() dump.Options {
	opts := dump.Options{
		Purpose: j.purpose, Select: j.selectOptions(), ListPath: j.Select.UseList, FromDatabase: j.Select.FromDatabase,
		Rewrite: j.rewriting(j.purpose), Statements: j.Statements, Load: j.Load,
		Narrows: j.has(narrows), NeedsHeaders: j.has(needsHeaders), HookBeforeData: j.Hooks.BeforeData != "", Notify: j.sink(),
	}
	if bound := j.givenWith(oneDatabase); len(bound) > 0 {
		opts.OneDatabase = bound[0].flag
	}
	return opts
}
