package pages

import (
	"encoding/binary"
	"strconv"
	"unicode/utf8"

	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// catalogVersions holds that of each release whose pages are known. A fork that changes the catalog has another.
var catalogVersions = map[int]string{13: "202007201", 14: "202107181", 15: "202209061", 16: "202307071", 17: "202406281", 18: "202506291"}

// knowsVersion reports whether pages are written for a major version.
func knowsVersion(major int) bool { return catalogVersions[major] != "" }

const serverSQL = `SELECT catalog_version_no,
	version() LIKE 'PostgreSQL %' AND max_data_alignment = 8 AND database_block_size = 8192 AND blocks_per_segment = 131072
		AND max_toast_chunk_size = 1996 AND max_index_columns = 32,
	current_setting('data_checksums') = 'on', current_setting('is_superuser') = 'on',
	current_setting('server_encoding'), current_setting('client_encoding'), pg_encoding_max_length(pg_char_to_encoding(current_setting('server_encoding'))),
	current_setting('IntervalStyle') <> 'sql_standard' AND current_setting('array_nulls') = 'on'
FROM pg_control_system(), pg_control_init()`

// server is what a session's server, and its settings, mean for pages.
type server struct {
	value.Server
	checksums bool
	// isValid reports whether some text would be stored as it is.
	isValid func([]byte) bool
}

// inspect asks about the server, and runs some queries of the caller's in the same round trip.
func inspect(s *session.Session, queries ...string) (*server, []catalog.Rows, error) {
	major := s.Server().Major()
	if !knowsVersion(major) {
		return nil, nil, doubt(reasonVersion)
	}
	answers, err := s.Inspect(append(queries, serverSQL)...)
	if err != nil {
		return nil, nil, err
	}
	row := answers[len(queries)][0]
	switch {
	case row[0] != catalogVersions[major] || row[1] != "t" || binary.NativeEndian.Uint16([]byte{1, 0}) != 1:
		return nil, nil, doubt("the server is a fork, or is built with other sizes")
	case row[3] != "t":
		return nil, nil, doubt("the session is not a superuser's")
	case row[7] != "t":
		return nil, nil, doubt("IntervalStyle or array_nulls changes what values mean")
	}
	srv := &server{Server: value.Server{Major: major, UTF8: row[4] == "UTF8"}, checksums: row[2] == "t", isValid: value.IsASCII}
	switch unconverted := row[4] == row[5] || row[5] == "SQL_ASCII"; {
	case unconverted && srv.UTF8:
		srv.isValid = utf8.Valid
	case unconverted && row[6] == "1":
		srv.isValid = func([]byte) bool { return true }
	}
	return srv, answers, nil
}

// number reads one from the catalog. NULL is 0.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func oidOf(text string) uint32 {
	n, _ := strconv.ParseUint(text, 10, 32)
	return uint32(n)
}

// optionSQL gives one of the options of the relation c, or NULL.
func optionSQL(name string) string {
	return "(SELECT option_value FROM pg_options_to_table(c.reloptions) WHERE option_name = '" + name + "')"
}
