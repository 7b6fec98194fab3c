// Command pgrush restores a PostgreSQL database from a pg_dump archive. It
// takes pg_restore's options; run it with --help for the rest.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/calibrate"
	"github.com/pgrush/pgrush/cmd/internal/cmdline"
	"github.com/pgrush/pgrush/cmd/internal/manual"
	"github.com/pgrush/pgrush/cmd/internal/summary"
	"github.com/pgrush/pgrush/restore"
	_ "github.com/pgrush/pgrush/restore/s3" // for s3:// URLs
	"github.com/pgrush/pgrush/uring"
)

// compatibleWith is the pg_restore whose behavior pgrush matches.
const compatibleWith = "18.6"

// version may be set with -ldflags=-X; otherwise it comes from the build information.
var version string

func main() { os.Exit(run(os.Args[1:])) }

// run returns the exit status, which is 0 or 1 as in pg_restore.
func run(args []string) int {
	cmd, err := cmdline.Parse(args, os.Stdin)
	if err != nil {
		newConsole(&cmdline.Command{}).Fatal(err)
		return 1
	}
	con := newConsole(cmd)
	for _, warning := range cmd.Warnings {
		con.Warn(warning)
	}
	reportFile, err := prepareFiles(cmd)
	if err != nil {
		con.Fatal(err)
		return 1
	}

	result := runUntilSignal(func(ctx context.Context) (*restore.Report, error) {
		out := newOutput(cmd.Output)
		report, err := perform(ctx, cmd, con, out)
		return report, out.finish(err)
	})
	result.completeReport()
	con.conclude(result)
	// Even an empty write would wait for a script that is stuck in standard output.
	if outcome := summary.Outcome(result.report); outcome != "" && cmd.Report != "-" {
		_ = writeString(os.Stdout, outcome) // the work is done, whoever listens
	}

	if reportFile != nil {
		if err := writeReport(reportFile, result.report); err != nil {
			con.Fatal(err)
			return 1
		}
	}
	if !result.report.Succeeded() {
		return 1
	}
	return 0
}

// perform does the command's job. Its report is nil where the job has none.
func perform(ctx context.Context, cmd *cmdline.Command, con *console, out io.Writer) (*restore.Report, error) {
	switch cmd.Mode {
	case cmdline.Help:
		return nil, writeString(out, manual.Help())
	case cmdline.Version:
		return nil, writeString(out, versionLine())
	case cmdline.Generate:
		return nil, writeString(out, manual.Generate(cmd.Document, ownVersion()))
	case cmdline.Calibrate:
		return nil, calibrate.Run(ctx, cmd.Options.Source.Path, out)
	}

	opts := cmd.Options
	opts.OnEvent = con.Event
	opts.Select.WarnOfDependents = cmd.Mode&(cmdline.Restore|cmdline.Script|cmdline.DryRun) != 0 && isTerminal(os.Stderr)
	// Scripts written for pg_restore tell the formats apart by its refusal.
	opts.Source.ArchivesOnly = programName() == "pg_restore"
	// They also expect a failed restore to leave nothing of ours in the way of the next.
	opts.Load.NoLedger = programName() == "pg_restore"
	// And they may count on its one connection.
	if opts.Load.Jobs == 0 && programName() != "pg_restore" && cmd.Mode&(cmdline.Restore|cmdline.DryRun) != 0 {
		opts.Load.Jobs = restore.AutoJobsIfUnused
	}
	if opts.Source.Path == "" {
		if isTerminal(os.Stdin) {
			return nil, errors.New("no archive was named, and standard input is a terminal; name one after the options, or pipe it in")
		}
		opts.Source.Reader = os.Stdin
	}
	if !cmd.NeverPrompt {
		opts.Target.Password = func() (string, error) {
			defer con.display.Hide()()
			return askPassword(ctx, opts.Source.Path != "")
		}
	}

	switch cmd.Mode {
	case cmdline.List:
		return restore.List(ctx, out, opts)
	case cmdline.Script:
		return restore.Script(ctx, out, opts)
	case cmdline.Verify:
		report, err := restore.Verify(ctx, opts)
		if err != nil || cmd.Report == "-" {
			return report, err
		}
		return report, writeString(out, summary.Verification(report))
	case cmdline.Compare:
		return compare(ctx, cmd, opts, out)
	case cmdline.DryRun:
		plan, err := restore.DryRun(ctx, opts, cmd.Connect)
		if err != nil {
			return nil, err
		}
		return nil, cmp.Or(writeString(out, summary.Plan(plan)), foreseenFailure(plan, opts.FailOn))
	default:
		if con.showsProgress {
			opts.OnProgress = con.display.Update
		}
		if cmd.Drill {
			return restore.Drill(ctx, opts, cmd.Checks)
		}
		return restore.Run(ctx, opts)
	}
}

// foreseenFailure is how a dry run fails. Without --fail-on, nothing that it foresees counts.
func foreseenFailure(plan *restore.Plan, failOn []restore.Class) error {
	var classes []string
	for _, class := range restore.Classes() {
		if slices.Contains(plan.Foreseen, class) && slices.Contains(failOn, class) {
			classes = append(classes, string(class))
		}
	}
	if len(classes) == 0 {
		return nil
	}
	return fmt.Errorf("the restore would fail, with errors of class %s", strings.Join(classes, ", "))
}

func writeString(w io.Writer, s string) error {
	_, err := io.WriteString(w, s)
	return err
}

// versionLine has the shape of a distribution's pg_restore, so that scripts
// find the PostgreSQL version in the third word.
func versionLine() string {
	return fmt.Sprintf("%s (PostgreSQL) %s (pgrush %s, ring driver %s)\n", programName(), compatibleWith, ownVersion(), uring.Driver())
}

// programName is pg_restore behind a link of that name, for scripts that look
// for it in messages or the version line.
func programName() string {
	if len(os.Args) > 0 && strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == "pg_restore" {
		return "pg_restore"
	}
	return "pgrush"
}

func ownVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}
