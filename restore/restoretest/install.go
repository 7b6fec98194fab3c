package restoretest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/testkit/testhost"
)

// referenceVersion is the release whose pg_restore pgrush matches.
const referenceVersion = "18"

// ErrNotInstalled is wrapped by the errors of BinDir and Start when no suitable
// PostgreSQL is found.
var ErrNotInstalled = errors.New("PostgreSQL is not installed")

var usualPlaces = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/usr/libexec/postgresql*",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
	"/usr/local/pgsql/bin",
	`C:\Program Files\PostgreSQL\*\bin`,
}

// BinDir returns the directory that holds the server and client programs of a
// major version such as "13" or "9.6". The empty version means 18, or else the
// newest found.
//
// It looks in $PGRUSH_PG_ROOT/*/bin, then where pgrush's Makefile installs, on
// the PATH, and where the usual packages install. If $PGRUSH_PG_VERSIONS is set,
// only the versions that it lists are visible; "none" hides them all.
func BinDir(version string) (string, error) {
	account, err := testhost.ServerAccount()
	if err != nil {
		return "", err
	}
	missing := &notInstalledError{version: version}
	var newestDir string
	var newest float64
	for _, dir := range candidates() {
		major := majorVersion(dir)
		if major == "" || hidden(major) || version != "" && major != version {
			continue
		}
		if !account.CanEnter(dir) {
			missing.unreadable = dir
			continue
		}
		if major == version || major == referenceVersion {
			return dir, nil
		}
		if number, err := strconv.ParseFloat(major, 64); err == nil && number > newest {
			newestDir, newest = dir, number
		}
	}
	if newestDir == "" {
		return "", missing
	}
	return newestDir, nil
}

// hidden reports whether $PGRUSH_PG_VERSIONS hides a version. The empty version
// stands for any, so only "none" hides it.
func hidden(version string) bool {
	visible := strings.Fields(os.Getenv("PGRUSH_PG_VERSIONS"))
	if version == "" {
		return slices.Contains(visible, "none")
	}
	return len(visible) > 0 && !slices.Contains(visible, version)
}

type notInstalledError struct {
	version    string // empty if any would have done
	unreadable string // a suitable installation that the server's account cannot enter
}

func (e *notInstalledError) Unwrap() error { return ErrNotInstalled }

// The text before the colon is the reason that "make test" counts skipped tests under.
func (e *notInstalledError) Error() string {
	reason := strings.TrimSpace("PostgreSQL "+e.version) + " is not installed: "
	switch {
	case hidden(e.version):
		return reason + "PGRUSH_PG_VERSIONS hides it"
	case e.unreadable != "":
		return reason + "root runs the server as nobody, who cannot read " + e.unreadable
	}
	return reason + "it is not in $PGRUSH_PG_ROOT/VERSION/bin, on the PATH or in the usual places"
}

func candidates() []string {
	var dirs []string
	roots := []string{os.Getenv("PGRUSH_PG_ROOT"), "/var/cache/pgrush/postgresql"}
	if home, err := os.UserHomeDir(); err == nil {
		roots = append(roots, filepath.Join(home, ".cache", "pgrush", "postgresql"))
	}
	for _, root := range roots {
		if root == "" {
			continue
		}
		root, _ = filepath.Abs(root)
		entries, _ := os.ReadDir(root)
		for _, e := range entries {
			dirs = append(dirs, filepath.Join(root, e.Name(), "bin"))
		}
	}
	if path, err := exec.LookPath("postgres"); err == nil {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			dirs = append(dirs, filepath.Dir(resolved))
		}
	}
	for _, pattern := range usualPlaces {
		matches, _ := filepath.Glob(pattern)
		dirs = append(dirs, matches...)
	}
	return dirs
}

var (
	versionPattern = regexp.MustCompile(`\(PostgreSQL\) (9\.\d+|\d+)`)
	knownVersions  sync.Map // directory to major version
)

// majorVersion returns "" unless dir holds a whole installation.
func majorVersion(dir string) string {
	if known, ok := knownVersions.Load(dir); ok {
		return known.(string)
	}
	for _, program := range []string{"initdb", "psql", "pg_dump"} {
		if _, err := exec.LookPath(filepath.Join(dir, program)); err != nil {
			return ""
		}
	}
	out, _ := exec.Command(filepath.Join(dir, "postgres"), "--version").Output()
	match := versionPattern.FindSubmatch(out)
	if match == nil {
		return ""
	}
	knownVersions.Store(dir, string(match[1]))
	return string(match[1])
}

// Require ends the test if err is not nil. A missing PostgreSQL skips it, and any
// other error fails it. When the variable CI is true, a missing PostgreSQL fails
// it too, unless $PGRUSH_PG_VERSIONS hides that version on purpose.
func Require(tb testing.TB, err error) {
	tb.Helper()
	missing, fromBinDir := errors.AsType[*notInstalledError](err)
	switch {
	case err == nil:
	case fromBinDir && hidden(missing.version), errors.Is(err, ErrNotInstalled) && !testhost.UnderCI():
		tb.Skip(err)
	default:
		tb.Fatal(err)
	}
}
