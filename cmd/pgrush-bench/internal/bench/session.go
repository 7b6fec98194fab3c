package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Config says what to measure, and how often.
type Config struct {
	Pgrush string          // the program's path, or its name on PATH
	Store  *workload.Store // also fixes the version of pg_restore and of the server
	// Against names another pgrush to take pg_restore's place. Such results are not saved.
	Against string
	Runs    int // of each program, unless the suite was selected with a count
	Out     io.Writer
}

// Session is one invocation of the benchmark. Suites that share a contender share its samples.
type Session struct {
	config           Config
	pgrush, peer     program
	runs             int // for the row being measured
	scratch          string
	samples          map[string][]sample // by contender
	scripts          map[*workload.Source]string
	databases        map[*workload.Source]string
	server           *server
	outputWriteError error
}

// program is pgrush or pg_restore.
type program struct {
	path     string
	version  string
	isPgrush bool // it writes a report
	isPeer   bool // it is the one that pgrush is compared with
}

// NewSession finds both programs. Asking their versions also brings them into the cache.
func NewSession(ctx context.Context, config Config) (*Session, error) {
	s := &Session{
		config:    config,
		runs:      config.Runs,
		samples:   map[string][]sample{},
		scripts:   map[*workload.Source]string{},
		databases: map[*workload.Source]string{},
	}
	bin, err := restoretest.BinDir(config.Store.Version)
	if err != nil {
		return nil, err
	}
	s.peer, err = findProgram(ctx, cmp.Or(config.Against, filepath.Join(bin, "pg_restore")))
	if err != nil {
		return nil, err
	}
	s.peer.isPeer, s.peer.isPgrush = true, config.Against != ""
	s.pgrush, err = findProgram(ctx, config.Pgrush)
	if err != nil {
		return nil, fmt.Errorf("%w; build it with \"make build\", or name it with --pgrush", err)
	}
	s.pgrush.isPgrush = true
	s.scratch, err = os.MkdirTemp("", "pgrush-bench-")
	if err != nil {
		return nil, err
	}
	return s, nil
}

func findProgram(ctx context.Context, name string) (program, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return program{}, err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return program{}, err
	}
	var version strings.Builder
	cmd := exec.Command(path, "--version")
	cmd.Stdout = &version
	err = measure.Execute(ctx, cmd)
	return program{path: path, version: strings.Join(strings.Fields(version.String()), " ")}, err
}

// Close stops the session's server and removes its temporary files. It also reports a failure to print.
func (s *Session) Close() error {
	return errors.Join(s.stopServer(), os.RemoveAll(s.scratch), s.outputWriteError)
}

func (s *Session) printf(format string, arguments ...any) {
	if _, err := fmt.Fprintf(s.config.Out, format, arguments...); err != nil {
		s.outputWriteError = err
	}
}

// Run builds what is missing, then prints and saves each row as it is measured.
// A row that fails does not stop the others.
func (s *Session) Run(ctx context.Context, suites []Suite) error {
	for _, suite := range suites {
		if s.peer.isPgrush && !suite.anyPeer {
			return fmt.Errorf("the suite %s cannot run against another pgrush; choose others with --only", suite.Name)
		}
	}
	if err := s.config.Store.Build(ctx, Archives(suites)...); err != nil {
		return err
	}
	s.printf("%s; %s; %s/%s, %d cores; scale %g\n",
		s.pgrush.version, s.peer.version, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), s.config.Store.Scale)

	var failures []error
	for _, suite := range suites {
		start := time.Now()
		failedRows, err := s.runSuite(ctx, suite)
		if err != nil {
			return err
		}
		failures = append(failures, failedRows...)
		fmt.Fprintf(s.config.Store.Log, "%s took %s\n", suite.Name, measure.Duration(time.Since(start)))
	}
	return errors.Join(failures...)
}

func (s *Session) runSuite(ctx context.Context, suite Suite) (failedRows []error, err error) {
	if i := slices.Index(suite.columns, peerColumn); i >= 0 && s.peer.isPgrush {
		suite.columns[i] = s.peer.version
	}
	s.printf("%s", suite.heading())
	for _, c := range suite.cases {
		s.runs = cmp.Or(suite.runs[c.name], s.config.Runs)
		measured, err := c.measure(ctx, s)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			failedRows = append(failedRows, fmt.Errorf("%s/%s: %w", suite.Name, c.name, err))
			measured = row{Cells: []string{"FAILED"}} // saved too, so that no older figure stands in
		}
		s.printf("%s", c.line(measured))
		if s.peer.isPgrush {
			continue
		}
		if err := saveRow(s.config.Store, suite.Name, c.name, measured); err != nil {
			return nil, err
		}
	}
	return failedRows, s.stopServer()
}

func (s *Session) path(a workload.Archive) string { return s.config.Store.Path(a) }
