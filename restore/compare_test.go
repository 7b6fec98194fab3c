package restore_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/internal/testkit/pgbouncertest"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// compareWith returns what a comparison has found, one thing a line.
func compareWith(t *testing.T, o restore.Options) string {
	t.Helper()
	report, err := restore.Compare(t.Context(), o, restore.CompareOptions{})
	restoretest.Require(t, err)
	c := report.Comparison
	var found []string
	tables := c.Tables
	if c.LargeObjects != nil {
		tables = append(tables, *c.LargeObjects)
	}
	for _, table := range tables {
		if table.Result == "different" {
			found = append(found, fmt.Sprintf("%s -%d +%d ~%d", table.Name, table.Missing, table.Added, table.Changed))
		} else if table.Result != "equal" {
			found = append(found, table.Name+" "+table.Result)
		}
	}
	for _, o := range c.Objects {
		found = append(found, strings.Join(strings.Fields(o.Type+" "+o.Table+" "+o.Name+" "+o.Result), " "))
	}
	if report.Succeeded() != (found == nil) {
		t.Errorf("status %s, with %q", report.Status, found)
	}
	t.Logf("%+v", report.Errors)
	slices.Sort(found)
	return strings.Join(found, "\n")
}

func against(db database, dump string) restore.Options {
	return restore.Options{Source: restore.Source{Path: dump}, Target: restore.Target{Database: db.url()}}
}

