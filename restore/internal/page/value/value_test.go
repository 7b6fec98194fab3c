package value_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// column is a type, an expression that gives random values of it, and more values with blanks between them. In those, ~ is a blank.
type column struct{ sql, random, edges string }

const (
	anyInt    = "(random() * 2 - 1) * 10 ^ (random() * %d)"
	anyNumber = "round(((random() * 2 - 1) * 10 ^ (random() * 30 - 15))::numeric, (random() * 20)::int)"
	anyText   = `(SELECT string_agg(substr(E'ab ,{}"\\\té€N\x01', 1 + (random() * 12)::int, 1), '') FROM generate_series(0, (random() * 4)::int + 0 * g))`
	anyMoment = "timestamptz '2000-01-01' + (random() * 2 - 1) * 10 ^ (random() * 6.3) * interval '1 day'"
	anyJSON   = "jsonb_build_object(" + anyText + ", " + anyNumber + ", 'k', jsonb_build_array(" + anyText + ", true, null, '{}'::jsonb, g), 'many', " +
		"(SELECT jsonb_object_agg('k' || n, CASE WHEN n % 3 = 0 THEN to_jsonb(n) ELSE to_jsonb(repeat('x', n)) END) FROM generate_series(1, g % 40) n))"
)

var columns = []column{
	{"bool", "random() < 0.5", ""},
	{"int2", fmt.Sprintf(anyInt, 4), "-32768 32767 0"},
	{"int4", fmt.Sprintf(anyInt, 9), "-2147483648 2147483647"},
	{"int8", fmt.Sprintf(anyInt, 18), "-9223372036854775808 9223372036854775807"},
	{"oid", "(random() * 4e9)::int8", "0 4294967295"},
	{"float4", "(random() - 0.5) * 10 ^ (random() * 70 - 35)", "NaN Infinity -Infinity -0 0 1e-45 3.4028235e+38"},
	{"float8", "(random() - 0.5) * 10 ^ (random() * 600 - 300)", "NaN Infinity -Infinity -0 0 5e-324 1.7976931348623157e+308"},
	{"numeric", anyNumber, "NaN 0 0.000 10000 0.0001 1" + strings.Repeat("0", 256) + " 0." + strings.Repeat("0", 63) + "1 -0." + strings.Repeat("0", 300) + "12"},
	{"numeric(7,3)", "random() * 19998 - 9999", "NaN 9999.999 0.000"},
	{"numeric(4,4)", "random() * 0.99", ""},
	{"numeric(5,0)", "random() * 99999", ""},
	{"text", anyText, ""},
	{"varchar(3)", anyText, ""},
	{"char(3)", anyText, ""},
	{"bytea", "substr(sha256(g::text::bytea), g % 34)", ""},
	{"uuid", "md5(g::text)", ""},
	{"date", anyMoment, "infinity -infinity 2000-02-29 9999-12-31 0001-01-01"},
	{"time", anyMoment, "24:00:00 00:00:00 23:59:59.999999"},
	{"time(2)", anyMoment, ""},
	{"timestamp", anyMoment, "infinity -infinity"},
	{"timestamp(0)", anyMoment, ""},
	{"timestamptz", anyMoment, "infinity -infinity 1890-01-01~00:00:00-00:19:32 4712-01-01~00:00:00+15~BC"},
	{"timestamptz(3)", anyMoment, ""},
	{"interval", "make_interval(0, (g % 2 * (random() * 60 - 30))::int, 0, (g % 3 * (random() * 4 - 2))::int, 0, 0, g % 5 * (random() - 0.5) * 10 ^ (random() * 9))", "00:00:00"},
	{"json", anyJSON, `"\u0000" 1e400 [[]] "\ud800"`},
	{"jsonb", anyJSON, `1 "" null true false [] {} -0.5 [[1.50]] "\u001f"`},
	{"inet", "set_masklen(CASE g % 2 WHEN 0 THEN inet '0.0.0.0' + (random() * 4e9)::int8 ELSE inet '2001:db8::' + (10 ^ (random() * 18))::int8 END, g % 33)",
		"1.2.3.4 :: ::1 ::ffff:1.2.3.4 ::1.2.3.4 1:2:3:4:5:6:7:8/64"},
	{"mood", "(enum_range(NULL::mood))[1 + g % 3]", ""},
	{"int2[]", "array_fill(nullif(g % 9, 0), ARRAY[1 + g % 3, 1 + g % 4], ARRAY[1 - g % 2, 1])", "{} {NULL} {1,NULL,3,4,5,6,7,8,NULL} {{{{{{1}}}}}} [-2:-1]={1,2}"},
	{"text[]", "ARRAY[" + anyText + ", NULL, '', 'NULL', " + anyText + "]", `{a} {"null"}`},
	{"varchar(3)[]", "ARRAY[" + anyText + "]", ""},
	{"bool[]", "ARRAY[true, g % 2 = 0, false]", ""},
	{"float8[]", "ARRAY[random(), nullif(g % 2, 0)]", ""},
	{"numeric[]", "ARRAY[" + anyNumber + ", " + anyNumber + "]", ""},
	{"interval[]", "ARRAY[g * interval '1 day 1 s']", ""},
	{"uuid[]", "ARRAY[md5(g::text)::uuid, NULL]", ""},
	{"jsonb[]", "ARRAY['1', " + anyJSON + "]", ""},
	{"mood[]", "(enum_range(NULL::mood))[1 + g % 3:]", ""},
}

