package restore

import (
	"context"
	"fmt"
	"io"
	"runtime"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Source names an archive and tunes how it is read.
type Source struct {
	// Path is a file, a named pipe, a directory, or an http://, https:// or s3://
	// URL; for the last, import package s3. If Path is empty, Reader is read.
	Path string
	// A Read that blocks may outlast the run; closing the Reader ends it.
	Reader io.Reader
	// Latest takes Path for a folder or an S3 prefix, and reads the newest dump there.
	// Under Load.Resume it reads the one that the target's ledger began.
	Latest bool
	// Member names the dump in a zip or a tar. It is needed only if there are several.
	Member string
	// Format is detected when zero.
	Format archive.Format
	// ArchivesOnly refuses plain SQL as pg_restore does, unless Format asks for it.
	ArchivesOnly bool
	// Encoding, if set, is the true encoding of the dump's text, by a name that PostgreSQL
	// knows. It takes the place of the one that the dump names, and the server converts from it.
	Encoding string
	// IO tunes reading. Its Memory is the budget for all of a run's data buffers.
	IO readahead.Config
	// ExactLocate follows every chunk header of an archive that lacks offsets.
	ExactLocate bool
}

// statedEncoding returns nil if Encoding is empty.
func (s *Source) statedEncoding() (*sqltext.Encoding, error) {
	if s.Encoding == "" {
		return nil, nil
	}
	encoding, known := sqltext.LookupEncoding(s.Encoding)
	if !known {
		return nil, fmt.Errorf("option --encoding does not know %q; use one of PostgreSQL's names, such as UTF8, LATIN1 or WIN1252", s.Encoding)
	}
	return &encoding, nil
}

// readers is how many entries are likely to be read at once.
func (o *Options) readers() int {
	if o.Load.Jobs < 0 {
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

// openInput reads the archive's table of contents. The caller closes the archive.
func (j *job) openInput(ctx context.Context) (*input.Archive, error) {
	o, purpose := &j.Options, j.purpose
	encoding, err := o.Source.statedEncoding()
	if err != nil {
		return nil, err
	}
	stated := plain.Stated{Encoding: encoding, OneDatabase: o.Select.FromDatabase != "", SearchPath: o.Statements.SearchPath, HasMasks: len(o.Mask.Rules) > 0}
	if purpose == dump.Comparing {
		stated.Schema = "public" // no server will look the names up
	}
	return input.Open(ctx, input.Config{
		Stated:       stated,
		Path:         j.path,
		Member:       o.Source.Member,
		Keys:         j.keys,
		Reader:       o.Source.Reader,
		Format:       o.Source.Format,
		ArchivesOnly: o.Source.ArchivesOnly,
		IO:           o.Source.IO,
		ExactLocate:  o.Source.ExactLocate,
		Jobs:         o.readers(),
		DecodeBound:  purpose == dump.Scripting,
		TOCOnly:      purpose == dump.Listing || o.Select.NoData,
		OnePass:      purpose != dump.Restoring && purpose != dump.Comparing && o.Select.UseList == "",
		Checksum:     j.report != nil && j.report.Drill != nil,
		Info:         o.info,
		Warn:         func(message string) { o.warn(message, "") },
	})
}

// encodingName is the same for all spellings of Encoding.
func (s *Source) encodingName() string {
	if encoding, _ := s.statedEncoding(); encoding != nil {
		return encoding.Name()
	}
	return s.Encoding
}
