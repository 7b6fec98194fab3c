package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pgrush/pgrush/restore/internal/run/drill"
	"github.com/pgrush/pgrush/restore/internal/run/target/newdir"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// DrillOptions adds checks to those that every drill makes.
type DrillOptions struct {
	// Queries is the path of an SQL file. Each of its queries must return true.
	Queries string
	// MaxAge, if positive, fails a dump that is older.
	MaxAge time.Duration
}

// DrillReport is the evidence of a drill.
type DrillReport struct {
	// Dump is its path, or its URL without password and query, or "-" for Source.Reader.
	Dump string `json:"dump"`
	// SHA256 and Bytes are those of the dump as it is stored. They are set once it is restored.
	// A directory's is the sum of what sha256sum prints for its files, in the order of their names.
	SHA256 string `json:"sha256,omitempty"`
	Bytes  int64  `json:"bytes,omitempty"`
	// Date is when an archive was dumped, read in the local zone. For plain SQL it is the file's time.
	Date          time.Time `json:"date,omitzero"`
	ServerVersion string    `json:"server_version,omitempty"`

	Started        time.Time `json:"started"`
	RestoreSeconds float64   `json:"restore_seconds"`
	CheckSeconds   float64   `json:"check_seconds"`
	Checks         []Check   `json:"checks"`
}

// Check is one result of a drill.
type Check struct {
	// Kind is age, rows, query or amcheck.
	Kind     string `json:"kind"`
	Database string `json:"database,omitempty"`
	// Name is a table, an index, or the file and line of a query.
	Name string `json:"name"`
	// Result is passed, failed or skipped.
	Result string `json:"result"`
	Detail string `json:"detail,omitempty"`
}

// Failed reports whether the check fails the drill.
func (c Check) Failed() bool { return c.Result == string(drill.Failed) }

// Drill proves that a dump restores. It does what Run does for a DataDir, in a temporary
// directory that it always removes. It compares each table's rows with the dump's, runs
// the given checks, and runs amcheck if that is installed.
//
// A check that fails is not Drill's error: see Report.Drill and Report.Succeeded.
func Drill(ctx context.Context, o Options, checks DrillOptions) (*Report, error) {
	r := newRestoring(o, &drilling{DrillOptions: checks}, false)
	r.report.Drill = &DrillReport{Dump: publicName(o.Source.Path), Started: r.start.Round(time.Second), Checks: []Check{}}
	return r.run(ctx)
}

// drilling is the state of a drill.
type drilling struct {
	DrillOptions
	*drill.Drill
}

func publicName(path string) string {
	if !strings.Contains(path, "://") {
		return cmp.Or(path, "-")
	}
	address, err := url.Parse(path)
	if err != nil {
		return "a URL"
	}
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

// prepareDrill reads the queries ahead of the long work.
func (r *restoring) prepareDrill() (err error) {
	d := r.drilling
	switch {
	case d == nil:
		return nil
	case d.MaxAge < 0:
		return errors.New("--max-age must be positive")
	}
	d.Drill, err = drill.New(d.Queries, r.clusterJobs(), r.sink())
	return err
}

// checkAge comes first, so that a stale dump is reported even if it does not restore.
func (r *restoring) checkAge(a *input.Archive) {
	if d := r.drilling; d != nil {
		if r.report.Drill.Date = a.Date().Round(time.Second); d.MaxAge > 0 {
			d.CheckAge(a.Date(), r.start, d.MaxAge)
			r.reportChecks()
		}
	}
}

func (r *restoring) inspect(ctx context.Context, cluster newdir.Restored) error {
	report, start := r.report.Drill, time.Now()
	report.ServerVersion, report.RestoreSeconds = cluster.Install.Version, start.Sub(r.start).Seconds()
	err := r.drilling.Inspect(ctx, cluster)
	report.CheckSeconds = time.Since(start).Seconds()
	r.reportChecks()
	return err
}

// reportChecks adds the results that are new.
func (r *restoring) reportChecks() {
	report := r.report.Drill
	for _, result := range r.drilling.Results[len(report.Checks):] {
		check := Check{Kind: string(result.Kind), Database: result.Database, Name: result.Name, Result: string(result.Verdict), Detail: result.Detail}
		if report.Checks = append(report.Checks, check); check.Failed() {
			r.emit(Event{Level: LevelError, Message: fmt.Sprintf("check failed: %s, %s: %s", check.Kind, check.Name, check.Detail)})
		}
	}
}

func (r *restoring) reportChecksum(ctx context.Context, a *input.Archive) (err error) {
	if report := r.report.Drill; report != nil {
		report.SHA256, report.Bytes, err = a.Checksum(ctx)
	}
	return err
}

func (r *Report) hasFailedCheck() bool {
	return r.Drill != nil && slices.ContainsFunc(r.Drill.Checks, Check.Failed)
}
