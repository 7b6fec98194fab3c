//go:build !unix

package restoretest

const hasSockets = false

func (s *Server) signalStop(immediate bool) error {
	select {
	case <-s.exited:
		return nil
	default:
	}
	mode := "fast"
	if immediate {
		mode = "immediate"
	}
	_, err := output(s.serverCommand("pg_ctl", "stop", "-m", mode, "-D", s.data))
	return err
}
