//go:build unix

package restoretest

import "syscall"

const hasSockets = true

func (s *Server) signalStop(immediate bool) error {
	if immediate {
		return s.process.Signal(syscall.SIGQUIT)
	}
	return s.process.Signal(syscall.SIGINT)
}
