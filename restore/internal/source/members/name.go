package members

import "github.com/pgrush/pgrush/restore/archive"

// DumpedName returns the name under which pg_dump wrote a table's data into a directory.
func DumpedName(toc *archive.TOC, e *archive.Entry) string {
	if int(toc.Compression) >= len(suffixes) {
		return e.FileName
	}
	return e.FileName + suffixes[toc.Compression].text
}
