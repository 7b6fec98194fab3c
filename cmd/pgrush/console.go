package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/term"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
	"github.com/pgrush/pgrush/cmd/internal/message"
	"github.com/pgrush/pgrush/cmd/internal/progress"
	"github.com/pgrush/pgrush/cmd/internal/summary"
	"github.com/pgrush/pgrush/restore"
)

// console is standard error: messages, the progress frame below them, and the closing summary.
type console struct {
	*message.Printer
	cmd           *cmdline.Command
	display       *progress.Display
	showsProgress bool
}

func newConsole(cmd *cmdline.Command) *console {
	terminal := isTerminal(os.Stderr)
	canDraw := terminal && os.Getenv("TERM") != "dumb" && enableEscapes(os.Stderr)
	color := canDraw && os.Getenv("NO_COLOR") == ""
	display := &progress.Display{To: os.Stderr, Color: color}
	if canDraw {
		display.Size = func() (width, height int) {
			if !inForeground(os.Stderr) {
				return 0, 0
			}
			return terminalSize()
		}
	}
	wanted := cmd.Mode == cmdline.Restore && (cmd.Progress == cmdline.On || cmd.Progress == cmdline.Auto && terminal)
	return &console{
		Printer: &message.Printer{
			To: display, Program: programName(), Color: color,
			Verbose: cmd.Options.Statements.Verbose, ExitOnError: cmd.Options.Load.ExitOnError,
		},
		cmd: cmd, display: display, showsProgress: wanted,
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// terminalSize assumes the usual size where there is none, as on a serial line or in a log.
func terminalSize() (width, height int) {
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

// conclude says how the job ended and how to go on.
func (c *console) conclude(r result) {
	c.display.Close()
	restoring := c.cmd.Mode == cmdline.Restore
	switch {
	case r.interrupted && restoring && r.report.Selected > 0:
		c.Fatal(fmt.Errorf("%w with %s done", errInterrupted, summary.Done(r.report)))
	case r.interrupted:
		c.Fatal(errInterrupted)
	case errors.Is(r.err, syscall.EPIPE) && c.cmd.Mode&(cmdline.List|cmdline.Help) != 0 && c.cmd.Output == "-":
		// As in `pgrush -l archive | head`: the exit status is enough.
	case r.err != nil:
		c.Fatal(r.err)
	}
	if c.showsProgress && len(r.report.Entries) > 0 {
		width, _ := terminalSize()
		_ = writeString(c.display, summary.Restore(r.report, width-1))
	} else if restoring {
		for _, cure := range summary.Cures(r.report) {
			c.EscapedHint(cure)
		}
	}
	c.sayWhatIsLeft(r.report)
	c.Hint(adviceAfter(c.cmd, r))
	if restoring && r.report.Status == restore.StatusErrors && len(r.report.Errors) > 0 {
		c.Warn(fmt.Sprintf("errors ignored on restore: %d", r.report.ErrorCount()))
	}
}

// sayWhatIsLeft speaks even where no summary is shown, since the restore is not whole without it.
func (c *console) sayWhatIsLeft(report *restore.Report) {
	if report != nil && report.Unvalidated != nil {
		width, _ := terminalSize()
		_ = writeString(c.display, summary.Unvalidated(report.Unvalidated, width-1))
	}
}

// adviceAfter says how to go on after a job that ended early. It returns "" if there is nothing to say.
func adviceAfter(cmd *cmdline.Command, r result) string {
	switch {
	case r.interrupted && cmd.Mode == cmdline.Script:
		return "The script is incomplete; do not run it."
	case r.abandoned && cmd.Mode == cmdline.Restore:
		return "The restore did not stop in time to say how far it got."
	}
	return r.report.Advice
}
