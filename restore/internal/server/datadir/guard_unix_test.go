//go:build unix

package datadir

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestGuardKillsWhatIgnoresItsSignal(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	for name, end := range map[string]func(*guard, *process){
		"pgrush is killed":  func(*guard, *process) {},
		"pgrush is stopped": func(_ *guard, p *process) { p.abort() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			doomed := filepath.Join(t.TempDir(), "doomed")
			if err := os.Mkdir(doomed, 0o700); err != nil {
				t.Fatal(err)
			}
			g, err := startGuard(account{}, account{}, nil, doomed)
			if err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command("sh", "-c", "(trap '' QUIT; echo ready; exec sleep 3600) & wait")
			ready, _ := cmd.StdoutPipe()
			p, err := g.start(cmd)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := ready.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			end(g, p)
			// The guard removes nothing while a process of the program's lives.
			_, _ = g.orders.Close(), g.inherited[0].Close()
			_ = g.shell.Wait()
			if _, err := os.Stat(doomed); err == nil {
				t.Error("the guard has left its folder")
			}
		})
	}
}
