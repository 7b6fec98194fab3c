package plain

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// maxSampleBytes bounds Survey.NonASCII.
const maxSampleBytes = 64 << 10

// Survey is what only the whole of a script tells of how it was saved.
type Survey struct {
	// CRLF holds the dumps whose line ends were all converted.
	CRLF Converted
	// NonASCII is the first of the text beyond ASCII, with a space after each run of it.
	NonASCII []byte
	// Named holds the encodings that the script sets, once each.
	Named []sqltext.Encoding
}

// NeedsSurvey reports whether a script that starts so may be pg_dump's output, changed on its way.
func NeedsSurvey(start []byte) bool {
	hasOpening := func(lineEnd string) bool {
		return bytes.Contains(start, []byte(dumpOpening+lineEnd)) || bytes.Contains(start, []byte(clusterOpening+lineEnd))
	}
	return psql.IsUTF16(start) || hasOpening("\r") || psql.HasMark(start) && hasOpening("")
}

// surveyor watches the pieces on their way to the lexer.
type surveyor struct {
	Survey
	source psql.Source
	err    error // of the source, which sticks

	offset int64
	last   byte // of the latest piece
	// changes holds the offsets of the line feeds that end a line in another way than the line before, where
	// the lexer has not come yet. The first line counts as following one that has a carriage return.
	changes []int64
	// bare says that the latest line of the source lacks a carriage return, and passedBare that the lexer's does.
	bare, passedBare bool

	depth     int // of opening comments
	dumpStart int64
	mixed     bool // a line of the current dump lacks a carriage return
}

// TakeSurvey reads a script through, after psql.Decode. Faults in its text are left for the Reader to find.
func TakeSurvey(source psql.Source, stated Stated) (*Survey, error) {
	s := &surveyor{source: source}
	script := psql.NewReader(s.next, stated.applyTo(psql.DefaultDialect()), 1)
	for e, err := script.Next(); err == nil; e, err = script.Next() {
		s.pass(e.Start)
		if e.Kind == psql.Comment {
			s.comment(e)
		}
		if encoding, ok := encodingSetBy(e.Setting); ok && !slices.ContainsFunc(s.Named, encoding.Is) {
			s.Named = append(s.Named, encoding)
		}
		script.SetDialect(stated.applyTo(script.Dialect()))
	}
	for s.err == nil {
		_, _ = s.next() // its error sticks
	}
	if s.err != io.EOF { //nolint:errorlint // a wrapped EOF is damage, not the end
		return nil, fmt.Errorf("could not read the script at byte %d: %w", s.offset, s.err)
	}
	if s.pass(s.offset); s.depth > 0 {
		s.endDump(math.MaxInt64)
	}
	return &s.Survey, nil
}

func (s *surveyor) next() (piece []byte, err error) {
	if piece, s.err = s.source(); s.err != nil || len(piece) == 0 {
		return piece, s.err
	}
	s.noteLineEnds(piece)
	s.sample(piece)
	s.offset, s.last = s.offset+int64(len(piece)), piece[len(piece)-1]
	return piece, nil
}

func (s *surveyor) noteLineEnds(piece []byte) {
	for at := 0; ; at++ {
		next := bytes.IndexByte(piece[at:], '\n')
		if next < 0 {
			return
		}
		at += next
		if bare := s.before(piece, at) != '\r'; bare != s.bare {
			s.changes, s.bare = append(s.changes, s.offset+int64(at)), bare
		}
	}
}

// before returns the byte ahead of an index, which may be in the previous piece.
func (s *surveyor) before(piece []byte, at int) byte {
	if at == 0 {
		return s.last
	}
	return piece[at-1]
}

// sample stops only between runs, so that no character is cut.
func (s *surveyor) sample(piece []byte) {
	for _, c := range piece {
		inRun := len(s.NonASCII) > 0 && s.NonASCII[len(s.NonASCII)-1] != ' '
		switch {
		case len(s.NonASCII) >= maxSampleBytes && !inRun:
			return
		case c >= utf8.RuneSelf:
			s.NonASCII = append(s.NonASCII, c)
		case inRun:
			s.NonASCII = append(s.NonASCII, ' ')
		}
	}
}

// pass accounts for the line feeds before an offset.
func (s *surveyor) pass(offset int64) {
	for len(s.changes) > 0 && s.changes[0] < offset {
		s.changes, s.passedBare = s.changes[1:], !s.passedBare
		s.mixed = s.mixed || s.passedBare
	}
}

func (s *surveyor) comment(e *psql.Element) {
	switch string(commentText(e.Text)) {
	case dumpOpening, clusterOpening:
		if s.depth++; s.depth == 1 {
			s.dumpStart, s.mixed = e.Start, s.passedBare // as the rule above the title ends
		}
	case dumpClosing, clusterClosing:
		if s.depth == 1 {
			s.endDump(e.End)
		}
		s.depth = max(s.depth-1, 0)
	}
}

func (s *surveyor) endDump(end int64) {
	if !s.mixed {
		s.CRLF = append(s.CRLF, extent{s.dumpStart, end})
	}
}
