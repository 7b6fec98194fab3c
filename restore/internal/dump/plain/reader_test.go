package plain

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// read is what a Reader made of one entry.
type read struct {
	Name       string
	Statements []string
	Data       string
	Line       int64
}

// readAll reads a script in the pieces that cut chooses, and spoils each piece when it is done with.
func readAll(script string, cut func(left int) int) (all []read, entries []*Entry, err error) {
	var lent []byte
	r := NewReader(func() ([]byte, error) {
		clear(lent)
		if script == "" {
			return nil, io.EOF
		}
		lent = []byte(script[:min(cut(len(script)), len(script))])
		script = script[len(lent):]
		return lent, nil
	}, Stated{})
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all, entries, nil
		} else if err != nil {
			return all, entries, err
		}
		one := read{Name: fmt.Sprint("connect ", e.Connection.Database), Line: e.Text.Line}
		if e.TOC != nil {
			one.Name = e.TOC.Desc + " " + e.TOC.Namespace.String + "." + e.TOC.Tag
		}
		for _, s := range e.Text.Statements {
			one.Statements = append(one.Statements, s.SQL)
		}
		for e.HasData() {
			piece, err := r.Data()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return all, entries, err
			}
			one.Data += string(piece)
		}
		all, entries = append(all, one), append(entries, e)
	}
}

func whole(left int) int { return left }

func header(desc, tag string) string {
	return "\n--\n-- Name: " + strings.ReplaceAll(tag, "\n", " ") + "; Type: " + desc + "; Schema: s; Owner: o\n--\n\n"
}

const (
	opening = "--\n" + dumpOpening + "\n--\n"
	closing = "\n--\n" + dumpClosing + "\n--\n"
)

