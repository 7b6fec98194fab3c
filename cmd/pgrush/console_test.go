package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/cmd/internal/cmdline"
)

func TestALinkNamedPgRestoreAnswersToThatName(t *testing.T) {
	defer func(args []string) { os.Args = args }(os.Args)
	for path, want := range map[string]string{"bin/pg_restore": "pg_restore", "pg_restore.exe": "pg_restore", "pgrush-1.0": "pgrush"} {
		os.Args = []string{path}
		var out strings.Builder
		con := newConsole(&cmdline.Command{})
		con.To, con.Color = &out, false
		con.Fatal(errors.New("no"))
		if out.String() != want+": error: no\n" || !strings.HasPrefix(versionLine(), want+" (PostgreSQL) 18.") {
			t.Errorf("%s: got %q and %q", path, &out, versionLine())
		}
	}
}
