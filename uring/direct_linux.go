package uring

import (
	"os"

	"golang.org/x/sys/unix"
)

// bypassCache reports whether the file system has agreed to direct I/O.
func bypassCache(file *os.File) bool {
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags|unix.O_DIRECT)
	}
	return err == nil
}
