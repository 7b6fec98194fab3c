package uring

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// forbid makes the system calls from first to last end in action, in every
// thread of this process, for good.
func forbid(t *testing.T, first, last, action uint32) {
	t.Helper()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: first, Jf: 2},
		{Code: unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K, K: last, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: action},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Skip("no seccomp: ", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Skip("no seccomp: ", errno)
	}
}

// inChild runs body in a child process that runs only the calling test.
func inChild(t *testing.T, body func()) {
	t.Helper()
	const marker = "URING_TEST_CHILD"
	if os.Getenv(marker) != "" {
		body()
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1")
	out, err := child.CombinedOutput()
	if bytes.Contains(out, []byte("--- SKIP")) {
		t.Skipf("%s", out)
	}
	if err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("child: %v\n%s", err, out)
	}
}

// useQueue reads and advises through a new queue, which must be using Pread,
// and returns the reason that it gives.
func useQueue(t *testing.T, backend Backend) error {
	t.Helper()
	path, data := newSample(t)
	q, err := New(backend, 8)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = q.Close() }()
	f, buffer := mustOpen(t, Open, path), make([]byte, len(data))
	err = errors.Join(await(t, q, &Request{File: f, Advice: WillNeed, Length: 1}), await(t, q, &Request{File: f, Buffer: buffer}))
	got, reason := q.Backend()
	if err != nil || got != Pread || !bytes.Equal(buffer, data) {
		t.Fatalf("back end %v: wrong bytes or %v", got, err)
	}
	return reason
}

func TestForbiddenRing(t *testing.T) {
	for name, c := range map[string]struct {
		call  uint32
		errno unix.Errno
		says  string
	}{
		"docker":     {unix.SYS_IO_URING_SETUP, unix.EPERM, "seccomp"},
		"sandbox":    {unix.SYS_IO_URING_SETUP, unix.ENOSYS, "does not provide"},
		"memlock":    {unix.SYS_IO_URING_SETUP, unix.ENOMEM, "ulimit -l"},
		"only_enter": {unix.SYS_IO_URING_ENTER, unix.EPERM, "io_uring_enter"},
	} {
		t.Run(name, func(t *testing.T) {
			inChild(t, func() {
				_ = fixture{start: newRing}.queue(t, 1).Close() // it works without the filter
				forbid(t, c.call, c.call, unix.SECCOMP_RET_ERRNO|uint32(c.errno))
				_, refusal := New(Ring, 8)
				for _, err := range []error{refusal, useQueue(t, Auto)} {
					if !errors.Is(err, c.errno) || !strings.Contains(err.Error(), c.says) {
						t.Errorf("reason = %v; want %v and %q", err, c.errno, c.says)
					}
				}
			})
		})
	}
}

func TestPreadMakesNoRingCall(t *testing.T) {
	inChild(t, func() {
		forbid(t, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_REGISTER, unix.SECCOMP_RET_KILL_PROCESS)
		if reason := useQueue(t, Pread); reason != nil {
			t.Errorf("Pread gives a fallback reason: %v", reason)
		}
	})
}

func TestMincoreIsNotCalledUnderAFilter(t *testing.T) {
	inChild(t, func() {
		path, _ := newSample(t)
		f := mustOpen(t, Open, path)
		forbid(t, unix.SYS_MINCORE, unix.SYS_MINCORE, unix.SECCOMP_RET_KILL_PROCESS)
		if _, err := f.Cached(0, 1); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("Cached gave %v", err)
		}
		// Some file systems refuse the trial reads that stand in for mincore.
		if share, err := f.CachedShare(); err == nil && share == 0 {
			t.Error("a file that was just written is not cached")
		}
	})
}
