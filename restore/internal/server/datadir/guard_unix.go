//go:build unix

package datadir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// guardScript reads the id of each program that is started, and 0 once that has ended. Its input ends
// with pgrush, however that ends. It then stops the program, waits until no process holds the
// other end of descriptor 3, and removes the paths that it was given. Its loop is endGroup's.
const guardScript = `trap '' HUP INT TERM
group=0
while read -r line; do
	[ "$line" = dismissed ] && exit
	group=$line
done
if [ "$group" != 0 ]; then
	signal=QUIT polls=0
	while kill -s "$signal" -- "-$group" && [ "$signal" != KILL ]; do
		command -p sleep 0.02
		signal=0 polls=$((polls + 1))
		[ "$polls" -lt 350 ] || signal=KILL
	done
fi
read -r line <&3
command -p rm -rf -- "$@"`

// guard is a shell that cleans up if pgrush is killed.
type guard struct {
	account account
	shell   *exec.Cmd
	orders  io.WriteCloser
	// inherited is given to every program: the end of a pipe that the shell waits on, and the locks.
	inherited []*os.File
}

// startGuard takes the users who run the programs and the shell, and the locks that must be held until the paths are gone.
func startGuard(owner, remover account, locks []*os.File, paths ...string) (*guard, error) {
	ended, alive, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = ended.Close() }()
	g := &guard{account: owner, inherited: append([]*os.File{alive}, locks...)}
	g.shell = exec.Command("/bin/sh", append([]string{"-c", guardScript, "pgrush-guard"}, paths...)...)
	g.shell.Dir, g.shell.Env, g.shell.SysProcAttr = "/", []string{}, remover.attributes()
	g.shell.ExtraFiles = append([]*os.File{ended}, locks...)
	if g.orders, err = g.shell.StdinPipe(); err == nil {
		err = g.shell.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("could not start the shell that stops the server if pgrush is killed: %w", err), alive.Close())
	}
	return g, nil
}

// dismiss follows the end of the last program.
func (g *guard) dismiss() {
	fmt.Fprintln(g.orders, "dismissed")
	_ = g.shell.Wait()
	_ = g.inherited[0].Close()
}

// process is a program under guard.
type process struct {
	cmd *exec.Cmd
	// ended is closed once err is set.
	ended chan struct{}
	err   error
}

// start runs one program at a time.
func (g *guard) start(cmd *exec.Cmd) (*process, error) {
	cmd.SysProcAttr, cmd.ExtraFiles = g.account.attributes(), g.inherited
	dieWithThread(cmd.SysProcAttr)
	p, started := &process{cmd: cmd, ended: make(chan struct{})}, make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if err == nil {
			fmt.Fprintln(g.orders, cmd.Process.Pid)
		}
		if started <- err; err == nil {
			p.err = cmd.Wait()
			endGroup(cmd.Process.Pid)
			fmt.Fprintln(g.orders, 0)
			close(p.ended)
		}
	}()
	return p, <-started
}

// groupPatience is longer than a server waits before it kills its own processes.
const groupPatience = 7 * time.Second

// endGroup waits for the processes that a program has left behind, and kills those that stay.
// A backend of initdb's can hang for good if its files are removed while it ends.
func endGroup(id int) {
	for deadline := time.Now().Add(groupPatience); syscall.Kill(-id, 0) == nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			_ = syscall.Kill(-id, syscall.SIGKILL)
			return
		}
	}
}

// shutDown asks a server to write a checkpoint and end.
func (p *process) shutDown() { _ = p.cmd.Process.Signal(syscall.SIGINT) }

// abort ends initdb or a server at once, with all its processes.
func (p *process) abort() {
	select {
	case <-p.ended:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGQUIT)
		<-p.ended
	}
}
