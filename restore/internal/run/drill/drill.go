// Package drill checks a restored cluster, to prove that its dump is a backup.
package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/run/target/newdir"
)

// Kind is what a check looks at.
type Kind string

// The kinds.
const (
	Age     Kind = "age"
	Rows    Kind = "rows"
	Query   Kind = "query"
	Amcheck Kind = "amcheck"
)

// Verdict is how a check went.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "passed"
	Failed  Verdict = "failed"
	Skipped Verdict = "skipped"
)

// Result is one check. Its text is in UTF-8.
type Result struct {
	Kind           Kind
	Database, Name string
	Verdict        Verdict
	Detail         string
}

// Drill gathers the results of one drill.
type Drill struct {
	Results []Result

	jobs    int
	notify  diag.Sink
	queries []query
	loads   []databaseLoads
	// uncounted is the rows of statements that belong to no entry of pg_dump's.
	uncounted int64
}

// New reads the user's queries, if a file is named.
func New(queryFile string, jobs int, notify diag.Sink) (_ *Drill, err error) {
	d := &Drill{jobs: jobs, notify: notify}
	if queryFile != "" {
		d.queries, err = readQueries(queryFile)
	}
	return d, err
}

// add passes a check unless there is a fault.
func (d *Drill) add(r Result, fault string) {
	if r.Verdict = Passed; fault != "" {
		r.Verdict, r.Detail = Failed, fault
	}
	d.Results = append(d.Results, r)
}

func (d *Drill) skip(kind Kind, name, reason, hint string) {
	d.notify.Warn(name+" are not checked: "+reason, hint)
	d.Results = append(d.Results, Result{Kind: kind, Name: name, Verdict: Skipped, Detail: reason})
}

// Inspect runs the checks that need the server. The rows are counted first, since the others may change the cluster.
func (d *Drill) Inspect(ctx context.Context, cluster newdir.Restored) error {
	d.notify.Info("checking the restored cluster")
	for _, check := range []func(context.Context, newdir.Restored) error{d.countRows, d.runQueries, d.runAmcheck} {
		if err := check(ctx, cluster); err != nil {
			return err
		}
	}
	return nil
}

// clockSlack is how far ahead a dump's date may be. An archive has its wall clock without a zone.
const clockSlack = 26 * time.Hour

// CheckAge takes the zero time for a date that is unknown.
func (d *Drill) CheckAge(date, now time.Time, limit time.Duration) {
	age := now.Sub(date)
	result, fault := Result{Kind: Age, Name: "at most " + limit.String(), Detail: fmt.Sprintf("the dump is %v old", age.Round(time.Second))}, ""
	switch {
	case date.IsZero():
		fault = "the dump's date is unknown: plain SQL has none, and this input has no time of its own; name a file or a URL"
	case age < -clockSlack:
		fault = "the dump's date is in the future, so some clock is wrong"
	case age > limit:
		fault = result.Detail
	}
	d.add(result, fault)
}
