// Package programs finds the installations of PostgreSQL on this machine.
package programs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Install is a directory that holds initdb and postgres.
type Install struct {
	Dir string
	// Version is as in "18.6", and Major as in 18.
	Version string
	Major   int
}

// Path returns where one of its programs is.
func (i Install) Path(program string) string { return filepath.Join(i.Dir, program) }

var usualPlaces = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/usr/libexec/postgresql*",
	"/usr/lib/postgresql[0-9]*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
	"/usr/local/pgsql/bin",
	`C:\Program Files\PostgreSQL\*\bin`,
}

// Dirs returns the directories that may hold one: those on the path, and then the distributions' usual places.
func Dirs() (dirs []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if found, err := exec.LookPath(filepath.Join(dir, "initdb")); err == nil && filepath.IsAbs(dir) {
			if resolved, err := filepath.EvalSymlinks(found); err == nil {
				dirs = append(dirs, filepath.Dir(resolved))
			}
		}
	}
	for _, pattern := range usualPlaces {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		slices.Reverse(matches)              // the newest first
		dirs = append(dirs, matches...)
	}
	return dirs
}

var (
	versionLine = regexp.MustCompile(`\(PostgreSQL\) (\S+)`)
	majorNumber = regexp.MustCompile(`^\d+`)
)

// At returns the installation in a directory, if there is one.
func At(dir string) (Install, bool) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		_, err = exec.LookPath(filepath.Join(dir, "initdb"))
	}
	if err != nil {
		return Install{}, false
	}
	out, _ := exec.Command(filepath.Join(dir, "postgres"), "--version").Output() // no answer is no match
	match := versionLine.FindSubmatch(out)
	if match == nil {
		return Install{}, false
	}
	return Install{Dir: dir, Version: string(match[1]), Major: MajorOf(string(match[1]))}, true
}

// MajorOf returns the number that a version starts with, or 0.
func MajorOf(version string) int {
	major, _ := strconv.Atoi(majorNumber.FindString(version))
	return major
}

// oldest is the first version with SCRAM, which a new cluster's logins use.
const oldest = 10

// Find returns those that can make a new cluster: the one in bin, or else all that Dirs has.
func Find(bin string) ([]Install, error) {
	if bin != "" {
		install, found := At(bin)
		switch {
		case !found:
			return nil, diag.Refusef(`"%s" has no initdb and postgres that run; give --pg-bin the directory that "pg_config --bindir" prints`, bin)
		case install.Major < oldest:
			return nil, diag.Refusef(`"%s" has PostgreSQL %s, and a new data directory needs %d or later; restore into a running server with -d`, bin, install.Version, oldest)
		}
		return []Install{install}, nil
	}
	var installs []Install
	for _, dir := range Dirs() {
		if install, found := At(dir); found && install.Major >= oldest {
			installs = append(installs, install)
		}
	}
	if len(installs) == 0 {
		return nil, diag.Refusef("PostgreSQL's initdb and postgres, of version %d or later, are neither on the path nor in the usual places; "+
			"install the server (postgresql on Debian, Ubuntu, Alpine and Homebrew, postgresql-server on Red Hat), or name their directory with --pg-bin", oldest)
	}
	return installs, nil
}

// Choose prefers the dump's own version, then the first that is newer, and then the newest.
func Choose(installs []Install, dumpMajor int) Install {
	if i := slices.IndexFunc(installs, func(i Install) bool { return i.Major == dumpMajor }); i >= 0 {
		return installs[i]
	}
	if i := slices.IndexFunc(installs, func(i Install) bool { return i.Major > dumpMajor }); i >= 0 {
		return installs[i]
	}
	return slices.MaxFunc(installs, func(a, b Install) int { return a.Major - b.Major })
}
