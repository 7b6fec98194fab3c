//go:build unix

package restore_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

// layoutType is a column's type, and its value for a random integer r.
type layoutType struct {
	name, value string
	isKey       bool
}

var layoutTypes = []layoutType{
	{"bool", "r > 0", true},
	{"int2", "r % 300", true},
	{"int4", "r", true},
	{"int8", "r::int8 * r", true},
	{"float4", "r / 7.0", true},
	{"float8", "r % 50 / 3.0", true},
	{"uuid", "md5(r::text)::uuid", true},
	{"date", "date 'epoch' + r % 900", true},
	{"timestamptz(3)", "timestamptz 'epoch' + r * interval '1 ms'", true},
	{"interval", "make_interval(0, r % 3, 0, r % 40, r % 30)", true},
	{`varchar(140) COLLATE "C"`, "repeat('é', abs(r % 70))", true},
	{`char(5) COLLATE "C"`, "r % 1000", true},
	{"numeric(14, 2)", "r / 100.0", false},
	{"inet", "inet '::1' + abs(r)", false},
	{"text", "repeat(md5(r::text), CASE WHEN r % 40 = 0 THEN abs(r % 160) ELSE abs(r % 5) END)", false},
	{"bytea", "(SELECT string_agg(sha512((r || '/' || k)::bytea), '') FROM generate_series(0, CASE WHEN r % 50 = 0 THEN 40 ELSE 0 END) k)", false},
	{"jsonb", "jsonb_build_object('k' || r % 9, r, 'n', ARRAY[r / 3.0, NULL])", false},
	{"int8[]", "ARRAY[[r, NULL], [1, 2]]", false},
	{"text[]", "array_fill(r::text, ARRAY[abs(r % 9)])", false},
}

// generateLayouts returns tables with random columns, nulls, storage and indexes, all of which pgrush can write.
func generateLayouts(rng *rand.Rand) string {
	var script strings.Builder
	oneOf := func(choices ...string) string { return pick(rng, choices...) }
	for table := range 6 {
		var columns, values, keys, changes []string
		for i := range 1 + rng.IntN(14) {
			typ, name := layoutTypes[rng.IntN(len(layoutTypes))], fmt.Sprint("c", i)
			columns = append(columns, name+" "+typ.name)
			values = append(values, fmt.Sprintf("(SELECT CASE WHEN abs(r %% 9) >= %s THEN %s END FROM hashint4(g * 31 + %d) r)", oneOf("0", "0", "1", "8"), typ.value, i))
			if typ.isKey {
				keys = append(keys, name)
			} else {
				changes = append(changes, "ALTER "+name+" SET STORAGE "+oneOf("MAIN", "EXTERNAL", "EXTENDED"))
			}
		}
		fmt.Fprintf(&script, "CREATE TABLE t%d (%s, id int PRIMARY KEY, up int8 REFERENCES t0) WITH (fillfactor = %s);\n", table, strings.Join(columns, ", "), oneOf("100", "100", "55"))
		for _, change := range changes {
			fmt.Fprintf(&script, "ALTER TABLE t%d %s;\n", table, change)
		}
		fmt.Fprintf(&script, "INSERT INTO t%d SELECT %s, g, nullif(g / 7, 0) FROM generate_series(1, 2500) g;\n", table, strings.Join(values, ", "))
		for range min(len(keys), 4) {
			var chosen []string
			for _, i := range rng.Perm(len(keys))[:1+rng.IntN(min(len(keys), 3))] {
				chosen = append(chosen, keys[i]+oneOf("", " DESC")+oneOf("", " NULLS FIRST", " NULLS LAST"))
			}
			fmt.Fprintf(&script, "CREATE INDEX ON t%d (%s) WITH (fillfactor = %s);\n", table, strings.Join(chosen, ", "), oneOf("90", "100", "20"))
		}
	}
	return script.String()
}

func TestPagesOfGeneratedSchemas(t *testing.T) {
	t.Parallel()
	role := plainRole(t)
	for seed := range uint64(repeats(t, "PGRUSH_SCHEMAS", 1, 8)) {
		parallel(t, fmt.Sprint("seed", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			awkward := generateSchema(rng, role)
			// A check that calls the dump's own function leaves a table to the server.
			source := sourceOf(t, strings.ReplaceAll(awkward.script.String(), awkward.check, "note <> ''")+generateLayouts(rng))
			d := intoNewDir(t, installed, source.dump(t)).withPages()
			report := mustSucceed(t, d.Options)
			if slices.ContainsFunc(report.Entries, func(e restore.EntryReport) bool { return e.Type == "TABLE DATA" && e.Rows > 0 && e.Method != "pages" }) {
				t.Errorf("the server got rows: %q", reasons(report))
			}
			d.checksummed(t, source.server)
			db := database{d.start(t), report.DataDir.Database}
			outcome{snapshot: source.snapshot(t)}.mustEqual(t, outcome{snapshot: db.snapshot(t)})
			audited(t, db)
		})
	}
}
