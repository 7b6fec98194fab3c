package restore_test

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const (
	utf8Mark   = "\xef\xbb\xbf"
	unlabelled = "TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'"
)

func withCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func inUTF16(t *testing.T, text string) string {
	t.Helper()
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	restoretest.Require(t, err)
	return saved
}

func readAs(t *testing.T, page encoding.Encoding, text string) string {
	t.Helper()
	read, err := page.NewDecoder().String(text)
	restoretest.Require(t, err)
	return read
}

func TestCarriageReturnsInValuesAreTheSources(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE TABLE note (id int, body text); INSERT INTO note VALUES (1, E'a\r\nb'), (2, E'é\nd')`)
	dump := readFile(t, source.dump(t, "-Fp", "--inserts"))
	const create, second = "CREATE TABLE note (id int, body text);\r\n", "INSERT INTO public.note VALUES (2, 'é\nd');\r\n"
	const first = "INSERT INTO public.note VALUES (1, 'a\r\nb');\r\n"
	db := newDatabase(t, source.server)
	for name, text := range map[string]string{
		"hand-written":            create + first + second,
		"with a mark":             utf8Mark + create + first + second,
		"in UTF-16":               inUTF16(t, create+first+second),
		"as CSV":                  create + "COPY note FROM stdin CSV;\r\n1,\"a\r\nb\"\r\n2,\"é\nd\"\r\n\\.\r\n",
		"a converted dump":        withCRLF(dump),
		"converted, in UTF-16":    inUTF16(t, withCRLF(dump)),
		"converted, after a line": "SET work_mem = '5MB';\n" + withCRLF(dump),
		"a line ahead of a dump":  "-- restored by hand\r\n" + dump,
		"mixed line ends":         strings.Replace(withCRLF(strings.ReplaceAll(dump, "a\r\nb", "a\nb")), "é\r\nd", "é\nd", 1),
		"SQL after a dump":        withCRLF(readFile(t, source.dump(t, "-Fp", "-s"))) + first + second,
	} {
		for _, w := range []way{oneJob, fromPipe} {
			if !fullRun() && choice(fmt.Sprint(name, w), 2) > 0 {
				continue
			}
			mustSucceed(t, plainOptions(t, db, saveScript(t, text), "", w))
			got := db.exec(t, "SELECT json_agg(encode(convert_to(body, 'UTF8'), 'hex') ORDER BY id) FROM note; DROP TABLE note")
			if !strings.Contains(got, `["610d0a62", "c3a90a64"]`) {
				t.Errorf("%s, %v: got %s", name, w, got)
			}
		}
	}
}

func TestTextThatAConsoleGarbledIsRefused(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE word AS SELECT 'WORDS'::text AS w")
	template := withCRLF(readFile(t, source.dump(t, "-Fp")))
	dumpOf := func(words, named string) string {
		return strings.NewReplacer("WORDS", words, "'UTF8'", "'"+named+"'").Replace(template)
	}
	dump, db := dumpOf("Grüße, naïve, 東京", "UTF8"), newDatabase(t, source.server)
	for cure, saved := range map[string]string{
		"iconv -f UTF-16 -t CP437": inUTF16(t, readAs(t, charmap.CodePage437, dump)),
		"iconv -f UTF-16 -t CP866": inUTF16(t, readAs(t, charmap.CodePage866, dumpOf("привет", "UTF8"))),
		"iconv -f UTF-16 -t CP850": inUTF16(t, readAs(t, charmap.CodePage850, dumpOf("caf\xe9", "LATIN1"))),
		"iconv -f UTF-8 -t CP850":  readAs(t, charmap.CodePage850, dump),
		"tail -c +4…-t CP1252":     utf8Mark + readAs(t, charmap.Windows1252, dumpOf("Grüße", "UTF8")),
		"pg_dump -f FILE":          inUTF16(t, readAs(t, simplifiedchinese.GBK, dumpOf("北京市朝阳区, 上海市", "UTF8"))),
	} {
		for _, w := range []way{oneJob, fromPipe} {
			_, verdict := restore.Verify(t.Context(), plainOptions(t, db, saveScript(t, saved), "", w))
			_, err := restore.Run(t.Context(), plainOptions(t, db, saveScript(t, saved), "", w))
			if !errors.Is(verdict, restore.ErrDamaged) || !errors.Is(err, restore.ErrDamaged) || !holds(err.Error(), cure) {
				t.Errorf("%s, %v: got %v and %v", cure, w, verdict, err)
			}
		}
	}
	db.want(t, "SELECT to_regclass('word') IS NULL", "t")

	for _, c := range []struct{ words, named, stated string }{
		{"Grüße, naïve, 東京", "UTF8", ""}, {"тип", "UTF8", ""}, {"北京市朝阳区, 上海市", "UTF8", ""}, {"café", "LATIN1", ""}, {"cafÃ© is not café", "UTF8", ""}, {"cafÃ©", "UTF8", "utf-8"},
	} {
		o := flagged(t, db, saveScript(t, inUTF16(t, dumpOf(c.words, c.named))), "")
		o.Source.Encoding = c.stated
		foreseen(t, o).ended(t, false)
		db.want(t, "\\encoding UTF8\nTABLE word; DROP TABLE word", c.words)
	}
}

func TestTheCommandInARefusalGivesGarbledTextBack(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("iconv"); err != nil {
		t.Skip("iconv is not installed")
	}
	db := sourceOf(t, "CREATE TABLE word AS SELECT 'WORDS'::text AS w")
	template := withCRLF(readFile(t, db.dump(t, "-Fp", "--clean")))
	saved := func(page encoding.Encoding, words, named string) string {
		return readAs(t, page, strings.NewReplacer("WORDS", words, "'UTF8'", "'"+named+"'").Replace(template))
	}
	const mixed = "Grüße, naïve, 東京"
	for _, c := range []struct{ path, want string }{
		{saveScript(t, inUTF16(t, saved(charmap.CodePage437, mixed, "UTF8"))), mixed},
		{saveScript(t, inUTF16(t, saved(charmap.CodePage866, "привет", "UTF8"))), "привет"},
		{saveScript(t, inUTF16(t, saved(charmap.CodePage850, "caf\xe9", "LATIN1"))), "café"},
		{saveScript(t, saved(charmap.CodePage850, mixed, "UTF8")), mixed},
		{saveScript(t, utf8Mark+saved(charmap.Windows1252, "Grüße", "UTF8")), "Grüße"},
		{gzipped(t, saveScript(t, utf8Mark+saved(charmap.CodePage852, "Łódź, žluťoučký", "UTF8"))), "Łódź, žluťoučký"},
	} {
		o := flagged(t, db, c.path, "")
		_, refusal := restore.Run(t.Context(), o)
		_, command, _ := strings.Cut(fmt.Sprint(refusal), "this gives the text back: ")
		command, found := strings.CutSuffix(command, " | pgrush OPTIONS")
		if !found {
			t.Fatalf("%s: got %v", c.want, refusal)
		}
		cured, err := exec.CommandContext(t.Context(), "sh", "-c", command).Output()
		restoretest.Require(t, err)
		o.Source = piped(t, string(cured))
		mustSucceed(t, o)
		db.want(t, "\\encoding UTF8\nTABLE word", c.want)
	}
}

func TestUnlabelledTextIsAnErrorUnlessItsEncodingIsStated(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	source := newDatabase(t, s, unlabelled)
	source.exec(t, "\\encoding SQL_ASCII\nCREATE TABLE note (body text); INSERT INTO note VALUES ('caf\xe9'); COMMENT ON TABLE note IS 'caf\xe9'")
	dump := func(flags ...string) string { return source.dump(t, append(flags, "-ESQL_ASCII")...) }
	const stored = `SELECT count(*) || ' ' || (obj_description('note'::regclass) IS NOT DISTINCT FROM U&'caf\00e9') FROM note WHERE body = U&'caf\00e9' OR length(body) <> 4`
	db := newDatabase(t, s)
	for name, path := range map[string]string{
		"an archive": dump("-Fc"), "plain": dump("-Fp"), "INSERTs": dump("-Fp", "--inserts"), "edited": saveScript(t, "SELECT 1;\n"+readFile(t, dump("-Fp"))),
	} {
		o := flagged(t, db, path, "")
		if report := mustRun(t, o); len(report.Errors) != 2 || report.Errors[0].SQLState != "22021" {
			t.Errorf("%s: the errors are %+v", name, report.Errors)
		}
		db.want(t, "SELECT count(*) FROM note; DROP TABLE note", "0")

		o.Source.Encoding = "iso-8859-1"
		foreseen(t, o).warned(t).ended(t, false)
		db.want(t, stored+"; DROP TABLE note", "1 true")

		var script strings.Builder
		_, err := restore.Script(t.Context(), &script, restore.Options{Source: o.Source})
		if err != nil || strings.Contains(script.String(), "SQL_ASCII") || !strings.Contains(script.String(), "client_encoding = 'LATIN1'") {
			t.Errorf("%s: got %v and the script\n%s", name, err, &script)
		}
		o.Source.Encoding = "SJIS"
		wantRefusal(t, o, "cannot be read as SJIS")
	}
}

func TestAStatedEncodingThatCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	part := func(named string) string {
		return "--\n-- PostgreSQL database dump\n--\nSET client_encoding = '" + named + "';\nCREATE TABLE t ();\n--\n-- PostgreSQL database dump complete\n--\n"
	}
	for _, c := range []struct{ script, stated, want string }{
		{part("UTF8"), "klingon", "does not know"},
		{inUTF16(t, part("UTF8")), "LATIN1", "UTF-16"},
		{part("SQL_ASCII") + part("UTF8"), "LATIN1", "restore each dump by itself"},
		{"-- PostgreSQL database cluster dump\n" + part("UTF8") + part("SQL_ASCII"), "LATIN1", "--from-database"},
	} {
		_, err := restore.List(t.Context(), io.Discard, restore.Options{Source: restore.Source{Path: saveScript(t, c.script), Encoding: c.stated}})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestResumeNeedsTheSameStatedEncoding(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE a AS SELECT 'x'::text AS v; CREATE TABLE b AS TABLE a")
	for _, format := range []string{"-Fc", "-Fp"} {
		o := resumable(newDatabase(t, source.server).url(), source.dump(t, format), "")
		o.Source.Encoding = "LATIN1"
		stopAt(t, o, `processing data for table "public.b"`)
		o.Source.Encoding = "LATIN2"
		wantRefusal(t, o, "unfinished restore")
		o.Source.Encoding = "latin1"
		mustSucceed(t, o)
	}
}
