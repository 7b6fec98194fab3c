//go:build unix

package testhost

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// Account is the user that a server runs as. The zero value is the current user.
type Account struct {
	credential *syscall.Credential
}

// ServerAccount returns the user nobody if this process is root, and otherwise the current user.
func ServerAccount() (Account, error) {
	if os.Geteuid() != 0 {
		return Account{}, nil
	}
	u, err := user.Lookup("nobody")
	if err != nil {
		return Account{}, fmt.Errorf("PostgreSQL refuses to run as root, and there is no user to run it as: %w", err)
	}
	// The ids are parsed as signed, because macOS numbers this user -2.
	uid, err := strconv.ParseInt(u.Uid, 10, 64)
	if err != nil {
		return Account{}, err
	}
	gid, err := strconv.ParseInt(u.Gid, 10, 64)
	if err != nil {
		return Account{}, err
	}
	return Account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, nil
}

// Attributes makes a process run as the account. The process also gets its own
// group, so that Ctrl-C reaches only the program that started it.
func (a Account) Attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: a.credential, Setpgid: true}
}

// Own gives a file to the account.
func (a Account) Own(path string) error {
	if a.credential == nil {
		return nil
	}
	return os.Chown(path, int(a.credential.Uid), int(a.credential.Gid))
}

// CanEnter reports whether the account can reach dir. Root's home is the usual obstacle.
func (a Account) CanEnter(dir string) bool {
	if a.credential == nil {
		return true
	}
	resolved, err := filepath.EvalSymlinks(dir)
	return err == nil && openToAll(dir) && openToAll(resolved)
}

func openToAll(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&0o001 == 0 {
		return false
	}
	parent := filepath.Dir(dir)
	return parent == dir || openToAll(parent)
}

// TempDir returns a directory for temporary files that the account can reach.
func (a Account) TempDir() string {
	if dir, err := filepath.Abs(os.TempDir()); err == nil && a.CanEnter(dir) {
		return dir
	}
	return "/tmp"
}

// Watchdog starts a shell that runs cleanUp, with args as $1 and so on, if this
// process ends before it calls dismiss. The shell waits on a pipe, which closes
// however this process ends.
func (a Account) Watchdog(cleanUp string, args ...string) (dismiss func(), err error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", "read dismissed && exit; " + cleanUp, "watchdog"}, args...)...)
	cmd.Dir = "/"
	cmd.SysProcAttr = a.Attributes()
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_, _ = pipe.Write([]byte("\n"))
		_ = cmd.Wait()
	}, nil
}
