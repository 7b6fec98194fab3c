package main

import (
	"context"
	"io"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
	"github.com/pgrush/pgrush/cmd/internal/summary"
	"github.com/pgrush/pgrush/restore"
)

func compare(ctx context.Context, cmd *cmdline.Command, opts restore.Options, out io.Writer) (*restore.Report, error) {
	var wanted restore.CompareOptions
	differences := &output{name: cmd.Differences, role: "differences", isPrivate: true}
	if cmd.Differences != "" {
		// An earlier run's rows must not outlast one that finds none.
		if err := differences.open(); err != nil {
			return nil, err
		}
		wanted.Differences = differences
	}
	report, err := restore.Compare(ctx, opts, wanted)
	if err = differences.finish(err); err != nil || cmd.Report == "-" {
		return report, err
	}
	width, _ := terminalSize()
	return report, writeString(out, summary.Comparison(report, width-1))
}
