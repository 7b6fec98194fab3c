package main

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
)

// namedFile is a file and the option that names it.
type namedFile struct{ option, name string }

// prepareFiles refuses outputs that would destroy an input, each other, or anything but a
// report. It creates the report's file, if there is one, so that a bad name shows before the work.
func prepareFiles(cmd *cmdline.Command) (report *output, err error) {
	outputs := []namedFile{{"-f", cmd.Output}, {"--report", cmd.Report}, {"--validate-later", cmd.Options.Load.ValidateLater}, {"--differences", cmd.Differences}}
	outputs = slices.DeleteFunc(outputs, func(out namedFile) bool { return out.name == "" })
	for _, out := range outputs {
		if err := checkSparesInputs(cmd, out); err != nil {
			return nil, err
		}
	}
	if rows := statOf(cmd.Differences); isStoredIn(rows, statOfOpen(os.Stdout)) || isStoredIn(rows, statOfOpen(os.Stderr)) {
		return nil, fmt.Errorf(`"%s" also gets the messages; name a file of its own with --differences`, cmd.Differences)
	}
	if holdsData(cmd.Differences) && !startsAs(cmd.Differences, isDifferences) {
		return nil, fmt.Errorf(`"%s" holds other data, and only a file of differences is replaced; name another with --differences`, cmd.Differences)
	}
	if cmd.Report == "" {
		return nil, nil
	}
	if cmd.Report != "-" {
		if err := checkReportFile(cmd); err != nil {
			return nil, err
		}
	}
	report = &output{name: cmd.Report, role: "report"}
	return report, report.open()
}

func checkReportFile(cmd *cmdline.Command) error {
	switch later := cmd.Options.Load.ValidateLater; {
	case later != "" && sameFile(cmd.Report, later):
		return fmt.Errorf(`--report and --validate-later each need a file of their own, and both name "%s"`, cmd.Report)
	case cmd.Differences != "" && sameFile(cmd.Report, cmd.Differences):
		return fmt.Errorf(`--report and --differences each need a file of their own, and both name "%s"`, cmd.Report)
	case cmd.Output != "-" && sameFile(cmd.Report, cmd.Output):
		return fmt.Errorf(`the report needs a file of its own, and "%s" is also named by -f`, cmd.Report)
	case holdsData(cmd.Report) && !startsAs(cmd.Report, isReport):
		// In `--report backup.dump` the input is taken for the report's name, so only its content shows the mistake.
		return fmt.Errorf(`"%s" looks like an archive, a script or other data, and only a report is replaced; name another file with --report`, cmd.Report)
	}
	return nil
}

func checkSparesInputs(cmd *cmdline.Command, out namedFile) error {
	if cmd.Mode&(cmdline.Help|cmdline.Version|cmdline.Generate) != 0 {
		return nil
	}
	label, written := `"`+out.name+`"`, statOf(out.name)
	if out.name == "-" {
		label, written = "standard output", statOfOpen(os.Stdout)
	}
	archive, stdin := cmd.Options.Source.Path, statOfOpen(os.Stdin)
	// A pipe does not tell where its bytes come from, as in `cat a.dump | pgrush -f a.dump`.
	mayFeedPipe := archive == "" && out.option == "-f" && out.name != "-" && stdin != nil && !stdin.Mode().IsRegular() && startsAs(out.name, isArchive)
	if mayFeedPipe || archive == "" && isStoredIn(written, stdin) || archive != "" && inArchive(out.name, written, archive) {
		return fmt.Errorf(`writing to %s would destroy the archive; name another file`, label)
	}
	if cmd.Options.Source.Latest && out.option == "-f" && out.name != "-" && isAmongDumps(out.name, archive) {
		return fmt.Errorf(`%s would be among the dumps that --latest picks from; name a file in another folder`, label)
	}
	if isStoredIn(written, stdin) {
		return fmt.Errorf(`writing to %s would destroy the file that is standard input; name another file`, label)
	}
	hooks := cmd.Options.Hooks
	inputs := []namedFile{{"-L", cmd.Options.Select.UseList}, {"--sql-before", hooks.Before}, {"--sql-before-data", hooks.BeforeData}, {"--sql-after", hooks.After}}
	inputs = append(inputs, namedFile{"--globals", cmd.Options.Globals}, namedFile{"--check", cmd.Checks.Queries})
	for _, file := range cmd.ReadFiles {
		inputs = append(inputs, namedFile{file.Option, file.Name})
	}
	for _, name := range cmd.Options.Identities {
		inputs = append(inputs, namedFile{"--identity", name})
	}
	for _, in := range inputs {
		if in.name != "" && (isStoredIn(written, statOf(in.name)) || out.name != "-" && sameFile(out.name, in.name)) {
			return fmt.Errorf(`writing to %s would destroy the file of %s; %s needs a file of its own`, label, in.option, out.option)
		}
	}
	return nil
}

