package restore_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// trial is one job for both programs.
type trial struct {
	server  *restoretest.Server
	archive string
	// flags are pg_restore's, each in one word. Runs that follow one another are separated by ";".
	flags string
	// create holds clauses for CREATE DATABASE, such as a template that has the starting state.
	create string
	// probe is a query whose answer must be equal too.
	probe string
}

// way is how pgrush is run. It must make no difference to the outcome.
type way struct {
	jobs  int
	split bool
	pipe  bool
	seed  uint64 // shuffles the scheduling unless zero
}

var (
	oneJob   = way{jobs: 1}
	fourJobs = way{jobs: 4}
	splitUp  = way{jobs: 4, split: true}
	fromPipe = way{jobs: 4, split: true, pipe: true}
)

func (w way) String() string {
	name := fmt.Sprintf("j%d", w.jobs)
	if w.split {
		name += "-split"
	}
	if w.pipe {
		name += "-pipe"
	}
	if w.seed != 0 {
		name += fmt.Sprintf("-seed%d", w.seed)
	}
	return name
}

// exit is how a run ended: stopped by an error, or with a count of errors ignored.
type exit struct {
	Stopped bool
	Errors  int
}

type outcome struct {
	exits    []exit
	snapshot string
	log      string
}

func (tr trial) runs() []string { return strings.Split(tr.flags, ";") }

func (tr trial) observe(t *testing.T, db database) string {
	t.Helper()
	if tr.probe == "" {
		return db.snapshot(t)
	}
	return db.snapshot(t) + db.exec(t, tr.probe)
}

var ignoredErrors = regexp.MustCompile(`errors ignored on restore: (\d+)`)

// pgRestoreInto runs a serial pg_restore: version 18, or else the newest installed.
func (tr trial) pgRestoreInto(t *testing.T, db database) outcome {
	t.Helper()
	bin, err := restoretest.BinDir("")
	restoretest.Require(t, err)
	var o outcome
	for _, flags := range tr.runs() {
		needsFlags(t, strings.Fields(flags))
		cmd := db.server.Command(filepath.Join(bin, "pg_restore"), append(strings.Fields(flags), "-d", db.name, tr.archive)...)
		cmd.Env = append(cmd.Env, "LC_ALL=C")
		log, err := cmd.CombinedOutput()
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			restoretest.Require(t, err)
		}
		end := exit{Stopped: err != nil}
		if match := ignoredErrors.FindSubmatch(log); match != nil {
			end.Stopped = false
			end.Errors, _ = strconv.Atoi(string(match[1]))
		}
		o.exits, o.log = append(o.exits, end), o.log+string(log)
	}
	return o
}

func (tr trial) pgrushInto(t *testing.T, db database, w way) outcome {
	t.Helper()
	// Only there to turn a deadlock into a failure.
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var o outcome
	for _, flags := range tr.runs() {
		opts := optionsFor(t, flags)
		opts.Source.Path, opts.Target.Database, opts.Load.Jobs = tr.archive, db.url(), w.jobs
		if w.pipe {
			opts.Source.Path, opts.Source.Reader = "", pipeFrom(t, tr.archive)
		}
		if w.split {
			opts.Load.Split = 16 << 10
		}
		if w.seed != 0 {
			ctx = engine.WithShuffle(ctx, w.seed)
		}
		report, err := restore.Run(ctx, opts)
		if ctx.Err() != nil {
			t.Fatalf("the restore did not finish: %v", err)
		}
		end, status := exit{Errors: report.ErrorCount()}, restore.StatusOK
		switch {
		case err != nil:
			end, status = exit{Stopped: true}, restore.StatusFailed
			o.log += fmt.Sprintf("stopped: %v\n", err)
			db.removeLedger(t)
		case end.Errors > 0:
			status = restore.StatusErrors
		}
		if report.Status != status {
			t.Errorf("the status is %q after %+v", report.Status, end)
		}
		for _, f := range report.Errors {
			o.log += fmt.Sprintf("%s %s: %s\n", f.Entry.Type, f.Entry.Name, f.Message)
		}
		o.exits = append(o.exits, end)
	}
	return o
}