// lookalikes would each derail a reader that went by lines.
var lookalikes = []string{
	header("TABLE", "fake"), "\n-- Data for Name: x; Type: TABLE DATA; Schema: s; Owner: o\n", closing, "\n\\.\n", "\nCOPY s.x (a) FROM stdin;\n",
	"\n\\connect other\n", "\nSET search_path = x;\n", ";", "'", `"`, `\`, "$$", "$b", "--", "/*", "*/", "(", ")", " BEGIN ", "é", "x",
}

// forge writes a dump with lookalikes in every place that can hold them.
type forge struct {
	random *rand.Rand
	script string
	want   []read
}

func (f *forge) text() string {
	var text string
	for range 1 + f.random.IntN(3) {
		text += lookalikes[f.random.IntN(len(lookalikes))]
	}
	return text
}

func (f *forge) add(desc, name, sql string, one read) {
	f.script += header(desc, name)
	if f.random.IntN(2) == 0 {
		f.script += "/* /* " + strings.NewReplacer("/*", "", "*/", "").Replace(f.text()) + " */ */\n"
	}
	one.Name, one.Line = desc+" s."+name, int64(strings.Count(f.script, "\n")+1)
	f.script += sql
	f.want = append(f.want, one)
}

func newForge(seed uint64) *forge {
	f := &forge{random: rand.New(rand.NewPCG(seed, 0)), script: opening}
	dialect := psql.DefaultDialect()
	dialect.StandardStrings = seed%2 == 0
	if !dialect.StandardStrings {
		f.script += "SET standard_conforming_strings = off;\n"
	}
	for range 3 {
		name := f.text()
		table := "s." + dialect.Encoding.Ident(name)
		switch f.random.IntN(4) {
		case 0:
			sql := "CREATE FUNCTION s.f() AS $body$" + f.text() + "$body$;"
			f.add("FUNCTION", "f()", sql, read{Statements: []string{sql}})
		case 1:
			sql := "CREATE TABLE " + table + " (a text DEFAULT " + dialect.Literal(f.text()) + " -- ';\n);"
			f.add("TABLE", name, sql, read{Statements: []string{sql}})
		case 2:
			rows := strings.ReplaceAll(f.text(), `\`, `\\`) + "\n\\.\n"
			f.add("TABLE DATA", name, "COPY "+table+" (a) FROM stdin;\n"+rows, read{Data: rows})
		default:
			insert := "INSERT INTO " + table + " VALUES ("
			inserts := insert + dialect.Literal(f.text()) + ");\n" + insert + dialect.Literal(f.text()) + ");"
			f.add("TABLE DATA", name, inserts, read{Data: inserts})
		}
	}
	f.script += closing
	return f
}

func TestLookalikesAtEveryBoundary(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	for seed := range uint64(60) {
		f := newForge(seed)
		for boundary := range len(f.script) {
			got, entries, err := readAll(f.script, func(left int) int {
				if boundary == 0 {
					return 1
				}
				if left == len(f.script) {
					return boundary
				}
				return left
			})
			if err != nil || !slices.EqualFunc(got, f.want, equal) {
				t.Fatalf("seed %d, cut at %d: %v\n%s\n%s", seed, boundary, err, cmp.Diff(f.want, got), f.script)
			}
			for i, e := range entries {
				if extent := f.script[e.Start:e.End]; extent != got[i].Data {
					t.Fatalf("seed %d: the extent of %s holds %q", seed, got[i].Name, extent)
				}
			}
		}
	}
}

func equal(a, b read) bool {
	return a.Name == b.Name && a.Data == b.Data && a.Line == b.Line && slices.Equal(a.Statements, b.Statements)
}

func TestEveryCutIsFoundAndYieldsOnlyWholeData(t *testing.T) {
	for seed := range uint64(30) {
		f := newForge(seed)
		for length := len(opening); length < len(f.script)-len("\n--\n"); length++ {
			got, _, err := readAll(f.script[:length], whole)
			if !errors.Is(err, diag.ErrDamaged) {
				t.Fatalf("seed %d, %d bytes: got %v", seed, length, err)
			}
			for i, one := range got {
				if one.Data != "" && one.Data != f.want[i].Data {
					t.Fatalf("seed %d, %d bytes: %s ends as if it were whole: %q", seed, length, one.Name, one.Data)
				}
			}
		}
	}
}

func TestWhatAHeaderAccountsFor(t *testing.T) {
	const index, copyData = "CREATE INDEX i ON s.t USING btree (a);\n", "COPY s.t (a) FROM stdin;\n1\n\\.\n"
	for _, c := range []struct{ script, want string }{
		{header("INDEX", "i") + index + "ALTER TABLE s.t CLUSTER ON i;", "INDEX s.i"},
		{header("INDEX", "i") + index + "ALTER TABLE s.u CLUSTER ON j;", "INDEX s.i, SQL"},
		{header("INDEX", "i") + index + index, "INDEX s.i, SQL"},
		{header("INDEX", "i") + "DELETE FROM s.t;" + index, "SQL, INDEX s.i"},
		{header("CONSTRAINT", "t k") + "ALTER TABLE s.t ADD CONSTRAINT k UNIQUE (a), DROP b;", "SQL"},
		{header("TABLE", "t") + "CREATE TABLE other.u ();ALTER TABLE other.u OWNER TO o;", "TABLE other.u"},
		{header("TABLE", "t") + "CREATE TABLE IF NOT EXISTS s.t ();", "SQL"},
		{header("TABLE", "t") + "CREATE TABLE t ();", "SQL"},
		{"SET search_path = moved, pg_catalog;" + header("TABLE", "t") + "CREATE TABLE t ();", "TABLE moved.t"},
		{header("TABLE", "t") + "DROP TABLE IF EXISTS s.t; CREATE TABLE s.t ();", "SQL, TABLE s.t"},
		{header("SEQUENCE SET", "q") + "SELECT setval('s.q', (SELECT max(a) FROM s.t));", "SQL"},
		{header("TABLE DATA", "t") + "INSERT INTO s.t VALUES (1); INSERT INTO s.t VALUES (f()); INSERT INTO s.u VALUES (1);", "TABLE DATA s.t, SQL, TABLE DATA s.u"},
		{header("TABLE DATA", "t") + "INSERT INTO s.t VALUES (1); SET a = 1; INSERT INTO s.t VALUES (2);", "TABLE DATA s.t, TABLE DATA s.t"},
		{header("TABLE DATA", "t") + "TRUNCATE s.t;" + copyData, "SQL, TABLE DATA s.t"},
		{"INSERT INTO a VALUES (1); INSERT INTO a VALUES (lastval()); INSERT INTO a VALUES (1) ON CONFLICT (k) DO UPDATE SET k = 2;", "SQL"},
		{header("TABLE DATA", "t") + "ALTER TABLE s.t DISABLE TRIGGER ALL;" + copyData + "ALTER TABLE s.t ENABLE TRIGGER ALL;", "TABLE DATA s.t"},
		{header("TABLE DATA", "t") + "ALTER TABLE s.t DISABLE TRIGGER ALL;" + copyData, "TABLE DATA s.t, SQL"},
		{header("BLOBS", "7") + "BEGIN; SELECT lo_open('7', 131072); SELECT lo_close(0); COMMIT;", "BLOBS s.7"},
		{"DROP TABLE s.t; ALTER TABLE ONLY s.t DROP CONSTRAINT IF EXISTS k; DROP TRIGGER g ON s.t; DROP FUNCTION s.f(integer);",
			"DROP TABLE s.t, DROP CONSTRAINT s.t k, DROP TRIGGER s.t g, DROP FUNCTION s.f(integer)"},
		{"BEGIN; UPDATE a SET b = 1;" + copyData + header("INDEX", "i") + index + "COMMIT;", "SQL, SQL, INDEX s.i, SQL"},
	} {
		got, _, err := readAll(opening+c.script+closing, whole)
		var names []string
		for _, one := range got {
			name, _, _ := strings.Cut(one.Name, " .line")
			names = append(names, name)
		}
		if err != nil || strings.Join(names, ", ") != c.want {
			t.Errorf("%s\ngot %q and %v, want %s", c.script, names, err, c.want)
		}
	}
}

func TestAScriptWithoutHeadersKeepsFewEntries(t *testing.T) {
	got, _, err := readAll(strings.Repeat("UPDATE t SET a = 1;\n", 3*maxUnheaded), whole)
	if err != nil || len(got) != maxUnheaded+1 || strings.Count(got[maxUnheaded].Data, "UPDATE") != 2*maxUnheaded {
		t.Errorf("got %d entries and %v", len(got), err)
	}
}

// FuzzReader demands that no input panics, and that none reads differently in pieces.
func FuzzReader(f *testing.F) {
	for seed := range uint64(4) {
		f.Add(newForge(seed).script, uint8(seed))
	}
	f.Add(clusterOpening+"\nCREATE ROLE a;\n\\connect -reuse-previous=on \"dbname='a b'\"\n"+opening+"DROP TABLE s.t;"+closing+opening, uint8(2))
	f.Add("\\encoding SJIS\nBEGIN; COPY t FROM stdin;\n\x95\\\n\\.\n\\echo 'a'\nCREATE FUNCTION f() BEGIN ATOMIC a; END; x", uint8(0))
	f.Add(header("TABLE DATA", "t")+"ALTER TABLE s.t DISABLE TRIGGER ALL;INSERT INTO s.t VALUES (1);"+header("BLOBS", "1")+"BEGIN;SELECT 1;COMMIT;", uint8(0))
	f.Fuzz(func(t *testing.T, script string, size uint8) {
		want, entries, wantErr := readAll(script, whole)
		got, _, err := readAll(script, func(int) int { return int(size) + 1 })
		if !slices.EqualFunc(got, want, equal) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("in pieces: %v; whole: %v\n%s", err, wantErr, cmp.Diff(want, got))
		}
		for _, e := range entries {
			if e.Start < 0 || e.End < e.Start || e.End > int64(len(script)) {
				t.Fatalf("an extent from %d to %d", e.Start, e.End)
			}
		}
	})
}
