package sniff

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
)

// crlfError gives the command that takes the carriage returns out again, after
// any other filters. It is exact: a CR LF in the archive has become CR CR LF.
func (o Origin) crlfError(filters ...string) error {
	const script = `'s/\r\n/\n/'`
	cure := o.pipeline(append(filters, "perl -pe "+script, "pgrush OPTIONS")...)
	if o.Directory && o.Path != "" {
		cure = "keep a copy, and run perl -pi -e " + script + " " + o.shellName() + "/*"
	}
	return diag.Damagef(`every line feed in the archive has had a carriage return put before it, as "docker exec -t", "ssh -t" and text-mode transfers do; `+
		`this gives back every byte: %s`, cure)
}

// hasCRLF reports whether a terminal has translated the line ends of sample.
// Binary data has too many bare line feeds to look like that by chance.
func hasCRLF(sample []byte) bool {
	lines := bytes.Count(sample, []byte("\n"))
	return lines >= 2 && bytes.Count(sample, []byte("\r\n")) == lines
}

// ExplainDamage adds the cause or the cure to err, where the input's first bytes show one.
func (o Origin) ExplainDamage(sample *Sampler, err error) error {
	if version, ok := errors.AsType[*archive.VersionError](err); ok {
		if version.Version > archive.Version1_16 {
			return fmt.Errorf("%w; use a newer pgrush, or the pg_restore that came with that pg_dump", version)
		}
		return fmt.Errorf("%w; use pg_restore", version)
	}
	if hasCRLF(sample.start) && errors.Is(err, diag.ErrDamaged) {
		return explained{advice: o.crlfError(), cause: err}
	}
	return err
}

// explained is an error whose text is advice alone, so that a command at its end can be pasted.
type explained struct{ advice, cause error }

func (e explained) Error() string   { return e.advice.Error() }
func (e explained) Unwrap() []error { return []error{e.advice, e.cause} }

// otherFormat is packed in a way that has to be undone first.
type otherFormat struct{ magic, name, cure string }

var otherFormats = []otherFormat{
	{"7z\xbc\xaf\x27\x1c", "a 7-Zip file", "unpack it with 7z"},
	{"Rar!\x1a\x07", "a RAR file", "unpack it with unrar"},
	{"Salted__", "encrypted with openssl", "decrypt it"},
	{"-----BEGIN PGP", "a key or a signed text of GnuPG", "name the dump itself"},
	{"version https://git-lfs", "a Git LFS pointer", `fetch the archive itself with "git lfs pull"`},
}

// explainMistake says what an input that is no archive is instead.
func (o Origin) explainMistake(sample []byte) error {
	if len(sample) == 0 {
		return diag.Damagef("the input is empty; check that pg_dump succeeded and that the file was copied whole")
	}
	if len(bytes.TrimLeft(sample, "\x00")) == 0 {
		return diag.Damagef("%w: the input starts with nothing but zero bytes, as a file does whose copy never finished; copy it again", archive.ErrNotArchive)
	}
	if text, ok := narrowUTF16(sample); ok {
		if bytes.HasPrefix(text, archiveMagic) || !isScript(text) {
			return diag.Damagef(`the input was re-encoded as UTF-16, as PowerShell's ">" does, which destroys an archive; ` +
				`dump again with "pg_dump -f FILE" instead of redirecting its output`)
		}
		return fmt.Errorf("the input is SQL in UTF-16 without a byte order mark; convert it: %s", o.pipeline("iconv -f UTF-16LE -t UTF-8", "pgrush OPTIONS"))
	}
	sample, hadBOM := bytes.CutPrefix(sample, []byte("\xef\xbb\xbf"))
	at := bytes.Index(sample, []byte("PGDMP\x01"))
	for _, other := range otherFormats {
		if bytes.HasPrefix(sample, []byte(other.magic)) {
			return fmt.Errorf("%w: the input is %s; %s", archive.ErrNotArchive, other.name, other.cure)
		}
	}
	if at == 0 && hadBOM {
		return diag.Damagef(`the archive was re-encoded as UTF-8 text, as PowerShell and editors do, which destroys it; dump again with "pg_dump -f FILE"`)
	}
	if endsLinesWithCR(sample) && scriptLine().Match(sample) {
		return fmt.Errorf("the input is SQL whose lines end in carriage returns alone; convert it: %s", o.pipeline(`perl -pe 's/\r/\n/g'`, "pgrush OPTIONS"))
	}
	if tarAt := indexTar(sample); tarAt >= 0 { // its toc.dat starts like a custom archive
		at = tarAt
	}
	if hadBOM && at > 0 {
		at += 3
	}
	text, _, hasZero := bytes.Cut(sample, []byte{0})
	switch {
	case at > 0 && hasCRLF(sample):
		return fmt.Errorf("%d bytes of text come before the archive, and %w", at, o.crlfError(fmt.Sprintf("tail -c +%d", at+1)))
	case at > 0:
		return diag.Damagef("%d bytes of text come before the archive, starting %q; keep messages and prompts out of pg_dump's output, "+
			"or skip them: %s", at, firstLine(sample[:at]), o.pipeline(fmt.Sprintf("tail -c +%d", at+1), "pgrush OPTIONS"))
	case hasZero && utf8.Valid(text) && scriptLine().Match(text):
		return diag.Damagef("the input starts as SQL, but line %d holds a zero byte, so the file is damaged; get a sound copy of it", 1+bytes.Count(text, []byte("\n")))
	case bytes.HasPrefix(archiveMagic, sample), bytes.HasPrefix(sample, []byte("toc.dat\x00")) && len(sample) < TarBlockSize:
		return fmt.Errorf("%w, after only %d bytes", stream.ErrCut, len(sample))
	}
	return fmt.Errorf("%w: the input starts %q; pgrush reads what pg_dump writes, and other SQL scripts", archive.ErrNotArchive, firstLine(sample))
}

// indexTar returns the offset of pg_dump's first tar header in sample, or -1.
func indexTar(sample []byte) int {
	if at := bytes.Index(sample, []byte("toc.dat\x00")); at >= 0 && isTarHeader(sample[at:]) {
		return at
	}
	return -1
}

func firstLine(sample []byte) []byte {
	line, _, _ := bytes.Cut(bytes.TrimLeft(sample, "\r\n"), []byte("\n"))
	return line[:min(len(line), 60)]
}

// narrowUTF16 returns the low byte of each character, if sample is UTF-16.
func narrowUTF16(sample []byte) (text []byte, ok bool) {
	var first int
	switch {
	case bytes.HasPrefix(sample, []byte("\xff\xfe")):
		first = 2
	case bytes.HasPrefix(sample, []byte("\xfe\xff")):
		first = 3
	case bytes.HasPrefix(sample, []byte("P\x00G\x00D\x00")), bytes.HasPrefix(sample, []byte("-\x00-\x00")):
	default:
		return nil, false
	}
	for i := first; i < len(sample); i += 2 {
		text = append(text, sample[i])
	}
	return text, true
}
