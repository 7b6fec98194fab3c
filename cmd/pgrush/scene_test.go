package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// A scene is a source database, its archive and a target, for runs of the real program.
type scene struct {
	t              *testing.T
	server         *restoretest.Server
	source, target string
	archive        string

	// These apply to the runs that follow.
	env   []string
	stdin []byte // takes the place of the archive
}

var sceneNumber atomic.Int64

func newScene(t *testing.T, sourceSQL string, dumpFlags ...string) *scene {
	t.Helper()
	s := &scene{t: t, server: server(t)}
	s.source, s.target = s.newDatabase(), s.newDatabase()
	s.sql(s.source, sourceSQL)
	s.dump(dumpFlags...)
	return s
}

func (s *scene) newDatabase() string {
	name := fmt.Sprintf("scene%d", sceneNumber.Add(1))
	s.sql("postgres", "CREATE DATABASE "+name)
	return name
}

// newRole returns a role that may log in with the superuser's password.
func (s *scene) newRole() string {
	name := fmt.Sprintf("role%d", sceneNumber.Add(1))
	s.sql("postgres", "\\set password `echo $PGPASSWORD`\nCREATE ROLE "+name+" LOGIN PASSWORD :'password'")
	return name
}

func (s *scene) sql(database, sql string) string {
	s.t.Helper()
	out, err := s.server.Exec(database, sql)
	restoretest.Require(s.t, err)
	return out
}

func (s *scene) wantRows(query, want string) {
	s.t.Helper()
	if got := s.sql(s.target, query); got != want {
		s.t.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func (s *scene) dump(flags ...string) {
	s.t.Helper()
	s.archive = filepath.Join(s.t.TempDir(), "archive")
	out, err := s.server.Command("pg_dump", append([]string{"-Fc", "-f", s.archive, "-d", s.source}, flags...)...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("pg_dump: %v: %s", err, out)
	}
}

// ending is what a run left for its user.
type ending struct {
	t      *testing.T
	status int
	// output is both streams, with each run of white space as one space, so that wrapping does not matter.
	output string
	report restore.Report
}

// restore runs pgrush into the target, with a summary and a report. Spell its options out, for checkAdvice.
func (s *scene) restore(options ...string) ending {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "report.json")
	e := s.run(slices.Concat(options, []string{"--progress=on", "--report=" + path}))
	e.report = readReport(s.t, path)
	checkAdvice(s.t, options, e.report.Advice)
	for _, f := range e.report.Errors {
		checkAdvice(s.t, options, f.Cure)
	}
	return e
}

func (s *scene) dryRun(options ...string) ending {
	s.t.Helper()
	return s.run(slices.Concat(options, []string{"--dry-run"}))
}

func (s *scene) run(options []string) ending {
	s.t.Helper()
	cmd := exec.Command("pgrush", append([]string{"-d", s.target}, options...)...)
	cmd.Env = append(s.server.Env(), s.env...)
	if s.stdin != nil {
		cmd.Stdin = bytes.NewReader(s.stdin)
	} else {
		cmd.Args = append(cmd.Args, s.archive)
	}
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		s.t.Fatal(err)
	}
	s.t.Logf("pgrush %s\n%s", strings.Join(options, " "), out)
	for line := range strings.Lines(string(out)) {
		if hint, found := strings.CutPrefix(line, "pgrush: hint: "); found {
			checkAdvice(s.t, options, hint)
		}
	}
	return ending{t: s.t, status: cmd.ProcessState.ExitCode(), output: strings.Join(strings.Fields(string(out)), " ")}
}

var askedOption = regexp.MustCompile(`(leave out )?(--[a-z-]+)`)

// checkAdvice holds every hint and cure of every scene to the rule that it asks for nothing that was given.
func checkAdvice(t *testing.T, options []string, advice string) {
	t.Helper()
	for _, match := range askedOption.FindAllStringSubmatch(advice, -1) {
		given := slices.ContainsFunc(options, func(o string) bool { return o == match[2] || strings.HasPrefix(o, match[2]+"=") })
		if given && match[1] == "" {
			t.Errorf("%s was given, and the advice is: %s", match[2], advice)
		}
	}
}

func (e ending) exits(status int) ending {
	e.t.Helper()
	if e.status != status {
		e.t.Errorf("exit status %d, want %d", e.status, status)
	}
	return e
}

func (e ending) says(phrases ...string) ending {
	e.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(e.output, phrase) {
			e.t.Errorf("the output lacks %q", phrase)
		}
	}
	return e
}

func (e ending) omits(phrases ...string) ending {
	e.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(e.output, phrase) {
			e.t.Errorf("the output has %q", phrase)
		}
	}
	return e
}

// cure returns the first group of a pattern in the first cure that has it, for a test to follow that advice.
func (e ending) cure(pattern string) string {
	e.t.Helper()
	for _, f := range e.report.Errors {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(f.Cure); match != nil {
			return match[1]
		}
	}
	e.t.Fatalf("no cure matches %s", pattern)
	return ""
}

// notLoaded lists the report's gaps, as in "a:failed b:skipped".
func (e ending) notLoaded(want string) ending {
	e.t.Helper()
	var gaps []string
	for _, gap := range e.report.NotLoaded {
		gaps = append(gaps, gap.Name+":"+gap.Reason)
	}
	if got := strings.Join(gaps, " "); got != want {
		e.t.Errorf("not loaded: %q, want %q", got, want)
	}
	return e
}

// inBothFormats runs a test with the pg_dump option for an archive, and with that for plain SQL.
func inBothFormats(t *testing.T, test func(t *testing.T, format string)) {
	t.Parallel()
	for name, format := range map[string]string{"archive": "-Fc", "plain": "-Fp"} {
		// A quick run gives each test one format.
		if testing.Short() && (name == "plain") == (len(t.Name())%2 == 0) {
			continue
		}
		t.Run(name, func(t *testing.T) { test(t, format) })
	}
}

// file returns the path of a new file.
func (s *scene) file(content string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "file")
	restoretest.Require(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
