//go:build unix

package datadir

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// account is the user who owns the new files, and as whom PostgreSQL runs.
type account struct {
	name string
	// credential is nil for the user who runs pgrush.
	credential *syscall.Credential
}

// accountFor picks the user for a directory. PostgreSQL refuses to run as root, so root acts as
// the directory's owner, as postgres, or as the owner of the nearest directory above it.
func accountFor(path string) (account, error) {
	if uid := os.Geteuid(); uid != 0 {
		u, err := user.LookupId(strconv.Itoa(uid))
		if err != nil {
			// initdb may know the user by other means, such as LDAP.
			return account{name: os.Getenv("USER")}, nil
		}
		return account{name: u.Username}, nil
	}
	uid, exists := ownerOf(path)
	if uid == 0 {
		if u, err := user.Lookup("postgres"); err == nil {
			return accountOf(u)
		}
	}
	for dir := path; !exists && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		uid, exists = ownerOf(dir)
	}
	if uid == 0 {
		return account{}, diag.Refusef(`PostgreSQL does not run as root, "%s" has no other owner, and there is no user postgres; `+
			"run as another user, give the directory to one with chown, or add the user postgres", path)
	}
	u, err := user.LookupId(strconv.Itoa(int(uid)))
	if err != nil {
		return account{}, diag.Refusef(`"%s" belongs to user %d, who has no name, and initdb needs one; add that user, or give the directory to another`, path, uid)
	}
	return accountOf(u)
}

func ownerOf(path string) (uid uint32, exists bool) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return stat.Uid, err == nil
}

func accountOf(u *user.User) (account, error) {
	groups, _ := u.GroupIds() // the primary group will do
	var ids []uint32
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.ParseInt(text, 10, 64) // macOS has negative ones
		if err != nil {
			return account{}, err
		}
		ids = append(ids, uint32(id))
	}
	return account{name: u.Username, credential: &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}

func (a account) isOther() bool { return a.credential != nil }

// checkOwner refuses a directory that cannot be made the account's own, as PostgreSQL demands.
func (a account) checkOwner(path string) error {
	if uid, exists := ownerOf(path); exists && !a.isOther() && int(uid) != os.Geteuid() {
		return diag.Refusef(`"%s" belongs to another user, and PostgreSQL must own it; run as that user, or name a new directory inside it`, path)
	}
	return nil
}

func (a account) owns(info fs.FileInfo) bool {
	return !a.isOther() || info.Sys().(*syscall.Stat_t).Uid == a.credential.Uid
}

func (a account) own(root *os.Root, name string) error {
	if !a.isOther() {
		return nil
	}
	return root.Lchown(name, int(a.credential.Uid), int(a.credential.Gid))
}

// giveBack returns a directory to the owner that it had.
func giveBack(root *os.Root, before fs.FileInfo) error {
	if os.Geteuid() != 0 {
		return nil
	}
	stat := before.Sys().(*syscall.Stat_t)
	return root.Lchown(".", int(stat.Uid), int(stat.Gid))
}

// attributes give a process a group of its own, so that Ctrl-C reaches only pgrush, which stops it in order.
func (a account) attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: a.credential, Setpgid: true}
}

func tryLock(file *os.File) (locked bool, err error) {
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// cannotFlush reports the answer of a file system that is read-only, or has nothing to flush.
func cannotFlush(err error) bool { return errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EROFS) }
