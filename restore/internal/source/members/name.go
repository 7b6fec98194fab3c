package members

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
)

// DumpedName returns the name under which pg_dump wrote a table's data into a directory.
func DumpedName(toc *archive.TOC, e *archive.Entry) string {
	if int(toc.Compression) >= len(suffixes) {
		return e.FileName
	}
	return e.FileName + suffixes[toc.Compression].text
}

// CleanName gives one spelling to "./db/x", "/db/x" and the "db\x" that PowerShell writes.
func CleanName(name string) string {
	return cmp.Or(path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:], ".")
}

var directoryFile = regexp.MustCompile(`^(toc\.dat|(blob_)?\d+\.dat|blobs(_\d+)?\.toc)$`)

// MayBeInDirectory reports whether pg_dump names the files of a directory archive so.
func MayBeInDirectory(name string) bool { return directoryFile.MatchString(sniff.BareName(name)) }
