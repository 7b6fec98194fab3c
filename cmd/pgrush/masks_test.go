//go:build unix

package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/pgrush/pgrush/restore/restoretest"
)

const peopleSQL = `CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN code AS varchar(10) NOT NULL;
CREATE TABLE people (id int PRIMARY KEY, email citext UNIQUE, phone char(12), ticket code, land char(2), born date, feels mood, pay numeric(5, 2), home point,
	"odd.=" text, initial text GENERATED ALWAYS AS (left(phone, 1)) STORED);
INSERT INTO people SELECT g, 'Real' || g || '@example.org', '555-' || g, 'real' || g, 'de', '2000-01-01', 'sad', 1, '(1,1)', 'real' FROM generate_series(1, 500) g;
CREATE TABLE calls (phone text, email varchar(24), ticket text); INSERT INTO calls SELECT phone, lower(email), ticket FROM people;
CREATE TABLE mails (email citext REFERENCES people (email)); INSERT INTO mails SELECT upper(email) FROM people;
CREATE TABLE areas (zip text, street text) PARTITION BY LIST (zip); CREATE TABLE north PARTITION OF areas FOR VALUES IN ('1'); INSERT INTO areas VALUES ('1', 'real');`

func masks(rules ...string) (options []string) {
	for _, rule := range rules {
		options = append(options, "--mask="+rule)
	}
	return options
}

const tablesSQL = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"

func TestMasksKeepJoinsAndFitTheirColumns(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, peopleSQL, format)
		file := s.file("\uFEFF# people\r\npeople.email=email\r\n\r\n mails.email = email\r\ncalls.email=email\r\npeople.\"odd.=\"=value:a\t\\N")
		options := append(masks("people.phone=hash", "calls.phone=hash", "people.ticket=hash", "calls.ticket=hash", "people.land=hash",
			"people.born=value:1970-01-01", "people.feels=value:glad", "people.pay=value:0", "people.home=value:(0,0)", "areas.street=null"), "--mask-file="+file)
		s.restore(append(options, "--mask-key="+s.file("secret\n"))...).exits(0)
		s.wantRows(`SELECT count(*), count(DISTINCT p.phone), count(DISTINCT p.ticket), min(born), min(feels::text), min(pay), min(home::text), min("odd.="),
			count(*) FILTER (WHERE (p, c, m)::text ~* 'real|555-'), (SELECT count(street) FROM north)
			FROM people p JOIN calls c ON (c.phone, c.ticket, c.email) = (p.phone::text, p.ticket::text, lower(p.email)) JOIN mails m ON m.email = p.email`,
			"500|500|500|1970-01-01|glad|0.00|(0,0)|a\t\\N|0|0")

		const sample = "SELECT email FROM people WHERE id = 1"
		first := s.sql(s.target, sample)
		for key, same := range map[string]bool{"--mask-key=" + s.file("\uFEFFsecret\r\n"): true, "--mask-key=" + s.file("other"): false, "--jobs=1": false} {
			s.target = s.newDatabase()
			if s.restore(append(options, key)...).exits(0); (s.sql(s.target, sample) == first) != same {
				t.Errorf("%s: got %s after %s", key, s.sql(s.target, sample), first)
			}
		}
	})
}

func TestMasksThatDoNotFitChangeNothing(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, peopleSQL, format)
		dump, err := os.ReadFile(s.archive)
		restoretest.Require(t, err)
		for rules, cause := range map[string]string{
			"people.mail=null": "matches no column", "other.people.email=null": "matches no column", "People.email=null": "matches no column",
			"people.id=null": "it is NOT NULL", "people.ticket=null": "it is NOT NULL", "people.born=hash": "its type is date",
			"people.phone=email": "an address takes 16", "people.land=value:abc": "use a shorter text", "people.initial=null": "it is generated",
			"people.born=value:never": "invalid input syntax", "people.pay=value:1000": "overflow", "people.feels=value:mad": "type public.mood",
			"people.phone=null people.phone=hash": "another mask", "areas.zip=hash": "is partitioned by it",
			"people.email=email": "not masked alike", "mails.email=hash": "not masked alike", "people.email=email mails.email=hash": "not masked alike",
			"people.email=value:x mails.email=null": "only once",
			"people.email=scramble":                 "the rule must be", "email=null": "write a mask as",
		} {
			s.stdin = nil
			s.restore(masks(strings.Fields(rules)...)...).exits(1).says(cause)
			// Plain SQL shows these only with the rows, or after them.
			if s.stdin = dump; !slices.Contains([]string{"not masked alike", "is partitioned by it", "only once"}, cause) {
				s.restore(masks(strings.Fields(rules)...)...).exits(1).says(cause)
			}
		}
		s.stdin = nil
		s.dryRun("--mask-file=" + s.file("# nothing yet\n")).exits(1).says("it has no mask")
		s.dryRun("--mask-file=" + s.file("\nhunter2\n")).exits(1).says("line 2").omits("hunter2")
		s.dryRun("--mask=people.land=hash", "--mask-key="+s.file("\n")).exits(1).says("openssl rand")
		s.wantRows(tablesSQL, "0")
	})
}

func TestRowsThatCannotBeMaskedChangeNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, peopleSQL, "--inserts")
	s.restore("--mask=calls.phone=hash").exits(1).says("INSERT statements")
	s.dump("-Fp", "--inserts")
	s.restore("--mask=areas.street=hash").exits(1).says(`"public.north" are INSERT statements`)

	s.dump("-Fp")
	dump, err := os.ReadFile(s.archive)
	restoretest.Require(t, err)
	const end, columns = "--\n-- PostgreSQL database dump complete", "COPY public.calls (phone, email, ticket) FROM stdin"
	for _, edit := range [][3]string{
		{end, "INSERT INTO public.calls VALUES ('real');\n" + end, "INSERT statements"},
		{end, "INSERT INTO calls SELECT 'real';\n" + end, "unmasked values"},
		{end, "UPDATE public.calls SET phone = 'real';\n" + end, "unmasked values"},
		{end, "BEGIN;\nCOPY calls FROM stdin;\nreal\t\\N\t\\N\n\\.\nCOMMIT;\n" + end, "unmasked values"},
		{end, "DO $$BEGIN EXECUTE 'SELECT'; END$$;\n" + end, "builds statements"},
		{columns, columns + " (FORMAT csv)", "has options"},
		{columns, "COPY public.calls FROM stdin", "no list of columns"},
		{columns, strings.Replace(columns, "phone", "mobile", 1), "does not list it"},
		{"\\.\n\n\n--\n-- Data for Name: mails;", "\n\n--\n-- Data for Name: mails;", "lack their last line"},
		{"555-400\treal400@example.org\t", "555-400 real400@example.org\t", "row 400 of table"},
	} {
		edited := strings.Replace(string(dump), edit[0], edit[1], 1)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write([]byte(edited))
		restoretest.Require(t, errors.Join(err, packer.Close()))
		for _, content := range []string{edited, packed.String()} {
			s.archive = s.file(content)
			s.restore("--mask=calls.phone=hash").exits(1).says(edit[2]).omits("555-")
		}
	}
	s.wantRows(tablesSQL, "0")

	// A pipe stops where it comes to the row.
	s.stdin = bytes.Replace(dump, []byte("555-400\treal400"), []byte("555-400 real400"), 1)
	s.restore("--mask=calls.phone=hash").exits(1).says("row 400 of table").omits("555-")
	s.wantRows("SELECT count(*) FROM calls", "0")
}

func TestMasksOfADumpWithoutSchemaGoByTheTarget(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, peopleSQL, "-s")
		s.restore().exits(0)
		s.sql(s.target, "ALTER TABLE calls ALTER phone TYPE varchar(8), ALTER ticket SET NOT NULL")
		s.dump(format)
		s.restore("-a", "--mask=calls.ticket=null").exits(1).says("it is NOT NULL")
		s.dump(format, "-a")
		s.restore("--mask=people.ticket=null").exits(1).says("it is NOT NULL")
		s.restore("--mask=people.email=email").exits(1).says("the target's foreign key", "not masked alike")
		s.restore("--mask=areas.zip=value:1").exits(1).says("is partitioned by it")
		out, err := exec.Command("pgrush", "--mask=calls.phone=hash", "-f-", s.archive).CombinedOutput()
		if err == nil || bytes.Contains(out, []byte("555-")) {
			t.Errorf("a script got rows of unknown type: %v", err)
		}

		s.stdin, err = os.ReadFile(s.archive)
		restoretest.Require(t, err)
		s.restore("--mask=calls.phone=hash", "--mask=persons.phone=hash").exits(1).says("matches no column")
		s.wantRows("SELECT count(*) FROM calls", "0")
		// Under a random key, a result may start with 555 by chance.
		s.restore(append(masks("calls.phone=hash", "people.phone=hash", "areas.street=value:x", "people.feels=value:glad"), "--mask-key="+s.file("secret"))...).exits(0)
		s.wantRows("SELECT count(*), min(feels::text), (SELECT street FROM north) FROM people p JOIN calls c ON c.phone = p.phone::text WHERE c.phone !~ '^555-'", "500|glad|x")
	})
}

func TestMasksRefuseRelativesThatTheyCannotPlace(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format string) {
		s := newScene(t, `CREATE TABLE users (email text PRIMARY KEY); CREATE TABLE admins (level int) INHERITS (users); CREATE TABLE orders (email text REFERENCES users);
			CREATE TABLE top (id int, note text) PARTITION BY LIST (id); CREATE TABLE middle PARTITION OF top DEFAULT PARTITION BY HASH (note);
			CREATE TABLE bottom PARTITION OF middle FOR VALUES WITH (MODULUS 1, REMAINDER 0); CREATE SCHEMA other; CREATE TABLE other.top (note int);
			INSERT INTO users VALUES ('real'); INSERT INTO admins VALUES ('real'); INSERT INTO orders VALUES ('real'), ('real'); INSERT INTO top VALUES (1, 'real'); ANALYZE`)
		script := func(dumpFlags string, options ...string) ending {
			s.dump(append(strings.Fields(dumpFlags), format)...)
			out, err := exec.Command("pgrush", append(options, "-f-", s.archive)...).CombinedOutput()
			t.Logf("%s", out)
			return ending{t: t, status: map[bool]int{true: 1}[err != nil], output: string(out)}.omits("real")
		}
		script("-a", "--mask=users.email=hash", "-t", "admins").exits(1).says("which type it has")
		script("-t public.top -t bottom", "--mask=top.note=hash").exits(1).says(`"public.bottom" is a child`)
		script("--load-via-partition-root -t *.top -t middle -t bottom", "--mask=top.note=hash", "-N", "other").exits(0)
		script("--load-via-partition-root -t public.top -t middle -t bottom", "--mask=top.id=value:2").exits(1).says("is partitioned by it")
		if strings.HasPrefix(s.sql("postgres", "SHOW server_version"), "18") {
			script("--statistics -t users -t orders", "--mask=users.email=hash", "--no-data").exits(1).says("not masked alike")
		}
	})
}
