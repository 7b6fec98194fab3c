package restore_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// comparedTypes holds, for each type, a value that differs for every number #. Most are written otherwise under other settings.
var comparedTypes = [][2]string{
	{"int", "#"}, {"numeric(12,3)", "# / 7.0"}, {"float8", "# / 7.0"}, {"real", "# / 3.0"}, {"money", "# - 40"}, {"char(9)", "#"},
	{"text", `# || E'\t\\N\n é' || repeat('x', # % 13 / 12 * 5000)`}, {"bytea", `int4send(#)`}, {"jsonb", `jsonb_build_object('n', #)`},
	{"date", "date '2000-01-01' + #"}, {"interval", "# * interval '1 day -7 hours 1.5 s'"}, {"inet", "inet '10.0.0.0' + #"},
	{"timestamptz", "to_timestamp((# - 50) * 2e9 + # / 8.0)"}, {"timestamptz[]", "ARRAY[to_timestamp(# * 1e6), NULL]"},
	{"tstzrange", "tstzrange(to_timestamp(# * 1e5), NULL)"}, {"moment", "to_timestamp(# * 3600.5)"}, {"pair", "ROW(to_timestamp(#), int4send(#))::pair"},
}

const comparedPrelude = `CREATE DOMAIN moment AS timestamptz; CREATE TYPE pair AS (at timestamptz, data bytea);`

// comparedTable is built twice, in ways that must make no difference.
type comparedTable struct {
	name    string
	rows    int
	types   [][2]string // the first is that of the key, if it has one
	isKeyed bool
}

func (c comparedTable) value(column int, number string) string {
	sql := "(" + strings.ReplaceAll(c.types[column][1], "#", number) + ")::" + c.types[column][0]
	if column == 0 {
		return sql
	}
	return fmt.Sprintf("CASE WHEN %s %% 1000 >= 500 OR %[1]s %% 11 <> %d THEN %s END", number, column, sql)
}

