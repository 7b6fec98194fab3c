package drill

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/target/newdir"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// databaseLoads is the table data that went into one database.
type databaseLoads struct {
	// name is empty for the one that the restore connected to first.
	name    string
	dialect sqltext.Dialect
	loads   []load
}

type load struct {
	table sqltext.Name
	rows  int64
	// lost says that the load failed, so its rows were not counted to the end.
	lost bool
	// routed says that the rows may have gone to other partitions than the table.
	routed bool
}

// Note remembers the rows that the restore of one database has read from the dump.
func (d *Drill) Note(account engine.Account) {
	db := databaseLoads{name: account.Database, dialect: account.Dialect}
	for _, o := range account.Results.Entries {
		it := o.Item
		if it.Kind == kind.Database {
			db.name = it.Tag
		}
		if it.HasStream() && (it.Kind == kind.TableData || it.CopyStmt != "") {
			table, _ := graph.Target(db.dialect, it)
			db.loads = append(db.loads, load{table: table, rows: o.Rows + o.Dropped, lost: isLost(&o), routed: it.CopyStmt == ""})
		} else if o.Rows > 0 && it.Kind == kind.Unknown {
			d.uncounted += o.Rows
		}
	}
	if len(db.loads) > 0 {
		d.loads = append(d.loads, db)
	}
}

func isLost(o *journal.Outcome) bool { return len(o.Failures) > 0 || o.Method == graph.MethodSkipped }

// tablesSQL gives each table's kind, whether an extension has made it, and the top of its tree of partitions.
const tablesSQL = `WITH RECURSIVE tree(oid, top) AS (
	SELECT oid, oid FROM pg_class WHERE relkind IN ('r', 'p', 'f') AND NOT relispartition
	UNION ALL SELECT inhrelid, top FROM tree JOIN pg_inherits ON inhparent = oid JOIN pg_class c ON c.oid = inhrelid AND relispartition)
SELECT n.nspname, c.relname, c.relkind, c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'),
	pg_table_is_visible(c.oid), tn.nspname, t.relname
FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_class t ON t.oid = top JOIN pg_namespace tn ON tn.oid = t.relnamespace ORDER BY c.relispartition`

type table struct {
	name, top                       sqltext.Name
	partitioned, foreign, extension bool
	// holders are the tables in which its rows are counted: itself, or at the top of a tree all local partitions.
	holders []sqltext.Name
}

func readTables(ctx context.Context, db admin.Database) (map[sqltext.Name]*table, error) {
	db.AsUser = true // a script may name its tables without their schemas
	rows, err := db.Query(ctx, tablesSQL)
	tables := map[sqltext.Name]*table{}
	for _, row := range rows {
		t := &table{
			name: sqltext.Name{Schema: row[0], Name: row[1]}, top: sqltext.Name{Schema: row[5], Name: row[6]},
			partitioned: row[2] == "p", foreign: row[2] == "f", extension: row[3] == "t",
		}
		// The top of a tree comes before its partitions.
		if top := tables[t.top]; !t.partitioned && !t.foreign {
			if t.holders = []sqltext.Name{t.name}; top != nil {
				top.holders = append(top.holders, t.name)
			}
		}
		if tables[t.name] = t; row[4] == "t" {
			tables[sqltext.Name{Name: row[1]}] = t
		}
	}
	return tables, err
}

// expectation is what one count must find.
type expectation struct {
	table
	rows int64
	lost bool
}

// expect sums up the loads. Where rows were routed among partitions, their whole tree is counted as one.
func expect(loads []load, tables map[sqltext.Name]*table) (all []*expectation) {
	routed := map[sqltext.Name]bool{}
	for _, l := range loads {
		if t := tables[l.table]; t != nil && (t.partitioned || l.routed) {
			routed[t.top] = true
		}
	}
	byName := map[sqltext.Name]*expectation{}
	for _, l := range loads {
		t := cmp.Or(tables[l.table], &table{name: l.table, holders: []sqltext.Name{l.table}})
		if routed[t.top] {
			t = tables[t.top]
		}
		if byName[t.name] == nil && !t.foreign {
			byName[t.name] = &expectation{table: *t}
			all = append(all, byName[t.name])
		}
		if e := byName[t.name]; e != nil {
			e.rows, e.lost = e.rows+l.rows, e.lost || l.lost
		}
	}
	return all
}

func (d *Drill) countRows(ctx context.Context, cluster newdir.Restored) error {
	if d.uncounted > 0 {
		d.skip(Rows, "some rows", fmt.Sprintf("%d come from SQL that pg_dump did not write", d.uncounted), "count them with --check")
	}
	for _, loaded := range d.loads {
		db := admin.Database{Dial: cluster.Dial, Name: cmp.Or(loaded.name, cluster.First), Dialect: loaded.dialect}
		tables, err := readTables(ctx, db)
		if err == nil {
			err = d.countIn(ctx, db, expect(loaded.loads, tables))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Drill) countIn(ctx context.Context, db admin.Database, expected []*expectation) error {
	encoding := db.Dialect.Encoding
	var queries []string
	for _, e := range expected {
		for _, name := range e.holders {
			queries = append(queries, "SELECT count(*) FROM ONLY "+encoding.Qualified(name.Schema, name.Name))
		}
	}
	answers, err := db.TryEach(ctx, d.jobs, queries)
	if err != nil {
		return err
	}
	for _, e := range expected {
		found, refusal := int64(0), ""
		for _, answer := range answers[:len(e.holders)] {
			if answer.Err != nil {
				refusal = encoding.ToUTF8(answer.Err.Message)
				continue
			}
			count, _ := strconv.ParseInt(answer.Rows[0][0], 10, 64)
			found += count
		}
		answers = answers[len(e.holders):]
		counts := fmt.Sprintf("the dump has %d rows, and the table %d", e.rows, found)
		d.add(Result{Kind: Rows, Database: encoding.ToUTF8(db.Name), Name: encoding.ToUTF8(encoding.Qualified(e.name.Schema, e.name.Name)), Detail: counts},
			cmp.Or(refusal, e.fault(found, counts)))
	}
	return nil
}

func (e *expectation) fault(found int64, counts string) string {
	switch {
	case e.lost:
		return fmt.Sprintf("its rows did not all load, and the table has %d", found)
	case found < e.rows, found > e.rows && !e.extension: // an extension brings rows of its own
		return counts
	}
	return ""
}
