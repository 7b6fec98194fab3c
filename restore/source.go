package restore

import (
	"context"
	"io"
	"runtime"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/input"
)

// Source names an archive and tunes how it is read.
type Source struct {
	// Path is a file, a named pipe, a directory, or an http://, https:// or s3://
	// URL; for the last, import package s3. If Path is empty, Reader is read.
	Path string
	// A Read that blocks may outlast the run; closing the Reader ends it.
	Reader io.Reader
	// Format is detected when zero.
	Format archive.Format
	// ArchivesOnly refuses plain SQL as pg_restore does, unless Format asks for it.
	ArchivesOnly bool
	// IO tunes reading. Its Memory is the budget for all of a run's data buffers.
	IO readahead.Config
	// ExactLocate follows every chunk header of an archive that lacks offsets.
	ExactLocate bool
}

// open reads the archive's table of contents. The caller closes the archive.
func (o *Options) open(ctx context.Context) (*input.Archive, error) {
	return input.Open(ctx, input.Config{
		Path:         o.Source.Path,
		Reader:       o.Source.Reader,
		Format:       o.Source.Format,
		ArchivesOnly: o.Source.ArchivesOnly,
		IO:           o.Source.IO,
		ExactLocate:  o.Source.ExactLocate,
		Jobs:         o.readers(),
		DecodeBound:  o.decodeBound,
		TOCOnly:      o.listOnly || o.Select.NoData,
		OnePass:      o.readsOnly && o.Select.UseList == "",
		Info:         o.info,
		Warn:         func(message string) { o.warn(message, "") },
	})
}

// readers is how many entries are likely to be read at once.
func (o *Options) readers() int {
	if o.Load.Jobs == AutoJobs {
		return runtime.GOMAXPROCS(0)
	}
	return max(o.Load.Jobs, 1)
}

func ioReport(stats input.Stats) IOReport {
	return IOReport{
		Backend:      stats.Backend,
		Reads:        stats.Reads,
		BytesRead:    stats.BytesRead,
		BytesUsed:    stats.BytesUsed,
		GapsAbsorbed: stats.GapsAbsorbed,
		Hints:        stats.Hints,
		Requests:     stats.Requests,
		Retries:      stats.Retries,
		WaitSeconds:  stats.Wait.Seconds(),
	}
}
