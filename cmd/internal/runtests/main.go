// Command runtests is the part of "make test" that a shell cannot do portably.
//
//	runtests postgres [VERSION]   names the PostgreSQL that tests will find, or fails
//	runtests -- ARG... [-- ARG...]  runs "go test" once for each group of arguments
//
// Without -v, "go test" is silent about skipped tests. So runtests reads its JSON
// events, prints what "go test" would have, and ends with a line that counts the
// skipped tests by reason.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/restoretest"
)

func main() {
	args := os.Args[1:]
	switch {
	case len(args) > 0 && args[0] == "postgres":
		os.Exit(findPostgres(strings.Join(args[1:], "")))
	case len(args) > 0 && args[0] == "--":
		os.Exit(runGroups(args[1:]))
	}
	fmt.Fprintln(os.Stderr, "Usage: runtests postgres [VERSION] | runtests -- ARG... [-- ARG...]")
	os.Exit(2)
}

func findPostgres(version string) (status int) {
	dir, err := restoretest.BinDir(version)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	fmt.Println("Using PostgreSQL in", dir)
	return 0
}

// runGroups goes on after a group that failed, so that the last line covers them all.
func runGroups(args []string) (status int) {
	results := newTally(os.Stdout, slices.Contains(args, "-v"))
	for len(args) > 0 {
		end := slices.Index(args, "--")
		if end < 0 {
			end = len(args)
		}
		if err := goTest(args[:end], results); err != nil {
			fmt.Fprintln(os.Stderr, "go test:", err)
			status = 1
		}
		args = args[min(end+1, len(args)):]
	}
	fmt.Println(results.lastLine(status == 0))
	return status
}

func goTest(args []string, results *tally) error {
	cmd := exec.Command(cmp.Or(os.Getenv("GO"), "go"), append([]string{"test", "-json"}, args...)...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	return errors.Join(results.read(events), cmd.Wait())
}
