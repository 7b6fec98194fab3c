package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/pgrush/pgrush/cmd/internal/message"
	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

// output is a file, or standard output for the name "-". The first write
// creates it, so an existing file survives if the archive does not open.
type output struct {
	name, role string
	isPrivate  bool // only its owner may read it
	file       *os.File
	writer     io.WriteCloser // the file, or an escaper in front of a terminal
	err        error
}

func newOutput(name string) *output { return &output{name: name, role: "output"} }

func (o *output) open() error {
	if o.file != nil || o.err != nil {
		return o.err
	}
	file := os.Stdout
	if o.name != "-" {
		var err error
		if file, err = o.create(); err != nil {
			return o.fail("open", err)
		}
	}
	o.file, o.writer = file, file
	if isTerminal(file) {
		o.writer = &text.Writer{To: file}
	}
	return nil
}

func (o *output) create() (*os.File, error) {
	name, permissions := o.name, fs.FileMode(0o666)
	if o.isPrivate {
		permissions = 0o600
		// Others may have an earlier file open, so new permissions would not keep them out.
		if info := statOf(o.name); info != nil && info.Mode().IsRegular() {
			name = finalPath(name)
			if err := os.Remove(name); err != nil {
				return nil, err
			}
		}
	}
	// If a named pipe were open for reading too, writes would block and not fail once its reader has gone.
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, permissions)
}

func (o *output) Write(p []byte) (int, error) {
	if err := o.open(); err != nil {
		return 0, err
	}
	n, err := o.writer.Write(p)
	if err != nil {
		return n, o.fail("write to", err)
	}
	return n, nil
}

// finish closes the output, and returns its first error or else the job's.
// Some file systems report a full disk only now. Like pg_restore, it does not sync.
func (o *output) finish(jobErr error) error {
	if o.file != nil {
		if err := o.writer.Close(); err != nil && o.err == nil && jobErr == nil {
			return o.fail("close", err)
		}
	}
	if o.err != nil {
		return o.err
	}
	return jobErr
}

func (o *output) fail(action string, err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	if o.name == "-" {
		o.err = fmt.Errorf("could not %s standard output: %w", action, err)
	} else {
		o.err = fmt.Errorf(`could not %s %s file "%s": %w`, action, o.role, o.name, err)
	}
	return o.err
}

func writeReport(to *output, report *restore.Report) error {
	masked := *report
	masked.Fatal, masked.Advice = message.Mask(report.Fatal), message.Mask(report.Advice)
	masked.Errors = make([]restore.Failure, len(report.Errors))
	for i, f := range report.Errors {
		masked.Errors[i] = message.MaskFailure(f)
	}
	if report.Drill != nil {
		drill := *report.Drill
		masked.Drill, drill.Checks = &drill, slices.Clone(drill.Checks)
		for i := range drill.Checks {
			drill.Checks[i].Detail = message.Mask(drill.Checks[i].Detail)
		}
	}
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return to.finish(encoder.Encode(masked))
}
