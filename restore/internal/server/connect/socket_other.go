//go:build !linux && !darwin && !freebsd

package connect

import (
	"errors"
	"syscall"
)

func userTimeout(int) func(string, string, syscall.RawConn) error { return nil }

func peerUID(int) (uint32, error) { return 0, errors.ErrUnsupported }
