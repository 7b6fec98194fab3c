package restore_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

// The versions that a test can ask sharedServer for, besides a number such as "13".
const (
	// installed is 18, or else the newest PostgreSQL found. Most tests want this one.
	installed = ""
	// reference is the version that pgrush matches. Without it, the test is skipped.
	reference = "18"
)

var majorVersions memo[int]

// majorVersion returns 13 for a server of 13.x, and 9 for one of 9.6.
func majorVersion(t testing.TB, s *restoretest.Server) int {
	t.Helper()
	return majorVersions.get(t, fmt.Sprintf("%p", s), func() (int, error) {
		out, err := s.Exec("postgres", "SELECT current_setting('server_version_num')::int / 10000")
		if err != nil {
			return 0, err
		}
		return strconv.Atoi(out)
	})
}

// needsVersion skips the test if the installed PostgreSQL is older than oldest.
func needsVersion(t testing.TB, oldest int) {
	t.Helper()
	if majorVersion(t, sharedServer(t, installed)) < oldest {
		_, err := restoretest.BinDir(reference)
		restoretest.Require(t, err)
	}
}

// flagSince gives the first version of pg_dump or pg_restore that takes the flags with each prefix.
var flagSince = map[string]int{
	"--no-table-access-method": 15,
	"-Zlz4":                    16,
	"-Zzstd":                   16,
	"-Zgzip":                   16,
	"-Znone":                   16,
	"--filter":                 17,
	"--transaction-size":       17,
	"--exclude-extension":      17,
	"--statistics":             18,
	"--no-statistics":          18,
	"--no-schema":              18,
	"--no-policies":            18,
}

// needsFlags skips the test if the installed pg_dump and pg_restore are too old for one of the flags.
func needsFlags(t testing.TB, flags []string) {
	t.Helper()
	for _, flag := range flags {
		if flag == "--no-data" { // also the start of --no-data-for-failed-tables, which is old
			needsVersion(t, 18)
		}
		for prefix, oldest := range flagSince {
			if strings.HasPrefix(flag, prefix) {
				needsVersion(t, oldest)
			}
		}
	}
}
