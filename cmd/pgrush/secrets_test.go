package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
)

func TestNoOutputShowsASignedURLsQuery(t *testing.T) {
	t.Parallel()
	// Nothing fetches these: each is an option's value, or is too mangled to pass for a URL.
	const url = "https://127.0.0.1/a.dump?X-Amz-Signature=HUSH"
	s := newScene(t, "CREATE TABLE t AS SELECT 1 AS id")
	commands := [][]string{{" " + url}, {`"` + url + `"`}, {"'" + url + "'"}, {"--" + url}, {s.archive, url}, {strings.TrimPrefix(url, "https://")}}
	for _, flag := range cmdline.Flags() {
		if flag.Arg != "" && flag.Name != "host" { // a host's name would be looked up
			commands = append(commands, []string{"--" + flag.Name + "=" + url, s.archive})
		}
	}
	for _, args := range commands {
		cmd := exec.Command("pgrush", append([]string{"-v", "-w", "--report=-", "-d", s.target}, args...)...)
		cmd.Env, cmd.Dir = s.server.Env(), t.TempDir()
		out, _ := cmd.CombinedOutput()
		if len(out) == 0 || strings.Contains(strings.ToUpper(string(out)), "HUSH") {
			t.Errorf("%q gave: %s", args, out)
		}
	}
}
