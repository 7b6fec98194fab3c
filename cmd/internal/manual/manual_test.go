package manual

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
	"github.com/pgrush/pgrush/restore"
)

var update = flag.Bool("update", false, "rewrite the option tables in docs/options.md")

const optionsPage, formatsPage = "../../../docs/options.md", "../../../docs/formats.md"

func readPage(t *testing.T, path string) string {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

func TestOptionsPageListsEveryOption(t *testing.T) {
	const begin, end = "<!-- go test ./cmd/internal/manual -update writes these tables -->\n", "\n<!-- end of tables -->"
	page := readPage(t, optionsPage)
	before, _, _ := strings.Cut(page, begin)
	_, after, _ := strings.Cut(page, end)
	want := before + begin + optionTables() + end + after
	if *update {
		if err := os.WriteFile(optionsPage, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if page != want {
		t.Error("docs/options.md is out of date; run go test ./cmd/internal/manual -update")
	}
}

func TestFormatsPageListsEveryReportField(t *testing.T) {
	page := readPage(t, formatsPage)
	for _, part := range []reflect.Type{
		reflect.TypeFor[restore.Report](), reflect.TypeFor[restore.IOReport](),
		reflect.TypeFor[restore.EntryReport](), reflect.TypeFor[restore.Failure](),
		reflect.TypeFor[restore.Comparison](), reflect.TypeFor[restore.TableComparison](), reflect.TypeFor[restore.ObjectDifference](),
	} {
		for _, field := range reflect.VisibleFields(part) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && name != "-" && !strings.Contains(page, "`"+name+"`") {
				t.Errorf("docs/formats.md does not describe %s", name)
			}
		}
	}
}

func TestHelpFitsATerminal(t *testing.T) {
	for line := range strings.Lines(Help()) {
		if len(line) > 80 {
			t.Errorf("too long: %s", line)
		}
	}
}

func TestHelpLeadsWithTheCommonJobsAndHasEachOptionOnce(t *testing.T) {
	lead, _, _ := strings.Cut(Help(), "\npgrush takes")
	if lines := strings.Count(lead, "\n"); lines > 45 || !strings.Contains(lead, commonJobs[0].command) || !strings.Contains(lead, "--no-owner") {
		t.Errorf("the help starts with these %d lines:\n%s", lines, lead)
	}
	for _, f := range cmdline.Flags() {
		if listed := regexp.MustCompile(`(?m)^[+ ] {1,5}`+regexp.QuoteMeta(synopsis(f))+`(  |$)`).FindAllString(Help(), -1); len(listed) != 1 {
			t.Errorf("%s is listed %d times", f.Label(), len(listed))
		}
	}
}

func TestExamplesParse(t *testing.T) {
	for _, e := range examples {
		if _, err := cmdline.Parse(strings.Fields(e.command)[1:], nil); err != nil {
			t.Errorf("%s: %v", e.command, err)
		}
	}
}

// runOn runs a program in a directory where the file "_pgrush" holds a document.
func runOn(t *testing.T, document, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil || runtime.GOOS != "linux" {
		t.Skipf("needs %s on Linux", program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "HOME="+cmd.Dir, "LC_ALL=C.UTF-8")
	if err := os.WriteFile(filepath.Join(cmd.Dir, "_pgrush"), []byte(Generate(document, "1.0")), 0o644); err != nil {
		t.Fatal(err)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

func TestBashCompletes(t *testing.T) {
	for words, want := range map[string]string{"--win": "--window", "--io = u": "uring", "-io =": "auto uring pread", "--section po": "post-data", "-d --wi": ""} {
		script := `. ./_pgrush; COMP_WORDS=(pgrush "$@"); COMP_CWORD=$#; _pgrush; echo "${COMPREPLY[*]}"`
		if got := runOn(t, "bash", "bash", append([]string{"-c", script, "bash"}, strings.Fields(words)...)...); got != want+"\n" {
			t.Errorf("%s: got %q, want %q", words, got, want)
		}
	}
}

func TestFishCompletes(t *testing.T) {
	got := runOn(t, "fish", "fish", "--no-config", "-c", `source _pgrush; complete -C "pgrush --wi"; complete -C "pgrush -io u"`)
	if !strings.Contains(got, "--window\tthe size") || !strings.Contains(got, "\nuring") {
		t.Errorf("got %q", got)
	}
}

func TestZshGetsOneSpecificationPerSpelling(t *testing.T) {
	got := runOn(t, "zsh", "zsh", "-f", "-c", `_arguments() { print -rl -- "$@" }; . ./_pgrush`)
	for _, want := range []string{"\n*-l[list the archive's entries]\n", "\n*-j+[", "]:io:(auto uring pread)\n", "\n:archive:_files\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestManRendersEveryOptionWithoutWarnings(t *testing.T) {
	got := runOn(t, "man", "man", "--warnings", "-l", "_pgrush")
	if strings.Contains(got, "warning") {
		t.Error(got)
	}
	for _, f := range cmdline.Flags() {
		if !strings.Contains(got, synopsis(f)) {
			t.Errorf("%s is missing", synopsis(f))
		}
	}
}

// optionTables returns a table of options for each group.
func optionTables() string {
	var b strings.Builder
	for _, g := range cmdline.Groups() {
		fmt.Fprintf(&b, "\n### %s\n\n| Option | Meaning |\n|---|---|\n", g.Title)
		for _, f := range g.Flags {
			mark := ""
			if f.Own {
				mark = " +"
			}
			fmt.Fprintf(&b, "| `%s`%s | %s |\n", strings.ReplaceAll(synopsis(f), "|", `\|`), mark, f.Help)
		}
	}
	return b.String()
}
