package catalog

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// Server is what a connection finds before anything is set.
type Server struct {
	settings map[string]string
	// CommitPinned says that the user chose synchronous_commit for the connection.
	CommitPinned bool
	// SourcesKnown is false if pg_settings may not be read. CommitPinned is then unknown.
	SourcesKnown bool
}

// ReadServer reads the settings of a new connection.
func ReadServer(q Querier) (*Server, error) {
	rows, err := q.Query(`SELECT name, setting, source FROM pg_catalog.pg_settings`)
	sourcesKnown := err == nil
	if err != nil && !errors.Is(err, diag.ErrConnectionLost) {
		rows, err = q.Query("SHOW ALL")
	}
	if err != nil {
		return nil, fmt.Errorf("could not read the server's settings: %w", err)
	}
	s := &Server{settings: make(map[string]string, len(rows)), SourcesKnown: sourcesKnown}
	for _, row := range rows {
		s.settings[row[0]] = row[1]
		if row[0] == "synchronous_commit" {
			s.CommitPinned = row[2] == "client"
		}
	}
	return s, nil
}

// Knows reports whether the server has a setting.
func (s *Server) Knows(name string) bool {
	_, known := s.settings[name]
	return known || name == "role" // which pg_settings hides
}

// Text returns a setting, or "".
func (s *Server) Text(name string) string { return s.settings[name] }

// Number returns a numeric setting, or 0.
func (s *Server) Number(name string) int {
	n, _ := strconv.Atoi(s.settings[name])
	return n
}

// Major returns the major version; 9 stands for all of 9.x.
func (s *Server) Major() int { return s.Number("server_version_num") / 10000 }

// LockSlots returns the size of the lock table that all sessions share.
func (s *Server) LockSlots() int {
	return s.Number("max_locks_per_transaction") * s.Number("max_connections")
}

// DurableCommit returns the configured synchronous_commit, raised to one that flushes.
func (s *Server) DurableCommit() string {
	if level := s.settings["synchronous_commit"]; level != "off" {
		return level
	}
	return "local"
}

// Names runs a query for one column and returns its values as a set.
func Names(q Querier, sql string) (map[string]bool, error) {
	rows, err := q.Query(sql)
	names := make(map[string]bool, len(rows))
	for _, row := range rows {
		names[row[0]] = true
	}
	return names, err
}
