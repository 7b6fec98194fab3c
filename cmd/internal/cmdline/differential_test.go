//go:build linux

// The messages compared here come from glibc's getopt_long.

package cmdline

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

// pgRestore returns a function that gives the first line that pg_restore 18
// prints, without its prefix, or "" if it got as far as opening the archive.
func pgRestore(t *testing.T) func(args ...string) (first, all string) {
	dir, err := restoretest.BinDir("18")
	restoretest.Require(t, err)
	t.Chdir(t.TempDir())
	prefix := regexp.MustCompile(`^.*?pg_restore: (error: )?`)
	return func(args ...string) (string, string) {
		cmd := exec.Command(filepath.Join(dir, "pg_restore"), args...)
		cmd.Env = append(os.Environ(), "LC_ALL=C")
		out, err := cmd.CombinedOutput()
		if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) {
			t.Fatal(err)
		}
		first, _, _ := strings.Cut(prefix.ReplaceAllString(string(out), ""), "\n")
		if strings.Contains(first, "input file") || strings.Contains(first, "no output directory") || strings.Contains(first, "tar archive") {
			first = ""
		}
		return first, string(out)
	}
}

// normalize evens out what differs harmlessly: the order of possibilities
// and the capital that C gives to a system error.
func normalize(message string) string {
	head, possibilities, _ := strings.Cut(strings.ToLower(message), "possibilities:")
	names := strings.Fields(strings.ReplaceAll(possibilities, "no-acl", "no-privileges"))
	slices.Sort(names)
	return strings.ReplaceAll(head, "no-acl", "no-privileges") + strings.Join(slices.Compact(names), " ")
}

func ourVerdict(args ...string) string {
	if _, err := Parse(args, strings.NewReader("")); err != nil {
		return err.Error()
	}
	return ""
}

// Asking for the possibilities of an empty prefix lists the hidden names too.
func theirLongNames(t *testing.T, theirs func(...string) (string, string)) []string {
	listing, _ := theirs("--=")
	names := regexp.MustCompile(`--[a-z][-a-z]+`).FindAllString(listing, -1)
	if len(names) < 50 {
		t.Fatalf("pg_restore lists only %q", listing)
	}
	return names
}

// An option's error for a missing or a surplus value gives its full name,
// which shows what a prefix was taken for.
func TestEveryPrefixMeansWhatItDoesToPgRestore(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	theirs := pgRestore(t)
	seen := map[string]bool{}
	for _, name := range theirLongNames(t, theirs) {
		for end := len("--x"); end <= len(name); end++ {
			prefix := name[:end]
			if seen[prefix] {
				continue
			}
			seen[prefix] = true
			want, _ := theirs("-l", prefix)
			if want == "" || strings.Contains(want, "requires option") {
				prefix += "=x"
				want, _ = theirs("-l", prefix)
			}
			if got := ourVerdict("-l", prefix); want == "" || normalize(got) != normalize(want) {
				t.Errorf("%s:\n got %s\nwant %s", prefix, got, want)
			}
		}
	}
}

func TestShortOptionsMatchPgRestore(t *testing.T) {
	theirs := pgRestore(t)
	_, help := theirs("--help")
	for _, m := range regexp.MustCompile(`(?m)^  -(.), --([-a-z]+)`).FindAllStringSubmatch(help, -1) {
		if !slices.ContainsFunc(Flags(), func(f Flag) bool { return f.Short == m[1] && f.Name == m[2] && !f.Own }) {
			t.Errorf("no flag -%s, --%s", m[1], m[2])
		}
	}
	for letter := '!'; letter <= '~'; letter++ {
		arg := "-" + string(letter)
		if arg == "-D" || arg == "-?" || arg == "-V" { // pgrush's own, or taken in any place
			continue
		}
		if want, _ := theirs("-l", arg); ourVerdict("-l", arg) != want {
			t.Errorf("%s: got %q, want %q", arg, ourVerdict("-l", arg), want)
		}
	}
}

func TestConflictsMatchPgRestore(t *testing.T) {
	theirs := pgRestore(t)
	options := strings.Fields(`-dx -f- -l -a -s -c -C -1 -j2 --statistics-only --statistics --no-data --no-schema
		--no-statistics --if-exists --transaction-size=2 --restrict-key=k --restrict-key=.`)
	var lines [][]string
	for i, a := range options {
		for _, b := range options[i:] {
			lines = append(lines, []string{a, b}, []string{"-l", b, a})
		}
		// With many conflicts at once, the same one must be named first.
		lines = append(lines, append([]string{"-l"}, options[i:len(options)-1]...), options[1:i+1])
	}
	for _, line := range []string{
		"", "a b", "-l a -- -b", "-l --nonsense=1", "-l ---", "-l --clean=", "-lvZ",
		"-l -j0", "-l -j-1", "-l -jx", "-l -j2x", "-l -j+2", "-l --jobs=", "-l -j2147483647", "-l -j2147483648", "-l -j0x10",
		"-l -j0 -Z", "-l -Z -j0", "-l --transaction-size=0", "-l --transaction-size=auto", "-l --section=Data",
		"-l -Fx", "-l -Fcu", "-l -FCUSTOM", "-l -Fx -Fc", "-l --format=", "-l --restrict-key=", "-l --restrict-key=é",
		"-l --filter=absent", "-l -1 -j2 -j1", "-l -c --no-schema",
	} {
		lines = append(lines, strings.Fields(line))
	}
	for _, args := range lines {
		want, _ := theirs(args...)
		if got := ourVerdict(args...); normalize(got) != normalize(want) {
			t.Errorf("%q:\n got %s\nwant %s", args, got, want)
		}
	}
}