func wantFound(t *testing.T, o restore.Options, want ...string) {
	t.Helper()
	slices.Sort(want)
	if diff := cmp.Diff(strings.Join(want, "\n"), compareWith(t, o)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestEveryHardCaseEqualsItsOwnDump(t *testing.T) {
	for _, script := range append(hardCases(t, ""), storeScript) {
		sampled(t, 3, filepath.Base(script), func(t *testing.T) {
			db := caseOn(t, installed, script)
			for _, flags := range [][]string{{"-Fc"}, {"-Fp", "--clean", "--create"}, {"-Fp", "-a"}} {
				wantFound(t, against(db, db.dump(t, flags...)))
			}
		})
	}
}

const accidentSQL = `CREATE TABLE users (id serial PRIMARY KEY, name text NOT NULL, born date, score numeric CONSTRAINT positive CHECK (score > 0), note text);
INSERT INTO users (name, born, score) SELECT 'u' || g, '2000-01-01', 1.234 FROM generate_series(1, 9) g; CREATE INDEX by_name ON users (name);
CREATE TABLE orders (id int PRIMARY KEY, user_id int CONSTRAINT buyer REFERENCES users); INSERT INTO orders VALUES (1, 1), (2, 2);
CREATE TABLE visits (at int, path text) PARTITION BY RANGE (at); CREATE INDEX by_path ON visits (path);
CREATE TABLE early PARTITION OF visits FOR VALUES FROM (0) TO (5); CREATE TABLE late PARTITION OF visits FOR VALUES FROM (5) TO (10);
INSERT INTO visits SELECT g, 'p' FROM generate_series(0, 9) g;
CREATE SCHEMA other; CREATE TABLE other.gone (id int); CREATE SEQUENCE other.down INCREMENT -1; SELECT nextval('other.down'), nextval('other.down');
CREATE SEQUENCE ahead; CREATE SEQUENCE lost; CREATE TABLE bare (); INSERT INTO bare DEFAULT VALUES;
SELECT lo_from_bytea(100 + g, repeat('x', g * 1048576 / 2)::bytea) FROM generate_series(0, 3) g;`

func TestCompareReportsAnAccident(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	db.exec(t, accidentSQL)
	dumps := []string{db.dump(t), db.dump(t, "-Fp")}
	dataOnly, schemaOnly, inserts := db.dump(t, "-a", "-n", "public"), db.dump(t, "-s"), db.dump(t, "--inserts")
	lacking := db.dump(t, "--exclude-table-data=late")
	wantFound(t, against(db, dumps[0]))
	wantFound(t, against(db, inserts), "users not-compared", "orders not-compared", "visits not-compared", "bare not-compared", "gone not-compared")
	wantFound(t, against(db, schemaOnly), "users not-compared", "orders not-compared", "visits not-compared", "bare not-compared", "pg_largeobject not-compared")
	wantFound(t, against(db, lacking), "late not-compared")

	db.exec(t, `ALTER TABLE users DROP born, ADD nick text, DROP CONSTRAINT positive, ALTER name DROP NOT NULL, ALTER score TYPE numeric(5, 2), ALTER score SET NOT NULL;
		DROP INDEX by_name; CREATE INDEX by_user ON orders (user_id); ALTER TABLE orders DROP CONSTRAINT buyer, DROP CONSTRAINT orders_pkey, ADD CONSTRAINT small CHECK (id < 9);
		INSERT INTO orders VALUES (1, 5), (2, 2); UPDATE orders SET user_id = 6 WHERE user_id = 1;
		CREATE TABLE later PARTITION OF visits DEFAULT; UPDATE visits SET at = 20 WHERE at = 1; DROP TABLE other.gone; CREATE TABLE other.new (); INSERT INTO bare DEFAULT VALUES;
		SELECT setval('users_id_seq', 9, false), setval('other.down', -1), nextval('ahead'); DROP SEQUENCE lost;
		SELECT lo_unlink(100), lo_put(103, 1500000, 'y'), lo_create(200);`)
	users := []string{
		"users -0 +0 ~9", "column users born missing", "column users nick added", "column users score changed", "constraint users positive missing",
		"constraint users name missing", "constraint users score added", "index users by_name missing", "sequence users_id_seq behind",
	}
	orders := []string{"orders -0 +2 ~1", "index orders by_user added", "constraint orders buyer missing", "constraint orders orders_pkey missing", "constraint orders small added"}
	other := []string{"table gone missing", "table new added", "sequence down behind"}
	rest := []string{"visits -1 +1 ~0", "bare -0 +1 ~0", "sequence lost missing", "pg_largeobject -1 +1 ~1"}
	for _, dump := range dumps {
		for name, c := range map[string]struct {
			restore.Selection
			want []string
		}{
			"all":          {restore.Selection{}, slices.Concat(users, orders, other, rest)},
			"a table":      {restore.Selection{Tables: []string{"users"}}, users},
			"a parent":     {restore.Selection{Tables: []string{"visits"}, NoSchema: true}, rest[:1]},
			"a partition":  {restore.Selection{Tables: []string{"late"}}, nil},
			"a new table":  {restore.Selection{Tables: []string{"new"}}, other[1:2]},
			"a wrong name": {restore.Selection{Tables: []string{"late", "user"}}, []string{"table user not-compared"}},
			"a schema":     {restore.Selection{Schemas: []string{"other"}}, other},
			"an index":     {restore.Selection{Indexes: []string{"by_name"}}, users[7:8]},
			"no rows":      {restore.Selection{Tables: []string{"orders", "visits"}, NoData: true}, orders[1:]},
			"exclusions": {
				restore.Selection{ExcludeTables: []string{"users", "other.*"}, ExcludeTableData: []string{"early", "orders"}},
				[]string{"later not-compared", orders[1], orders[2], orders[3], orders[4], rest[1], rest[2], rest[3]},
			},
		} {
			t.Run(name, func(t *testing.T) {
				o := against(db, dump)
				o.Select = c.Selection
				wantFound(t, o, slices.Clone(c.want)...)
			})
		}
	}
	o := against(db, dataOnly)
	o.Select.Schemas = []string{"public"}
	wantFound(t, o, users[0], users[1], users[2], users[8], "orders -1 +3 ~0", rest[0], rest[1], rest[2])
}

func TestCompareNeverCallsAnUnreadTableEqual(t *testing.T) {
	t.Parallel()
	db, role := newDatabase(t, sharedServer(t, installed)), uniqueName("reader")
	db.exec(t, `CREATE TABLE open AS SELECT 1 AS id; CREATE TABLE closed AS TABLE open; CREATE TABLE policed AS TABLE open; CREATE SEQUENCE counter; SELECT lo_create(7);
		ALTER TABLE policed ENABLE ROW LEVEL SECURITY; CREATE POLICY everything ON policed USING (true);
		CREATE TABLE split (id int) PARTITION BY LIST (id); CREATE TABLE piece PARTITION OF split DEFAULT; INSERT INTO split VALUES (1);
		CREATE ROLE `+role+`; GRANT SELECT ON open, policed, split TO `+role)
	o := against(db, db.dump(t))
	o.Statements.Role = role
	wantFound(t, o, "closed not-compared", "policed not-compared", "sequence counter not-compared", "pg_largeobject not-compared")
	report, err := restore.Compare(t.Context(), o, restore.CompareOptions{})
	if err != nil || report.Status != restore.StatusErrors || report.Comparison.Result != "incomplete" {
		t.Errorf("%v, %s, %+v", err, report.Status, report.Comparison)
	}
}

func TestCompareSeesOneSnapshot(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	var sql string
	for _, name := range []string{"a", "b", "c", "emptied", "swapped", "spare"} {
		sql += "CREATE TABLE " + name + " AS SELECT generate_series(1, 50000) AS id;"
	}
	db.exec(t, sql+"CREATE TABLE split (id int) PARTITION BY LIST (id); CREATE TABLE piece PARTITION OF split DEFAULT; INSERT INTO split VALUES (1);")
	o := against(db, db.dump(t))
	db.exec(t, "DELETE FROM c WHERE id = 1")
	o.Load.Jobs, o.Select.ExcludeTables = 3, []string{"spare"}
	o.OnEvent = func(e restore.Event) {
		if strings.HasPrefix(e.Message, "summing up") { // no lock is held, or these would wait
			db.exec(t, `DELETE FROM a; UPDATE b SET id = 0; DELETE FROM c; TRUNCATE emptied; ALTER TABLE split DETACH PARTITION piece;
				ALTER TABLE swapped RENAME TO old; ALTER TABLE spare RENAME TO swapped`)
		}
	}
	wantFound(t, o, "c -1 +0 ~0", "emptied not-compared", "swapped not-compared", "split not-compared")
}

func TestCompareOnAStandbyAndThroughAPooler(t *testing.T) {
	t.Parallel()
	s := ownServer(t, nil)
	db := database{s, "postgres"}
	db.exec(t, accidentSQL)
	o := against(db, db.dump(t))
	data := db.exec(t, "UPDATE users SET score = 2 WHERE id = 1; SHOW data_directory")
	restoretest.Require(t, os.WriteFile(filepath.Join(data, "standby.signal"), nil, 0o644))
	restoretest.Require(t, s.Restart())
	if db.exec(t, "SELECT pg_is_in_recovery()") != "t" {
		t.Fatal("the server is no standby")
	}
	o.Load.Jobs = 3
	wantFound(t, o, "users -0 +0 ~1")
	o.Target.Database = pgbouncertest.Start(t, s, pgbouncertest.Config{Mode: pgbouncertest.Transaction, Size: 1}).URL("postgres")
	wantFound(t, o, "users -0 +0 ~1")
}

func TestCompareAcrossEncodings(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	unicode, latin := newDatabase(t, s), newDatabase(t, s, "TEMPLATE template0 ENCODING 'LATIN1'")
	const sql = `SET client_encoding = UTF8; CREATE TABLE "größe" ("schlüssel" text PRIMARY KEY, word text); INSERT INTO "größe" VALUES ('ä', 'ö'), `
	unicode.exec(t, sql+`('twice', 'é'), ('wide', '表\');`)
	latin.exec(t, sql+`('twice', 'Ã©'), ('wide', 'x');`)
	wantFound(t, against(unicode, latin.dump(t)), "größe -0 +0 ~2")
	var lines strings.Builder
	_, err := restore.Compare(t.Context(), against(latin, unicode.dump(t)), restore.CompareOptions{Differences: &lines})
	if got := lines.String(); err != nil || strings.Count(got, "\n") != 2 || !strings.Contains(got, `"word":"表\\"`) || !strings.Contains(got, `"word":"Ã©"`) {
		t.Errorf("%v:\n%s", err, got)
	}
	japanese := newDatabase(t, s)
	japanese.exec(t, `CREATE TABLE words AS SELECT '表\' AS word, now() AS at`)
	wantFound(t, against(japanese, japanese.dump(t, "--encoding=SJIS")))
}

func TestCompareScriptsThatPeopleWrote(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	const script = "CREATE TABLE things (id serial PRIMARY KEY, ok bool, at timestamp, price numeric(5,2), code char(3), cost money);\n" +
		"COPY things FROM stdin;\n01\ttrue\t2020-1-2\t1.5\t\\x41\t1.5\n\\.\nANALYZE;\n"
	db.exec(t, script)
	wantFound(t, against(db, saveScript(t, script)))
	for edited, want := range map[string]string{
		script + "UPDATE things SET ok = false;\n":                "SQL line 6 not-compared",
		script + "BEGIN;\nDELETE FROM things WHERE ok;\nEND;\n":   "SQL line 7 not-compared",
		script + "INSERT INTO things (id) VALUES (2);\n":          "SQL line 6 not-compared",
		strings.Replace(script, "true", "maybe", 1):               "things -0 +0 ~1",
		strings.Replace(script, "true\t", "", 1):                  "things not-compared",
		strings.Replace(script, "stdin", "stdin (FORMAT csv)", 1): "things not-compared",
	} {
		wantFound(t, against(db, saveScript(t, edited)), want)
	}
}

func TestCompareDoesNotPassDamage(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	db.exec(t, "CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS SELECT md5(g::text) FROM generate_series(1, 9999) g")
	archive, script := readFile(t, db.dump(t)), readFile(t, db.dump(t, "-Fp"))
	wantFound(t, against(db, saveScript(t, archive[:len(archive)-500])), "b not-compared")
	packed := []byte(readFile(t, gzipped(t, db.dump(t, "-Z0"))))
	packed[len(packed)-6] ^= 1 // its checksum
	for _, content := range []string{script[:len(script)-150], string(packed)} {
		if report, err := restore.Compare(t.Context(), against(db, saveScript(t, content)), restore.CompareOptions{}); !errors.Is(err, restore.ErrDamaged) {
			t.Errorf("%v, %+v", err, report.Comparison)
		}
	}
}
