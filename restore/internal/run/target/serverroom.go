package target

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/run/room"
	"github.com/pgrush/pgrush/restore/internal/source"
)

const (
	// With tablespaces, it is not known which disk gets what.
	dataDirectorySQL = `SELECT setting FROM pg_catalog.pg_settings WHERE name = 'data_directory'
	AND pg_catalog.current_setting('is_superuser') = 'on' AND NOT EXISTS (SELECT FROM pg_catalog.pg_tablespace WHERE oid >= 16384)`
	modifiedSQL = `SELECT pg_catalog.date_part('epoch', modification)::bigint FROM pg_catalog.pg_stat_file('.')`
)

// Room is known only to a superuser of a server on this machine. A small dump is not worth the connections.
func (s *Server) Room(ctx context.Context, stored int64) room.Room {
	if dialer, err := s.dialer(); err != nil || !dialer.Local() || stored < source.LargeDump {
		return room.Room{}
	}
	// The run itself reports a server that cannot be reached.
	directory, _ := s.Ask(ctx, "", dataDirectorySQL)
	if len(directory) == 0 {
		return room.Room{}
	}
	// In a container, the server's path may lead to another directory here.
	path := filepath.Clean(directory[0][0])
	modified, _ := s.Ask(ctx, "", modifiedSQL)
	if info, err := os.Stat(path); err != nil || len(modified) == 0 || modified[0][0] != strconv.FormatInt(info.ModTime().Unix(), 10) {
		return room.Room{}
	}
	return room.At(path)
}
