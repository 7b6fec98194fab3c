package restoretest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/server/programs"
	"github.com/pgrush/pgrush/restore/internal/testkit/testhost"
)

// referenceVersion is the release whose pg_restore pgrush matches.
const referenceVersion = "18"

// ErrNotInstalled is wrapped by the errors of BinDir and Start when no suitable
// PostgreSQL is found.
var ErrNotInstalled = errors.New("PostgreSQL is not installed")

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
	return append(dirs, programs.Dirs()...)
}

var knownVersions sync.Map // directory to major version

// majorVersion returns "" unless dir holds a whole installation.
func majorVersion(dir string) string {
	if known, ok := knownVersions.Load(dir); ok {
		return known.(string)
	}
	for _, program := range []string{"psql", "pg_dump"} {
		if _, err := exec.LookPath(filepath.Join(dir, program)); err != nil {
			return ""
		}
	}
	install, found := programs.At(dir)
	if !found {
		return ""
	}
	major := strconv.Itoa(install.Major)
	if install.Major < 10 {
		major = install.Version[:len("9.6")]
	}
	knownVersions.Store(dir, major)
	return major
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
