package restore_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const splitSQL = `CREATE TABLE split (id int, zone int, v int) PARTITION BY LIST (zone);
CREATE TABLE north PARTITION OF split (PRIMARY KEY (id), v NOT NULL) FOR VALUES IN (1); CREATE TABLE south PARTITION OF split (PRIMARY KEY (id)) FOR VALUES IN (2);
INSERT INTO split VALUES (1, 1, 1), (1, 2, 1), (2, 2, 1);`

func TestCompareFindsQuietChanges(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	db.exec(t, splitSQL+`CREATE TABLE doubled (id int, twice int GENERATED ALWAYS AS (id * 2) STORED); INSERT INTO doubled VALUES (1);
		CREATE TABLE parent (id int CHECK (id > 0)); CREATE TABLE child () INHERITS (parent); CREATE TABLE hollow (id int) PARTITION BY LIST (id);`)
	dump, upgrade, postData := db.dump(t), db.dump(t, "--binary-upgrade", "-t", "doubled"), db.dump(t, "--section=post-data")
	wantFound(t, against(db, db.dump(t, "-a")))
	if _, err := restore.Compare(t.Context(), against(db, postData), restore.CompareOptions{}); !errors.Is(err, restore.ErrRefused) {
		t.Errorf("a dump without tables gives %v", err)
	}
	o := against(db, upgrade)
	o.Select.Tables = []string{"doubled"}
	wantFound(t, o, "table doubled not-compared")

	db.exec(t, `ALTER TABLE doubled ALTER twice DROP EXPRESSION; UPDATE doubled SET twice = 7; ALTER TABLE child NO INHERIT parent;
		ALTER TABLE north ALTER v DROP NOT NULL; ALTER TABLE south ALTER v SET NOT NULL; UPDATE split SET v = 2 WHERE id = 1;`)
	wantFound(t, against(db, dump), "column doubled twice changed", "table child changed", "constraint child parent_id_check added",
		"constraint north v missing", "constraint south v added", "split -0 +0 ~2")
}

func TestCompareKnowsAViewThatStartsAsATable(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	db.exec(t, "CREATE TABLE things (id int); CREATE VIEW seen AS TABLE things")
	wantFound(t, against(db, saveScript(t, `CREATE TABLE things (id integer); CREATE TABLE seen (id integer); CREATE RULE "_RETURN" AS ON SELECT TO seen DO INSTEAD SELECT id FROM things;`)))
}

func TestCompareOffersOnlyCommandsThatWork(t *testing.T) {
	const keyed = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2);"
	for name, c := range map[string]struct {
		sql, accident, caution string
		commands               int
	}{
		"lost rows":            {keyed, "DELETE FROM t", "", 1},
		"a lost key":           {keyed, "ALTER TABLE t DROP CONSTRAINT t_pkey; DELETE FROM t WHERE id = 1; UPDATE t SET v = 0", "lacks the dump's primary key", 0},
		"a lost column":        {keyed, "ALTER TABLE t DROP v; DELETE FROM t", "lacks some of the dump's columns", 0},
		"no key":               {"CREATE TABLE t AS SELECT 1 AS v", "UPDATE t SET v = 0", "beside its newer version", 1},
		"a trigger":            {keyed, "DELETE FROM t; CREATE TRIGGER same BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE suppress_redundant_updates_trigger()", "--disable-triggers", 1},
		"a detached partition": {splitSQL, "ALTER TABLE split DETACH PARTITION north", "lacks its partition public.north", 0},
		"a dropped partition":  {splitSQL, "DROP TABLE north", "lacks its partition public.north", 0},
		"the partitions' keys": {splitSQL, "DELETE FROM north; UPDATE south SET v = 0", "", 1},
	} {
		parallel(t, name, func(t *testing.T) {
			db := newDatabase(t, sharedServer(t, installed))
			db.exec(t, c.sql)
			o := against(db, db.dump(t))
			db.exec(t, c.accident)
			report, err := restore.Compare(t.Context(), o, restore.CompareOptions{})
			restoretest.Require(t, err)
			cautions := strings.Join(report.Comparison.Cautions, "\n")
			if len(report.Comparison.Commands) != c.commands || !strings.Contains(cautions, c.caution) || c.caution == "" && cautions != "" {
				t.Errorf("commands %q, with %q", report.Comparison.Commands, cautions)
			}
		})
	}
}

func TestCompareOfAPipeHasNoFileToName(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed))
	db.exec(t, splitSQL)
	o := against(db, "")
	o.Source.Reader = strings.NewReader(readFile(t, db.dump(t)))
	db.exec(t, "DELETE FROM split")
	report, err := restore.Compare(t.Context(), o, restore.CompareOptions{})
	restoretest.Require(t, err)
	if c := report.Comparison; len(c.Commands) != 1 || !strings.HasSuffix(c.Commands[0], " DUMP") || len(c.Cautions) != 1 {
		t.Errorf("commands %q, with %q", c.Commands, c.Cautions)
	}
}

func TestCompareKeepsValuesOutOfTheServersLog(t *testing.T) {
	t.Parallel()
	db := database{ownServer(t, map[string]string{"logging_collector": "on", "log_filename": "all"}), "postgres"}
	db.exec(t, "CREATE TABLE t AS SELECT g AS id, CASE WHEN g > 1 THEN 'sec' || 'ret' || g ELSE '00' END AS v FROM generate_series(1, 200) g; ALTER TABLE t ADD PRIMARY KEY (id)")
	o := against(db, db.dump(t))
	db.exec(t, "ALTER TABLE t ALTER v TYPE int USING 0")
	wantFound(t, o, "t -0 +0 ~199", "column t v changed")
	if log := db.exec(t, "SELECT pg_read_file('log/all')"); strings.Contains(log, "secret") || !strings.Contains(log, "ready") {
		t.Error(log)
	}
}

func TestCompareWritesBytesThatAreNoText(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer(t, installed), "TEMPLATE template0 ENCODING 'SQL_ASCII'")
	db.exec(t, `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, E'a\xe9')`)
	o := against(db, db.dump(t))
	db.exec(t, `UPDATE t SET v = 'b'`)
	var lines strings.Builder
	_, err := restore.Compare(t.Context(), o, restore.CompareOptions{Differences: &lines})
	if want := `"columns":["v"],"hex":["v"],"dump":{"id":"1","v":"61e9"},"database":{"id":"1","v":"62"}}`; err != nil || !strings.Contains(lines.String(), want) {
		t.Errorf("%v: %s", err, lines.String())
	}
}
