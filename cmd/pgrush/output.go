package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
	"github.com/pgrush/pgrush/cmd/internal/message"
	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

// output is a file, or standard output for the name "-". The first write
// creates it, so an existing file survives if the archive does not open.
type output struct {
	name, role string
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
		// If a named pipe were open for reading too, writes would block and not fail once its reader has gone.
		file, err = os.OpenFile(o.name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
		if err != nil {
			return o.fail("open", err)
		}
	}
	o.file, o.writer = file, file
	if isTerminal(file) {
		o.writer = &text.Writer{To: file}
	}
	return nil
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

// prepareFiles refuses outputs that would destroy an input. It creates the
// report's file, if there is one, so that a bad name shows before the work.
func prepareFiles(cmd *cmdline.Command) (report *output, err error) {
	for _, name := range []string{cmd.Output, cmd.Report, cmd.Options.Load.ValidateLater} {
		if name != "-" && inArchive(name, cmd.Options.Source.Path) {
			return nil, fmt.Errorf(`writing to "%s" would destroy the archive; name another file`, name)
		}
	}
	if cmd.Report == "" {
		return nil, nil
	}
	if cmd.Report != "-" {
		if sameFile(cmd.Report, cmd.Options.Load.ValidateLater) {
			return nil, fmt.Errorf(`--report and --validate-later each need a file of their own, and both name "%s"`, cmd.Report)
		}
		hooks := cmd.Options.Hooks
		for _, other := range append([]string{cmd.Output, cmd.Options.Select.UseList, hooks.Before, hooks.BeforeData, hooks.After}, cmd.FilterFiles...) {
			if sameFile(cmd.Report, other) {
				return nil, fmt.Errorf(`the report needs a file of its own, and "%s" is also named by -f, -L, --filter or a --sql option`, cmd.Report)
			}
		}
		// In `--report backup.dump` the archive is taken for the report's name, so inArchive cannot catch it.
		if looksLikeDump(cmd.Report) {
			return nil, fmt.Errorf(`"%s" looks like an archive, not a report; name another file with --report`, cmd.Report)
		}
	}
	report = &output{name: cmd.Report, role: "report"}
	return report, report.open()
}

// inArchive reports whether a file is the archive, or a member of a directory archive.
func inArchive(name, archive string) bool {
	file, err := os.Stat(name)
	if err != nil || !file.Mode().IsRegular() {
		return false
	}
	if archive == "" {
		stdin, err := os.Stdin.Stat()
		return err == nil && os.SameFile(file, stdin)
	}
	if sameFile(name, archive) {
		return true
	}
	member := regexp.MustCompile(`^(toc\.dat|(blob_)?\d+\.dat|blobs(_\d+)?\.toc)(\.\w+)?$`)
	if member.MatchString(filepath.Base(archive)) {
		archive = filepath.Dir(archive)
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	return member.MatchString(filepath.Base(name)) && sameFile(filepath.Dir(name), archive)
}

// sameFile reports whether two names lead to one file, even one that does not exist
// yet. It is false for a device such as /dev/null, which two outputs may share.
func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB) && infoA.Mode()&fs.ModeDevice == 0
	}
	absA, errA := filepath.Abs(a)
	absB, errB := filepath.Abs(b)
	return errA == nil && errB == nil && absA == absB
}

// looksLikeDump reports whether a file is binary, or has the title that pg_dump gives plain SQL.
func looksLikeDump(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head := make([]byte, 512)
	n, _ := file.Read(head)
	return bytes.IndexByte(head[:n], 0) >= 0 || bytes.Contains(head[:n], []byte("\n-- PostgreSQL database"))
}

func writeReport(to *output, report *restore.Report) error {
	masked := *report
	masked.Fatal = message.Mask(report.Fatal)
	masked.Errors = make([]restore.Failure, len(report.Errors))
	for i, f := range report.Errors {
		masked.Errors[i] = message.MaskFailure(f)
	}
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return to.finish(encoder.Encode(masked))
}