// statOf follows links, and returns nil if there is no such file.
func statOf(name string) fs.FileInfo {
	info, _ := os.Stat(name)
	return info
}

func statOfOpen(file *os.File) fs.FileInfo {
	info, _ := file.Stat()
	return info
}

// isStoredIn reports whether two files are one that keeps its bytes. A terminal, a socket or /dev/null may be shared.
func isStoredIn(a, b fs.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && (a.Mode().IsRegular() || a.Mode().Type() == fs.ModeDevice)
}

var memberName = regexp.MustCompile(`^(toc\.dat|(blob_)?\d+\.dat|blobs(_\d+)?\.toc)(\.\w+)?$`)

// inArchive reports whether an output is the archive, or is or would pass for a member of a directory archive.
func inArchive(name string, written fs.FileInfo, archive string) bool {
	if isStoredIn(written, statOf(archive)) {
		return true
	}
	if info := statOf(archive); info != nil && !info.IsDir() && memberName.MatchString(filepath.Base(archive)) {
		archive = filepath.Dir(archive)
	}
	if target := finalPath(name); memberName.MatchString(filepath.Base(target)) && sameFile(filepath.Dir(target), archive) {
		return true
	}
	if written == nil || !written.Mode().IsRegular() || written.Size() == 0 {
		return false
	}
	// A member may be a link to a file elsewhere.
	if info := statOf(archive); info == nil || !info.IsDir() {
		return false
	}
	members, _ := os.ReadDir(archive)
	return slices.ContainsFunc(members, func(member fs.DirEntry) bool {
		return memberName.MatchString(member.Name()) && isStoredIn(written, statOf(filepath.Join(archive, member.Name())))
	})
}

// sameFile reports whether two names lead to one file, even one that does not exist
// yet. It is false for a device such as /dev/null, which two outputs may share.
func sameFile(a, b string) bool {
	if infoA, infoB := statOf(a), statOf(b); infoA != nil && infoB != nil {
		return os.SameFile(infoA, infoB) && infoA.Mode()&fs.ModeCharDevice == 0
	}
	return finalPath(a) == finalPath(b)
}

// maxLinks is where Linux gives up on a chain of symbolic links.
const maxLinks = 40

// finalPath returns the file that writing to a name would create or replace.
func finalPath(name string) string {
	for range maxLinks {
		folder, base := filepath.Split(name)
		if resolved, err := filepath.EvalSymlinks(folder + "."); err == nil {
			folder = resolved
		}
		name = filepath.Join(folder, base)
		target, err := os.Readlink(name)
		if err != nil {
			break
		}
		if name = target; !filepath.IsAbs(target) {
			name = folder + string(filepath.Separator) + target
		}
	}
	if absolute, err := filepath.Abs(name); err == nil {
		return absolute
	}
	return name
}

// holdsData reports whether writing to a file would replace something.
func holdsData(name string) bool {
	info := statOf(name)
	return info != nil && (info.Mode().IsRegular() && info.Size() > 0 || info.Mode().Type() == fs.ModeDevice)
}

// startsAs judges a file by its first bytes. It opens no pipe, which would take them from their reader.
func startsAs(name string, is func(io.Reader) bool) bool {
	if !holdsData(name) {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return is(io.LimitReader(file, 512))
}

func isArchive(start io.Reader) bool     { return hasPrefix(start, "PGDMP") }
func isDifferences(start io.Reader) bool { return hasPrefix(start, `{"schema":`) }

func hasPrefix(start io.Reader, prefix string) bool {
	head, _ := io.ReadAll(io.LimitReader(start, int64(len(prefix))))
	return string(head) == prefix
}

// isReport looks at the first three keys, so that a report which was cut short counts too.
func isReport(start io.Reader) bool {
	decoder := json.NewDecoder(start)
	nextIs := func(choices ...json.Token) bool {
		token, err := decoder.Token()
		return err == nil && (len(choices) == 0 || slices.Contains(choices, token))
	}
	return nextIs(json.Delim('{')) && nextIs("version") && nextIs() && nextIs("status") && nextIs() && nextIs("fatal", "seconds")
}

// isAmongDumps takes what --latest is given: a folder, or one with the start of a name.
func isAmongDumps(name, place string) bool {
	folder, prefix := place, ""
	if info := statOf(place); info == nil || !info.IsDir() {
		folder, prefix = filepath.Dir(place), filepath.Base(place)
	}
	return sameFile(filepath.Dir(name), folder) && strings.HasPrefix(filepath.Base(name), prefix)
}
