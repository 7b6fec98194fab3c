//go:build darwin || freebsd

package connect

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func userTimeout(int) func(string, string, syscall.RawConn) error { return nil }

func peerUID(fd int) (uint32, error) {
	credentials, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return credentials.Uid, nil
}
