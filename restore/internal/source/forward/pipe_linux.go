package forward

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// kernelPipeSize is the most that an unprivileged process may ask for by default.
const kernelPipeSize = 1 << 20

// interruptibleRead returns a read of f that ends when ctx does, and a function
// to call after the last read. Both are nil if there is no such read.
//
// It polls, and leaves the flags of a descriptor that other processes share as they are.
func interruptibleRead(ctx context.Context, f *os.File) (read func([]byte) (int, error), release func()) {
	conn, err := f.SyscallConn()
	if err != nil {
		return nil, nil
	}
	wakeRead, wakeWrite, err := os.Pipe()
	if err != nil {
		return nil, nil
	}
	wake := int32(wakeRead.Fd())
	stop := context.AfterFunc(ctx, func() { _ = wakeWrite.Close() })
	_ = conn.Control(func(fd uintptr) {
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, kernelPipeSize) // only a gain in speed
	})
	read = func(p []byte) (int, error) {
		var pollErr error = unix.EINTR
		err := conn.Control(func(fd uintptr) {
			waits := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}, {Fd: wake, Events: unix.POLLIN}}
			for errors.Is(pollErr, unix.EINTR) {
				_, pollErr = unix.Poll(waits, -1)
			}
		})
		if err != nil {
			return 0, err
		}
		if err := errors.Join(ctx.Err(), pollErr); err != nil {
			return 0, err
		}
		return f.Read(p)
	}
	return read, func() {
		stop()
		_ = wakeWrite.Close()
		_ = wakeRead.Close()
	}
}