// oracle is a server that tells which bytes it stores.
type oracle struct {
	server *restoretest.Server
	conn   *pgconn.PgConn
}

var running *oracle

var startOracle = sync.OnceValues(func() (*oracle, error) {
	server, err := restoretest.Start(restoretest.Config{})
	if err != nil {
		return nil, err
	}
	running = &oracle{server: server}
	if running.conn, err = pgconn.Connect(context.Background(), server.URL("postgres")); err != nil {
		return nil, err
	}
	_, err = running.query(`CREATE EXTENSION pageinspect; CREATE TYPE mood AS ENUM ('sad', 'so so', 'é'); SET timezone = '<+05:30>-05:30'`)
	return running, err
})

func TestMain(m *testing.M) {
	m.Run()
	if running != nil {
		_ = running.server.Close()
	}
}

func (o *oracle) query(sql string) (rows [][][]byte, err error) {
	results, err := o.conn.Exec(context.Background(), sql).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

// trial is a column's encoder, beside a table with that column.
type trial struct {
	*oracle
	tb     testing.TB
	typ    value.Type
	encode value.Encoder
}

func newTrial(tb testing.TB, c column) *trial {
	o, err := startOracle()
	restoretest.Require(tb, err)
	rows, err := o.query(`DROP TABLE IF EXISTS t; CREATE TABLE t (place int8, v ` + c.sql + `); ALTER TABLE t ALTER v SET STORAGE PLAIN;
		SELECT e.typname, atttypmod, e.oid, e.oid <> t.oid, current_setting('server_version_num')::int / 10000, attlen, position(attalign::text IN 'cs i   d')
		FROM pg_attribute JOIN pg_type t ON t.oid = atttypid JOIN pg_type e ON e.oid = coalesce(nullif(t.typelem, 0), t.oid) WHERE attrelid = 't'::regclass AND attnum = 2`)
	restoretest.Require(tb, err)
	number := func(text []byte) int { n, _ := strconv.Atoi(string(text)); return n }
	row := rows[0]
	typ, known := value.Builtin(string(row[0]), number(row[1]), value.Server{Major: number(row[4]), UTF8: true})
	if !known {
		rows, err := o.query("SELECT enumlabel, oid FROM pg_enum")
		restoretest.Require(tb, err)
		labels := map[string]uint32{}
		for _, label := range rows {
			labels[string(label[0])] = uint32(number(label[1]))
		}
		typ = value.Enum(labels)
	}
	if string(row[3]) == "t" {
		typ = value.Array(typ, uint32(number(row[2])))
	}
	if typ.Size != number(row[5]) || typ.Align != number(row[6]) {
		tb.Fatalf("the size and alignment are %d and %d, want %s and %s", typ.Size, typ.Align, row[5], row[6])
	}
	return &trial{o, tb, typ, typ.NewEncoder()}
}

// dumped returns values as the server writes them.
func (tr *trial) dumped(c column, count int) (texts []string) {
	rows, err := tr.query(fmt.Sprintf("SELECT setseed(0.5); SELECT (%s)::%s FROM generate_series(1, %d) g", c.random, c.sql, count))
	restoretest.Require(tr.tb, err)
	for _, row := range rows {
		texts = append(texts, string(row[0]))
	}
	for edge := range strings.FieldsSeq(c.edges) {
		texts = append(texts, strings.ReplaceAll(edge, "~", " "))
	}
	return texts
}

var copyEscaper = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// compare has the server load the texts that the encoder takes, and returns those that it refuses.
func (tr *trial) compare(texts ...string) (refused []string) {
	var rows bytes.Buffer
	encoded := map[int][]byte{}
	for i, text := range texts {
		// The odd start shows an encoder that aligns by its buffer.
		stored, ok := tr.encode([]byte{0xAA}, []byte(text))
		if !ok || !utf8.ValidString(text) || strings.Contains(text, "\x00") || len(stored) > 8000 {
			refused = append(refused, text)
			continue
		}
		encoded[i] = stored[1:]
		fmt.Fprintf(&rows, "%d\t%s\n", i, copyEscaper.Replace(text))
	}
	if _, err := tr.conn.CopyFrom(context.Background(), &rows, "TRUNCATE t; COPY t FROM stdin"); err != nil {
		refusal, _ := errors.AsType[*pgconn.PgError](err)
		tr.tb.Fatalf("the server refuses what the encoder takes: %v\n%#v", err, refusal)
	}
	stored, err := tr.query(`SELECT place, encode(substr(t_data, 9), 'hex')
		FROM generate_series(0, pg_relation_size('t')::int / 8192 - 1) b, heap_page_items(get_raw_page('t', b)) JOIN t ON t.ctid = t_ctid`)
	if err != nil || len(stored) != len(encoded) {
		tr.tb.Fatalf("%d of %d rows were found: %v", len(stored), len(encoded), err)
	}
	for _, row := range stored {
		i, _ := strconv.Atoi(string(row[0]))
		want, _ := hex.DecodeString(string(row[1]))
		if tr.typ.Size == value.Variable {
			want = want[value.LongHeader:]
		}
		if !bytes.Equal(encoded[i], want) {
			tr.tb.Fatalf("%q is encoded as\n%x, and stored as\n%x", texts[i], encoded[i], want)
		}
	}
	return refused
}

// mutate changes a few places, mostly to what the grammars care about.
func mutate(random *rand.Rand, text, other string) string {
	words := strings.Split(`0|1|2|3|5|6|9|00|24|60|99|-|+|.|:|,| |e|e-|e+|s|/|"|\|{|}|[|]|=|NULL|null|f|F|x|é| BC| days| year|\u0041|\u0007|_|`+"\t|\n|", "|")
	for range 1 + random.IntN(2) {
		start := random.IntN(len(text) + 1)
		end, word := min(start+random.IntN(3), len(text)), words[random.IntN(len(words))]
		if random.IntN(8) == 0 {
			word, end = other[random.IntN(len(other)+1):], len(text)
		}
		text = text[:start] + word + text[end:]
	}
	return text
}

func TestEncodersAgreeWithTheServer(t *testing.T) {
	mutants := 3000
	if os.Getenv("PGRUSH_FULL") != "" {
		mutants *= 5
	}
	for seed, c := range columns {
		t.Run(c.sql, func(t *testing.T) {
			tr, random := newTrial(t, c), rand.New(rand.NewPCG(uint64(seed), 0))
			dumped := tr.dumped(c, 120)
			if refused := tr.compare(dumped...); len(refused) > 0 {
				t.Errorf("%d values that the server writes are refused, such as %q", len(refused), refused[0])
			}
			pick := func() string { return dumped[len(dumped)-1-random.IntN(1+random.IntN(len(dumped)))] }
			texts := make([]string, mutants)
			for i := range texts {
				texts[i] = mutate(random, pick(), pick())
			}
			tr.compare(texts...)
		})
	}
}

// FuzzEncoders takes the type by its place in columns.
func FuzzEncoders(f *testing.F) {
	for i, c := range columns {
		f.Add(uint8(i), newTrial(f, c).dumped(c, 1)[0])
	}
	f.Fuzz(func(t *testing.T, place uint8, text string) {
		newTrial(t, columns[int(place)%len(columns)]).compare(text)
	})
}