// judge returns what pg_restore makes of the trial.
func (tr trial) judge(t *testing.T) outcome {
	t.Helper()
	db := newDatabase(t, tr.server, tr.create)
	o := tr.pgRestoreInto(t, db)
	o.snapshot = tr.observe(t, db)
	return o
}

// expect runs pgrush in each way, as subtests, and demands the outcome. A quick run takes one of the ways.
func (tr trial) expect(t *testing.T, want outcome, ways ...way) {
	t.Helper()
	for _, w := range oneOrAll(t, ways) {
		parallel(t, w.String(), func(t *testing.T) {
			db := newDatabase(t, tr.server, tr.create)
			got := tr.pgrushInto(t, db, w)
			got.snapshot = tr.observe(t, db)
			want.mustEqual(t, got)
		})
	}
}

func (o outcome) mustEqual(t *testing.T, got outcome) {
	t.Helper()
	if !cmp.Equal(o.exits, got.exits) {
		t.Errorf("pgrush ended with %+v, want %+v\npgrush:\n%.2000s\npg_restore:\n%.2000s", got.exits, o.exits, got.log, o.log)
	}
	if o.snapshot != got.snapshot {
		t.Errorf("the databases differ (-pg_restore +pgrush):\n%.4000s",
			cmp.Diff(strings.Split(o.snapshot, "\n"), strings.Split(got.snapshot, "\n")))
	}
}

// clean fails the test unless pg_restore succeeded. It guards against
// a trial that compares two failures when it means to compare two successes.
func (o outcome) clean(t *testing.T) outcome {
	t.Helper()
	for _, end := range o.exits {
		if end != (exit{}) {
			t.Fatalf("pg_restore was expected to succeed:\n%s", o.log)
		}
	}
	return o
}

// forgiving takes out of a single run's count the errors that pgrush avoids on purpose.
func (o outcome) forgiving(message string) outcome {
	o.exits = []exit{{Stopped: o.exits[0].Stopped, Errors: o.exits[0].Errors - strings.Count(o.log, message)}}
	return o
}

func optionsFor(t *testing.T, flags string) restore.Options {
	t.Helper()
	var o restore.Options
	sel, sql := &o.Select, &o.Statements
	switches := map[string][]*bool{
		"-a":                              {&sel.NoSchema, &sel.NoStatistics},
		"-s":                              {&sel.NoData, &sel.NoStatistics},
		"--statistics-only":               {&sel.NoSchema, &sel.NoData},
		"--no-data":                       {&sel.NoData},
		"--no-statistics":                 {&sel.NoStatistics},
		"--no-comments":                   {&sel.NoComments},
		"--no-policies":                   {&sel.NoPolicies},
		"-x":                              {&sel.NoPrivileges},
		"-c":                              {&sql.Clean},
		"--if-exists":                     {&sql.IfExists},
		"-C":                              {&sql.Create},
		"-O":                              {&sql.NoOwner},
		"-1":                              {&sql.SingleTransaction},
		"--disable-triggers":              {&sql.DisableTriggers},
		"--enable-row-security":           {&sql.EnableRowSecurity},
		"--use-set-session-authorization": {&sql.UseSetSessionAuthorization},
		"-e":                              {&o.Load.ExitOnError},
		"--no-data-for-failed-tables":     {&o.Load.NoDataForFailedTables},
	}
	lists := map[string]*[]string{"--table": &sel.Tables, "--index": &sel.Indexes, "--schema": &sel.Schemas, "--exclude-schema": &sel.ExcludeSchemas}
	texts := map[string]*string{"--role": &sql.Role, "--superuser": &sql.Superuser, "--use-list": &sel.UseList}
	sections := map[string]archive.Section{"pre-data": archive.PreData, "data": archive.Data, "post-data": archive.PostData}

	for flag := range strings.FieldsSeq(flags) {
		switch name, value, _ := strings.Cut(flag, "="); {
		case switches[name] != nil:
			for _, on := range switches[name] {
				*on = true
			}
		case lists[name] != nil:
			*lists[name] = append(*lists[name], value)
		case texts[name] != nil:
			*texts[name] = value
		case name == "--section":
			sel.Sections = append(sel.Sections, sections[value])
		case name == "--transaction-size":
			sql.TransactionSize, _ = strconv.Atoi(value)
		default:
			t.Fatalf("optionsFor does not know %s", flag)
		}
	}
	return o
}
