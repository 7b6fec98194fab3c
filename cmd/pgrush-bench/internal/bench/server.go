package bench

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/latency"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const targetDatabase = "restored"

// profile is how a server differs from PostgreSQL's defaults.
type profile struct {
	roundTrip    time.Duration // added by a proxy
	noFsync      bool
	noAutovacuum bool
	minimalWAL   bool
}

// untimed serves the checks whose speed does not matter.
var untimed = profile{noFsync: true, noAutovacuum: true, minimalWAL: true}

func (p profile) settings() map[string]string {
	settings := map[string]string{"fsync": strconv.FormatBool(!p.noFsync), "autovacuum": strconv.FormatBool(!p.noAutovacuum)}
	if p.minimalWAL {
		settings["wal_level"], settings["max_wal_senders"] = "minimal", "0"
	}
	return settings
}

type server struct {
	*restoretest.Server
	profile    profile
	postmaster int
	proxy      *latency.Proxy
}

// freshServer gives a server with an empty target database and nothing left to write.
// One server runs at a time, so none works in the background of another's figures.
func (s *Session) freshServer(p profile) (*server, error) {
	if s.server == nil || s.server.profile != p {
		if err := s.stopServer(); err != nil {
			return nil, err
		}
		started, err := restoretest.Start(restoretest.Config{Version: s.config.Store.Version, Settings: p.settings(), TCP: p.roundTrip > 0})
		if err != nil {
			return nil, err
		}
		s.server = &server{Server: started, profile: p}
		if err := s.server.attach(); err != nil {
			return nil, errors.Join(err, s.stopServer())
		}
	}
	_, err := s.server.Exec("postgres", fmt.Sprintf("DROP DATABASE IF EXISTS %s (FORCE); CREATE DATABASE %[1]s; CHECKPOINT", targetDatabase))
	return s.server, err
}

// attach finds the postmaster, and puts the proxy in front of it if the profile has one.
func (srv *server) attach() error {
	answer, err := srv.Exec("postgres", `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1), current_setting('port')`)
	if err != nil {
		return err
	}
	pid, port, _ := strings.Cut(answer, "|")
	srv.postmaster, err = strconv.Atoi(strings.TrimSpace(pid))
	if err != nil {
		return err
	}
	if srv.profile.roundTrip > 0 {
		srv.proxy, err = latency.Start(net.JoinHostPort("127.0.0.1", port), srv.profile.roundTrip)
	}
	return err
}

func (s *Session) stopServer() error {
	srv := s.server
	if srv == nil {
		return nil
	}
	s.server = nil
	var err error
	if srv.proxy != nil {
		err = srv.proxy.Close()
	}
	return errors.Join(err, srv.Close())
}
