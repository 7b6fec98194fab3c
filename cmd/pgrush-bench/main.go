// Command pgrush-bench times pgrush beside pg_restore, on throwaway servers and generated archives.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/bench"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

// peerVersion is the PostgreSQL that the published figures refer to. The demo takes whichever is installed.
const peerVersion = "18"

const usage = `Usage: pgrush-bench COMMAND [OPTION]...

  demo    restore a sample database with pgrush and pg_restore, and compare them
  run     measure, building any missing archives first
  build   only build the archives
  show    print the latest saved results
  list    name the suites and their rows

"pgrush-bench COMMAND --help" lists a command's options.
`

type options struct {
	pgrush  string
	against string
	only    []string
	scale   float64
	runs    int
	dir     string
	chart   string
}

type command struct {
	flags []string
	run   func(context.Context, options, io.Writer) error
}

var commands = map[string]command{
	"demo":  {[]string{"pgrush", "scale"}, demo},
	"run":   {[]string{"pgrush", "against", "only", "scale", "runs", "dir", "chart"}, run},
	"build": {[]string{"only", "scale", "dir"}, build},
	"show":  {[]string{"only", "scale", "dir", "chart"}, show},
	"list":  {nil, list},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := dispatch(ctx, os.Args[1:], os.Stdout)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "pgrush-bench:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, arguments []string, out io.Writer) error {
	if len(arguments) == 0 {
		return fmt.Errorf("no command given\n%s", usage)
	}
	name := arguments[0]
	if name == "help" || name == "--help" || name == "-h" {
		_, err := io.WriteString(out, usage)
		return err
	}
	cmd, known := commands[name]
	if !known {
		return fmt.Errorf("unknown command %q\n%s", name, usage)
	}
	var o options
	flags := o.flagSet(cmd.flags)
	err := flags.Parse(arguments[1:])
	switch {
	case errors.Is(err, pflag.ErrHelp):
		_, err := fmt.Fprintf(out, "Usage: pgrush-bench %s [OPTION]...\n\n%s", name, flags.FlagUsages())
		return err
	case err != nil:
		return err
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if math.IsNaN(o.scale) || o.scale < 0.001 || o.scale > 1000 {
		return errors.New("--scale must be from 0.001 to 1000")
	}
	if o.runs < 1 {
		return errors.New("--runs must be at least 1")
	}
	return cmd.run(ctx, o, out)
}

// flagSet gives every option its default, and accepts those named.
func (o *options) flagSet(names []string) *pflag.FlagSet {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	all.StringVar(&o.pgrush, "pgrush", "pgrush", "the `PROGRAM` to measure")
	all.StringSliceVar(&o.only, "only", nil, "`NAMES` of suites or rows, each with an optional run count, such as decode,locate/gzip:21")
	all.StringVar(&o.against, "against", "", "race against this other pgrush `PROGRAM`, in place of pg_restore")
	all.Float64Var(&o.scale, "scale", 1, "multiply the size of every workload by `FACTOR`")
	all.IntVar(&o.runs, "runs", 3, "take the median of `N` runs")
	all.StringVar(&o.dir, "dir", filepath.Join(cache, "pgrush-bench"), "keep archives and results in `FOLDER`, on the disk to be measured")
	all.StringVar(&o.chart, "chart", "", "draw the latest ratios to `FILE`, as SVG")

	accepted := pflag.NewFlagSet("", pflag.ContinueOnError)
	accepted.SetOutput(io.Discard)
	for _, name := range names {
		accepted.AddFlag(all.Lookup(name))
	}
	return accepted
}

func (o options) store() *workload.Store {
	return &workload.Store{Root: o.dir, Scale: o.scale, Version: peerVersion, Log: os.Stderr}
}

func (o options) drawChart() error {
	if o.chart == "" {
		return nil
	}
	svg, err := bench.Chart(o.store())
	if err != nil {
		return err
	}
	return os.WriteFile(o.chart, svg, 0o644)
}

func demo(ctx context.Context, o options, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "pgrush-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	store := &workload.Store{Root: dir, Scale: o.scale, Log: io.Discard}
	session, err := bench.NewSession(ctx, bench.Config{Pgrush: o.pgrush, Store: store, Runs: 1, Out: out})
	if err != nil {
		return err
	}
	return errors.Join(session.Demo(ctx), session.Close())
}

func run(ctx context.Context, o options, out io.Writer) error {
	suites, err := bench.Select(o.only)
	if err != nil {
		return err
	}
	session, err := bench.NewSession(ctx, bench.Config{Pgrush: o.pgrush, Against: o.against, Store: o.store(), Runs: o.runs, Out: out})
	if err != nil {
		return err
	}
	if err := errors.Join(session.Run(ctx, suites), session.Close()); err != nil {
		return err
	}
	return o.drawChart()
}

func build(ctx context.Context, o options, _ io.Writer) error {
	suites, err := bench.Select(o.only)
	if err != nil {
		return err
	}
	return o.store().Build(ctx, bench.Archives(suites)...)
}

func show(_ context.Context, o options, out io.Writer) error {
	suites, err := bench.Select(o.only)
	if err != nil {
		return err
	}
	tables, err := bench.Tables(o.store(), suites)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(out, tables); err != nil {
		return err
	}
	return o.drawChart()
}

func list(_ context.Context, _ options, out io.Writer) error {
	for _, b := range bench.All() {
		if _, err := fmt.Fprintf(out, "%-12s%s\n%12srows: %s\n", b.Name, b.Title, "", strings.Join(b.Rows(), " ")); err != nil {
			return err
		}
	}
	return nil
}
