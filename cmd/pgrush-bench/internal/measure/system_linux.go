package measure

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// shrinkOwnPeak lowers this process's recorded peak, which the next child inherits.
func shrinkOwnPeak() {
	debug.FreeOSMemory()
	const resetPeak = "5"
	_ = os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0) // if refused, peakOf still marks the bound
}

func peakOf(state *os.ProcessState) Memory {
	usage, ok := state.SysUsage().(*syscall.Rusage)
	if !ok {
		return Memory{}
	}
	const slack = 1 << 20 // the kernel's counters are approximate
	peak := int64(usage.Maxrss) << 10
	return Memory{Bytes: peak, AtMost: peak <= ownPeak()+slack}
}

func ownPeak() int64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10
}

// FamilyCPU is the CPU time used so far by a process and its children, living or reaped.
func FamilyCPU(pid int) (time.Duration, error) {
	// A child reaped in mid-count would be missed, so count until the parent's total holds still.
	for {
		_, before, err := readStat(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return 0, err
		}
		paths, err := filepath.Glob("/proc/[0-9]*/stat")
		if err != nil {
			return 0, err
		}
		total := before.own + before.reaped
		for _, path := range paths {
			if parent, times, err := readStat(path); err == nil && parent == pid {
				total += times.own + times.reaped
			}
		}
		_, after, err := readStat(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil || after.reaped == before.reaped {
			return total, err
		}
	}
}

type cpuTimes struct{ own, reaped time.Duration }

func readStat(path string) (parent int, times cpuTimes, err error) {
	stat, err := os.ReadFile(path)
	if err != nil {
		return 0, times, err
	}
	// The fields after the name, which may itself hold spaces and brackets; see proc_pid_stat(5).
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const parentField, firstTimeField, tick = 1, 11, 10 * time.Millisecond
	var ticks [4]time.Duration
	if len(fields) < firstTimeField+len(ticks) {
		return 0, times, fmt.Errorf("%s is too short", path)
	}
	for i := range ticks {
		n, err := strconv.ParseInt(fields[firstTimeField+i], 10, 64)
		if err != nil {
			return 0, times, err
		}
		ticks[i] = time.Duration(n) * tick
	}
	parent, err = strconv.Atoi(fields[parentField])
	return parent, cpuTimes{own: ticks[0] + ticks[1], reaped: ticks[2] + ticks[3]}, err
}

// childrenAtExit waits for a child to end, and looks at it before it is reaped.
func childrenAtExit(pid int) time.Duration {
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	_, times, _ := readStat(fmt.Sprintf("/proc/%d/stat", pid)) // zero says that it is unknown
	return times.reaped
}