func (c comparedTable) insert(from, to int, order string) string {
	var names, values []string
	for i := range c.types {
		names, values = append(names, fmt.Sprint("c", i)), append(values, c.value(i, "g"))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM generate_series(%d, %d) g ORDER BY %s;\n", c.name, strings.Join(names, ", "), strings.Join(values, ", "), from, to, order)
}

func (c comparedTable) build(rng *rand.Rand) string {
	columns := func() string {
		var list []string
		for _, i := range rng.Perm(len(c.types)) {
			list = append(list, fmt.Sprintf("c%d %s", i, c.types[i][0])+map[bool]string{true: " NOT NULL"}[i == 0])
		}
		return strings.Join(list, ", ")
	}
	sql := fmt.Sprintf("CREATE TABLE %s (%s)", c.name, columns())
	if partitions := rng.IntN(3); partitions > 0 && c.types[0][0] != "money" && c.types[0][0] != "pair" {
		sql += " PARTITION BY HASH (c0)"
		for i := range partitions {
			sql += fmt.Sprintf("; CREATE TABLE %[1]s_%[2]d (%[3]s); ALTER TABLE %[1]s ATTACH PARTITION %[1]s_%[2]d FOR VALUES WITH (MODULUS %[4]d, REMAINDER %[2]d)", c.name, i, columns(), partitions)
		}
	}
	sql += fmt.Sprintf("; CREATE INDEX %[1]s_index ON %[1]s (c0);\n", c.name) + c.insert(1, c.rows, fmt.Sprintf("md5(g || '%d')", rng.Int()))
	if c.isKeyed {
		return sql + fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (c0);\n", c.name)
	}
	return sql + c.insert(1, c.rows/4, "g") // these are there twice
}

// change returns random changes, and what they must be reported as.
func (c comparedTable) change(rng *rand.Rand) (sql string, want restore.TableComparison) {
	share := []float64{0, 0.03, 0.5}[rng.IntN(3)]
	for g := 1; g <= c.rows; g++ {
		if rng.Float64() >= share {
			continue
		}
		one := fmt.Sprintf("(tableoid, ctid) = (SELECT tableoid, ctid FROM %s WHERE c0 = %s LIMIT 1);\n", c.name, c.value(0, strconv.Itoa(g)))
		switch column := 1 + rng.IntN(len(c.types)-1); rng.IntN(3) {
		case 0:
			sql, want.Missing = sql+"DELETE FROM "+c.name+" WHERE "+one, want.Missing+1
		case 1:
			number := g + map[bool]int{true: 1000}[c.isKeyed] // without a key, one more copy
			sql, want.Added = sql+c.insert(number, number, "g"), want.Added+1
		default:
			sql += fmt.Sprintf("UPDATE %s SET c%d = %s WHERE %s", c.name, column, c.value(column, strconv.Itoa(g+500)), one)
			if c.isKeyed {
				want.Changed++
			} else {
				want.Missing, want.Added = want.Missing+1, want.Added+1
			}
		}
	}
	return sql, want
}

func randomSettings(rng *rand.Rand, db database) (sql string) {
	for _, choices := range [][]string{
		{"timezone", "UTC", "Europe/Amsterdam", "America/St_Johns", "Pacific/Apia"}, {"datestyle", "ISO", "German", "SQL, DMY"},
		{"intervalstyle", "postgres", "sql_standard", "iso_8601"}, {"bytea_output", "hex", "escape"}, {"extra_float_digits", "1", "-3"},
	} {
		sql += fmt.Sprintf("ALTER DATABASE %s SET %s = '%s';\n", db.name, choices[0], pick(rng, choices[1:]...))
	}
	return sql
}

func TestCompareFindsRandomChangesExactly(t *testing.T) {
	versions, rounds := []string{installed}, 4
	if fullRun() {
		versions, rounds = []string{installed, "13"}, 24
	}
	for _, version := range versions {
		for seed := range uint64(rounds) {
			parallel(t, fmt.Sprintf("dump of %q, seed %d", version, seed), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, uint64(len(version))))
				source, live := newDatabase(t, sharedServer(t, version)), newDatabase(t, sharedServer(t, installed))
				sourceSQL, liveSQL, changes, want := comparedPrelude, comparedPrelude, "", map[string]restore.TableComparison{}
				for number := range 6 {
					table := comparedTable{name: fmt.Sprint("t", number), rows: rng.IntN(120), isKeyed: rng.IntN(3) > 0}
					for range 2 + rng.IntN(5) {
						table.types = append(table.types, comparedTypes[rng.IntN(len(comparedTypes))])
					}
					if table.types[0][0] == "text" { // some are too long for an index
						table.types[0] = comparedTypes[0]
					}
					var sql string
					sql, want[table.name] = table.change(rng)
					sourceSQL, liveSQL, changes = sourceSQL+table.build(rng), liveSQL+table.build(rng), changes+sql
				}
				source.exec(t, sourceSQL+randomSettings(rng, source))
				live.exec(t, liveSQL)
				path := source.dump(t, pick(rng, "-Fc", "-Fp", "-Fd", "-Ft"), pick(rng, "--encoding=UTF8", "--encoding=LATIN1", "--load-via-partition-root", "--quote-all-identifiers"))
				options := func() restore.Options {
					o := restore.Options{Source: restore.Source{Path: path}, Target: restore.Target{Database: live.url()}, Load: restore.Load{Jobs: 1 + rng.IntN(3)}}
					o.Source.IO.Memory = 128 << (10 + rng.IntN(8))
					if info, _ := os.Stat(path); !info.IsDir() && seed%3 == 1 {
						o.Source.Path = gzipped(t, path)
					} else if !info.IsDir() && seed%3 == 2 {
						o.Source.Path, o.Source.Reader = "", pipeFrom(t, path)
					}
					return o
				}
				settings := randomSettings(rng, live)
				live.exec(t, settings)
				if report, err := restore.Compare(t.Context(), options(), restore.CompareOptions{}); err != nil || !report.Succeeded() || len(report.Comparison.Tables) != len(want) {
					t.Fatalf("before any change: %v, %+v", err, report.Comparison)
				}

				live.exec(t, changes)
				var lines bytes.Buffer
				report, err := restore.Compare(t.Context(), options(), restore.CompareOptions{Differences: &lines})
				restoretest.Require(t, err)
				written := countDifferences(t, &lines)
				for _, got := range report.Comparison.Tables {
					counts := restore.TableComparison{Missing: got.Missing, Added: got.Added, Changed: got.Changed}
					if diff := cmp.Diff([]restore.TableComparison{want[got.Name], want[got.Name]}, []restore.TableComparison{counts, written[got.Name]}); diff != "" || got.Detail != "" {
						t.Errorf("%+v, and its lines:\n%s", got, diff)
					}
				}
				if len(report.Comparison.Objects) > 0 || (report.Status == restore.StatusDifferent) != (changes != "") {
					t.Errorf("status %s, with %+v", report.Status, report.Comparison.Objects)
				}
			})
		}
	}
}

// countDifferences also checks that each line has the versions that it should, and that a changed row has one changed column.
func countDifferences(t *testing.T, lines io.Reader) map[string]restore.TableComparison {
	t.Helper()
	counts := map[string]restore.TableComparison{}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var line struct {
			Table, Change  string
			Columns        []string
			Dump, Database map[string]*string
		}
		restoretest.Require(t, decoder.Decode(&line))
		count := counts[line.Table]
		switch inDump, inDatabase := line.Dump != nil, line.Database != nil; {
		case line.Change == "missing" && inDump && !inDatabase:
			count.Missing++
		case line.Change == "added" && !inDump && inDatabase:
			count.Added++
		case line.Change == "changed" && len(line.Columns) == 1 && !cmp.Equal(line.Dump[line.Columns[0]], line.Database[line.Columns[0]]):
			count.Changed++
		default:
			t.Errorf("a line makes no sense: %+v", line)
		}
		counts[line.Table] = count
	}
	return counts
}
