// Package sniff tells from an input's first bytes what it is.
//
// Names and suffixes say little about a backup that has been copied around.
// [Recognise] knows the kinds of input that can be read. For anything else it
// returns an error that says what the input is instead, and what to do about it.
package sniff

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// Content is a kind of input.
type Content uint8

const (
	// TOC starts with a table of contents: a custom archive, or a toc.dat.
	TOC Content = iota + 1
	Tar
	Zip
	// Wrapped is some other input inside a wrapper.
	Wrapped
	// SQL is a script for psql.
	SQL
)

const (
	// sampleSize bytes at the start of a bad input are searched for the cause.
	sampleSize = 16 << 10

	// TarBlockSize is the length of a tar header.
	TarBlockSize = 512
	// The bounds of a tar header's checksum field.
	checksumStart, checksumEnd = 148, 156
)

var archiveMagic = []byte("PGDMP")

// Recognise returns what in holds, and the wrapper if that is Wrapped. It waits
// for no more bytes than it needs, and consumes none.
func Recognise(in *stream.Cursor, origin Origin) (Content, *wrapper.Wrapper, error) {
	start, err := in.Peek(len(archiveMagic) + 1)
	if bytes.HasPrefix(start, archiveMagic) && (len(start) == len(archiveMagic) || start[len(archiveMagic)] < ' ') {
		return TOC, nil, nil
	}
	if bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("PK\x05\x06")) { // the second holds no file
		return Zip, nil, nil
	}
	if err == nil {
		start, err = in.Peek(wrapper.MagicSize)
	}
	if w := wrapper.Match(start); w != nil {
		return Wrapped, w, nil
	}
	if err == nil {
		start, err = in.Peek(TarBlockSize)
	}
	if isTarHeader(start) {
		return Tar, nil, nil
	}
	if err == nil {
		start, err = in.Peek(sampleSize)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, nil, fmt.Errorf("could not read the input: %w", err)
	}
	sample := start[:min(len(start), sampleSize)]
	if isScript(sample) {
		return SQL, nil, nil
	}
	return 0, nil, origin.explainMistake(sample)
}

// scriptLine is compiled on first use, since a run on an archive never needs it.
var scriptLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^[ \t]*(--|/\*|\\[a-z!]|(BEGIN|COMMIT|VACUUM|ANALYZE|CHECKPOINT)\b|` +
		`(SET|RESET|CREATE|ALTER|DROP|INSERT|UPDATE|DELETE|MERGE|COPY|SELECT|WITH|GRANT|REVOKE|COMMENT|TRUNCATE|DO|CALL|START|REFRESH)\s)`)
})

// isScript reports whether sample is text with a line that starts as SQL does.
func isScript(sample []byte) bool {
	text, _ := io.ReadAll(psql.Decode(bytes.NewReader(sample))) // memory cannot fail
	// In a dump, the reader can say on which line a zero byte is.
	isText := bytes.IndexByte(text, 0) < 0 || bytes.HasPrefix(text, []byte("--\n-- PostgreSQL database")) ||
		bytes.HasPrefix(text, []byte("--\r\n-- PostgreSQL database"))
	return isText && !endsLinesWithCR(text) && !bytes.Contains(text, []byte("PGDMP\x01")) && scriptLine().Match(text) &&
		!slices.ContainsFunc(otherFormats, func(other otherFormat) bool { return bytes.HasPrefix(text, []byte(other.magic)) })
}

func endsLinesWithCR(text []byte) bool {
	return bytes.IndexByte(text, '\n') < 0 && bytes.Count(text, []byte{'\r'}) > 1
}

func isTarHeader(block []byte) bool {
	if len(block) < TarBlockSize {
		return false
	}
	want, err := strconv.ParseUint(strings.Trim(string(block[checksumStart:checksumEnd]), " \x00"), 8, 32)
	var sum uint64
	for i, b := range block[:TarBlockSize] {
		if checksumStart <= i && i < checksumEnd {
			b = ' '
		}
		sum += uint64(b)
	}
	return err == nil && sum == want
}

// WrittenByPgDump reports whether the Tar at in is pg_dump's own, whose members
// are in the order of the table of contents. pg_dump ends the checksum field with
// a digit and a space, where tar programs put a zero byte, and always names the same owner.
func WrittenByPgDump(in *stream.Cursor) bool {
	const ownerStart = 265
	header, err := in.Peek(TarBlockSize)
	return err == nil && bytes.HasPrefix(header, []byte("toc.dat\x00")) && bytes.HasPrefix(header[ownerStart:], []byte("postgres\x00")) &&
		header[checksumEnd-2] >= '0' && header[checksumEnd-1] == ' '
}

// A Sampler keeps the first bytes that are read through it, for [Origin.ExplainDamage].
type Sampler struct {
	reader io.Reader
	start  []byte
}

func NewSampler(r io.Reader) *Sampler { return &Sampler{reader: r} }

func (s *Sampler) Read(p []byte) (int, error) {
	n, err := s.reader.Read(p)
	s.start = append(s.start, p[:min(n, sampleSize-len(s.start))]...)
	return n, err
}
