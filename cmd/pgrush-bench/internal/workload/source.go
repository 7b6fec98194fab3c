package workload

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Source is a generated database. Sizes in comments are those at scale 1.
type Source struct {
	name          string
	fill          func(context.Context, database) error
	dumpArguments func(Codec) []string // nil dumps everything, at the codec's default level
}

// LastTable is the small table that ends the archives of Bulk, BulkTenth and ManyTables.
const LastTable = "z_last"

const lastTableSQL = `CREATE TABLE ` + LastTable + ` AS SELECT g AS id, md5(g::text) AS note FROM generate_series(1, 1000) g;`

// The sources.
var (
	// Bulk gives about 2 GB with every codec: a few large tables, then LastTable.
	Bulk = bulkSource("bulk", 400e6)
	// BulkTenth is Bulk with tables a tenth as large.
	BulkTenth = bulkSource("bulk_tenth", 40e6)
	// ManyTables is 20,000 tables of up to 400 short rows, then LastTable.
	ManyTables = Script("many_tables", func(scaled Scaler) string { return keylessTables(scaled(20_000)) + lastTableSQL })
	// Mixed is one table of 2 million rows of common types, with a key and two indexes.
	Mixed = Script("mixed", func(scaled Scaler) string { return indexedEvents(scaled(2_000_000)) })
	// EqualTables is eight tables of 125,000 mixed rows, each with a key.
	EqualTables = Script("equal_tables", func(scaled Scaler) string { return equalTables(8, scaled(125_000)) })
	// SmallTables is 1,500 tables of 50 rows, each with a key, an index and a foreign key.
	SmallTables = Script("small_tables", func(scaled Scaler) string { return linkedTables(scaled(1500)) })
	// SmallTablesTenth is a tenth as many.
	SmallTablesTenth = Script("small_tables_tenth", func(scaled Scaler) string { return linkedTables(scaled(150)) })
	// Events is one table of 200,000 mixed rows with a key, and EventsTenth has a tenth as many.
	Events      = Script("events", func(scaled Scaler) string { return mixedTable("events", scaled(200_000)) })
	EventsTenth = Script("events_tenth", func(scaled Scaler) string { return mixedTable("events", scaled(20_000)) })
	// LargeObjects is 30,000 large objects of 2 KB.
	LargeObjects = Script("large_objects", func(scaled Scaler) string { return largeObjects(scaled(30_000)) })
	// Tiny gives an archive of about 50 KB at any scale.
	Tiny = Script("tiny", func(Scaler) string { return linkedTables(18) })
	// Sample holds some of everything, and restores in a few seconds.
	Sample = Script("sample", func(scaled Scaler) string {
		return indexedEvents(scaled(200_000)) + linkedTables(scaled(200)) + largeObjects(scaled(3000))
	})
	// LongValues is 12,000 rows of about 13 kB, of words and of random bytes.
	LongValues = Script("long_values", func(scaled Scaler) string { return longValues(scaled(12_000)) })
	// OddTypes is 500,000 rows with a range, a point and a hardware address.
	OddTypes = Script("odd_types", func(scaled Scaler) string { return oddTypes(scaled(500_000)) })
	// Shop is an application's database of 4.4 million rows, with a star of foreign keys and a partitioned table.
	Shop = Script("shop", shop)
	// Pgbench20 is pgbench's database at its scale factor 20.
	Pgbench20 = pgbenchSource(20)
	// Pgbench100 is pgbench's database at its scale factor 100.
	Pgbench100 = pgbenchSource(100)
)

// database is an empty database that a Source fills.
type database struct {
	server *restoretest.Server
	name   string
	scale  float64
}

func (db database) scaled(count int) int {
	return max(1, int(math.Round(float64(count)*db.scale)))
}

func (db database) psql(ctx context.Context, input io.Reader, arguments ...string) error {
	arguments = append(arguments, "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname="+db.name)
	cmd := db.server.Command("psql", arguments...)
	cmd.Stdin = input
	return measure.Execute(ctx, cmd)
}

// Scaler turns a count at full size into the count at the store's scale.
type Scaler func(count int) int

// Script returns the source that a psql script fills. Its name must be a unique
// SQL identifier. Archives are cached under it, so change it with the script.
func Script(name string, script func(Scaler) string) *Source {
	return &Source{name: name, fill: func(ctx context.Context, db database) error {
		return db.psql(ctx, strings.NewReader(script(db.scaled)))
	}}
}

