package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore"
)

// fixture returns the path of an archive of one of fixtureSQL's databases.
func fixture(t *testing.T, name string) string {
	server(t)
	return filepath.Join(fixtures.dir, name)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for a condition. Its limit only turns a hang into a failure.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// child is a running pgrush whose standard error is kept.
type child struct {
	*exec.Cmd
	stderr strings.Builder
	report string
}

func newChild(t *testing.T, args ...string) *child {
	c := &child{report: filepath.Join(t.TempDir(), "report.json")}
	c.Cmd = exec.CommandContext(t.Context(), "pgrush", append(args, "--report", c.report)...)
	c.Env, c.Stderr = server(t).Env(), &c.stderr
	return c
}

func (c *child) expectFailure(t *testing.T, status restore.Status, messages ...string) {
	t.Helper()
	if exit := new(exec.ExitError); !errors.As(c.Wait(), &exit) || exit.ExitCode() != 1 {
		t.Errorf("got %v, want exit status 1", c.ProcessState)
	}
	for _, want := range messages {
		if !strings.Contains(c.stderr.String(), want) {
			t.Errorf("no %q in:\n%s", want, &c.stderr)
		}
	}
	if got := readReport(t, c.report).Status; got != status {
		t.Errorf("the report says %s, want %s", got, status)
	}
}

func TestFullDiskIsAnError(t *testing.T) {
	for _, mode := range []string{"-l", "-s", "-a"} {
		c := newChild(t, mode, "-f", "/dev/full", fixture(t, "wide.dump"))
		check(t, c.Start())
		c.expectFailure(t, restore.StatusFailed, `could not write to output file "/dev/full": no space left on device`)
	}
	out, err := exec.Command("pgrush", "-l", "--report=/dev/full", fixture(t, "shop.dump")).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "could not write to report file") {
		t.Errorf("got %v: %s", err, out)
	}
}

// startScript returns once pgrush is writing a script larger than its pipe.
func startScript(t *testing.T) (*child, io.Closer) {
	// If the tests run under nohup, the child must not inherit the ignored SIGHUP.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	c := newChild(t, "-f", "-", fixture(t, "wide.dump"))
	pipe, err := c.StdoutPipe()
	check(t, err)
	check(t, c.Start())
	_, err = pipe.Read(make([]byte, 1))
	check(t, err)
	return c, pipe
}

func TestClosedPipeIsAnError(t *testing.T) {
	c, pipe := startScript(t)
	check(t, pipe.Close())
	c.expectFailure(t, restore.StatusFailed, "could not write to standard output: broken pipe")
}

func TestSignalEndsABlockedScript(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			c, _ := startScript(t)
			check(t, c.Process.Signal(signal))
			c.expectFailure(t, restore.StatusInterrupted, "terminated by signal", "The script is incomplete")
		})
	}
}

func TestRepeatedHangupLetsTheJobStop(t *testing.T) {
	c, _ := startScript(t)
	// The blocked script keeps the process alive for most of a second.
	for range 20 {
		_ = c.Process.Signal(syscall.SIGHUP)
		time.Sleep(5 * time.Millisecond)
	}
	c.expectFailure(t, restore.StatusInterrupted, "terminated by signal")
}

func TestHangupIsIgnoredUnderNohup(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "nohup", "pgrush", "-f", "-", fixture(t, "wide.dump"))
	script, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	_, err = script.Read(make([]byte, 1))
	check(t, err)
	check(t, cmd.Process.Signal(syscall.SIGHUP))
	rest, err := io.ReadAll(script)
	check(t, errors.Join(err, cmd.Wait()))
	if !strings.Contains(string(rest), "dump complete") {
		t.Error("the script is incomplete")
	}
}

func TestSecondSignalExitsAtOnce(t *testing.T) {
	c, _ := startScript(t)
	// A stopped process gets both together, however slowly they are sent.
	check(t, c.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(c.Process.Pid, nil, syscall.WUNTRACED, nil)
	check(t, err)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGCONT} {
		check(t, c.Process.Signal(signal))
	}
	if err := c.Wait(); err == nil || c.ProcessState.ExitCode() != 1 || c.stderr.Len() > 0 {
		t.Errorf("got %v after %q, want exit status 1 with no message", err, &c.stderr)
	}
}

// slowTarget makes a database in which adding shop's primary key takes minutes.
func slowTarget(t *testing.T, name string) (sleeping func() bool) {
	_, err := server(t).Exec("postgres", "CREATE DATABASE "+name+`;
		\connect `+name+`
		CREATE FUNCTION nap() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			PERFORM pg_sleep(300) WHERE current_query() LIKE '%items_pkey%';
		END $$;
		CREATE EVENT TRIGGER nap ON ddl_command_start EXECUTE FUNCTION nap();`)
	check(t, err)
	return func() bool {
		count, err := server(t).Exec("postgres", "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = '"+name+"'")
		check(t, err)
		return count != "0"
	}
}

func TestSignalCancelsARestore(t *testing.T) {
	for name, c := range map[string]struct{ flag, advice string }{
		"plain":  {"-j2", "with --resume to continue"},
		"resume": {"--resume", "Run the same command again to continue."},
		"single": {"-1", "changes nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			sleeping := slowTarget(t, "signal_"+name)
			pgrush := newChild(t, c.flag, "-d", "signal_"+name, fixture(t, "shop.dump"))
			check(t, pgrush.Start())
			eventually(t, "the slow statement", sleeping)
			check(t, pgrush.Process.Signal(syscall.SIGTERM))
			pgrush.expectFailure(t, restore.StatusInterrupted, "terminated by signal", c.advice)
			eventually(t, "the statement to be cancelled", func() bool { return !sleeping() })
		})
	}
}

func TestArchiveOnStandardInputIsNotOverwritten(t *testing.T) {
	archive, err := os.Open(fixture(t, "shop.dump"))
	check(t, err)
	defer func() { check(t, archive.Close()) }()
	cmd := exec.Command("pgrush", "-f", archive.Name())
	cmd.Stdin = archive
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "would destroy the archive") {
		t.Errorf("got %v: %s", err, out)
	}
}
