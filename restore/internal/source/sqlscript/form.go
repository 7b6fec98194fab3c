package sqlscript

import (
	"io"
	"unicode/utf8"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// Form is how a script's text is stored. The zero value is as pg_dump writes it.
type Form struct {
	Stated plain.Stated
	crlf   plain.Converted
}

// NeedsDecoding reports whether a script that starts so is not stored as it is to be read.
func (f Form) NeedsDecoding(start []byte) bool { return psql.HasMark(start) || len(f.crlf) > 0 }

func (f Form) decode(stored io.Reader) io.Reader { return f.crlf.Undo(psql.Decode(stored)) }

// Survey reads a script through to learn its form, and refuses one whose text has been garbled.
func (f *Form) Survey(start []byte, stored io.Reader, origin sniff.Origin) error {
	stated, unicode := f.Stated.Encoding, psql.DefaultDialect().Encoding
	if psql.IsUTF16(start) {
		if stated != nil && !stated.Is(unicode) {
			return diag.Refusef("the script is in UTF-16, as its byte order mark shows, so --encoding=%s cannot be true; leave it out", stated.Name())
		}
		f.Stated.Encoding = &unicode
	}
	survey, err := plain.TakeSurvey(psql.Source(stream.ReaderSource(psql.Decode(stored), decodedPiece)), f.Stated)
	if err != nil {
		return err
	}
	f.crlf = survey.CRLF
	if stated != nil || !f.NeedsDecoding(start) {
		return nil
	}
	// An editor that saves a dump as UTF-8 does not change the encoding that it names.
	if psql.HasMark(start) && len(survey.NonASCII) > 0 && utf8.Valid(survey.NonASCII) {
		f.Stated.Encoding = &unicode
	}
	return origin.CheckGarbling(start, survey.NonASCII, survey.Named)
}
