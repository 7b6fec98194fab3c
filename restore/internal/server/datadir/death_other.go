//go:build unix && !linux

package datadir

import "syscall"

// dieWithThread leaves it to the guard on this platform.
func dieWithThread(*syscall.SysProcAttr) {}