func pgbenchSource(factor int) *Source {
	return &Source{name: fmt.Sprint("pgbench", factor), fill: func(ctx context.Context, db database) error {
		return measure.Execute(ctx, db.server.Command("pgbench",
			"--initialize", "--quiet", "--init-steps=tgp", "--scale="+strconv.Itoa(db.scaled(factor)), db.name))
	}}
}

//go:embed shop.sql
var shopScript string

func shop(scaled Scaler) string {
	return fmt.Sprintf("\\set users %d \\set products %d \\set orders %d \\set payments %d \\set reviews %d \\set visits %d\n",
		scaled(200_000), scaled(40_000), scaled(600_000), scaled(500_000), scaled(100_000), scaled(1_200_000)) + shopScript
}

func mixedTable(name string, rows int) string {
	return fmt.Sprintf(`
CREATE TABLE %[1]s AS SELECT
	g::bigint AS id,
	abs(hashint4(g) %% 100000) AS account,
	timestamptz '2024-01-01 00:00+00' + g * interval '7.3 seconds' AS created,
	(abs(hashint4(-g) %% 10000000) / 100.0)::numeric(12, 2) AS amount,
	md5(g::text)::uuid AS token,
	'order ' || g || ' shipped to ' || left(md5((-g)::text), 8 + g %% 24) AS note,
	jsonb_build_object('kind', (ARRAY['web', 'shop', 'phone'])[1 + g %% 3], 'items', g %% 17, 'gift', g %% 5 = 0) AS details
FROM generate_series(1, %[2]d) g;
ALTER TABLE %[1]s ADD PRIMARY KEY (id);
`, name, rows)
}

func indexedEvents(rows int) string {
	return mixedTable("events", rows) + `
CREATE INDEX ON events (account, created);
CREATE INDEX ON events (token);
`
}

func equalTables(tables, rows int) string {
	var script strings.Builder
	for i := range tables {
		script.WriteString(mixedTable(fmt.Sprint("events_", i), rows))
	}
	return script.String()
}

// linkedTables makes a tree in which each table is referenced by up to four others.
func linkedTables(tables int) string {
	var script strings.Builder
	for i := range tables {
		fmt.Fprintf(&script, `
CREATE TABLE item_%05[1]d (id integer PRIMARY KEY, parent integer REFERENCES item_%05[2]d, name text NOT NULL, added date);
CREATE INDEX ON item_%05[1]d (parent);
INSERT INTO item_%05[1]d SELECT g, 51 - g, md5('%[1]d/' || g), date '2024-01-01' + g FROM generate_series(1, 50) g;
`, i, i/4)
	}
	return script.String()
}

func keylessTables(tables int) string {
	var script strings.Builder
	for i := range tables {
		fmt.Fprintf(&script, "CREATE TABLE part_%06[1]d AS SELECT g AS id, md5('%[1]d/' || g)::uuid AS token FROM generate_series(1, %[2]d) g;\n",
			i, i*7919%400)
	}
	return script.String()
}

func largeObjects(count int) string {
	return fmt.Sprintf(`
SELECT count(lo_from_bytea(0, (SELECT string_agg(sha512((g || '/' || part)::bytea), '') FROM generate_series(1, 32) part)))
FROM generate_series(1, %d) g;
`, count)
}

func longValues(rows int) string {
	return fmt.Sprintf(`
CREATE TABLE documents AS SELECT g AS id,
	(SELECT string_agg('word' || abs(hashint4(g * 1000 + n) %% 700), ' ') FROM generate_series(1, 1000) n) AS body,
	(SELECT string_agg(sha512((g || '/' || n)::bytea), '') FROM generate_series(1, 40) n) AS picture
FROM generate_series(1, %d) g;
ALTER TABLE documents ADD PRIMARY KEY (id);
`, rows)
}

func oddTypes(rows int) string {
	return fmt.Sprintf(`
CREATE TABLE readings AS SELECT g AS id, int4range(g, g + g %% 50) AS span, point(g %% 360, g %% 90) AS place, left(md5(g::text), 12)::macaddr AS sensor
FROM generate_series(1, %d) g;
ALTER TABLE readings ADD PRIMARY KEY (id);
`, rows)
}
