package mask

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Database masks the entries of one of a dump's databases, as its Index gets to know them.
type Database struct {
	set    *Set
	ix     *objects.Index
	target target

	widths widths
	// planned holds the tables whose rows are wanted, and whether those are masked.
	planned map[sqltext.Name]bool
	// reached holds the bare names of the relatives through which SQL can write to a masked table.
	reached map[string]bool
	ties    int // that it has seen
}

// Ask runs a query in the target. It returns no rows if that has no server yet.
type Ask func(sql string) ([][]string, error)

// Config is what a Database may learn from the target.
type Config struct {
	// Ask is nil if there is no target.
	Ask Ask
	// FillsExisting says that rows whose table the run does not create go into the target's table of that name.
	FillsExisting bool
}

// Database starts on a database.
func (s *Set) Database(ix *objects.Index, cfg Config) *Database {
	return &Database{
		set: s, ix: ix, target: target{Config: cfg, refusals: map[string]error{}},
		widths: widths{byAction: map[action][]int{}}, planned: map[sqltext.Name]bool{}, reached: map[string]bool{},
	}
}

// masksOf returns those that name a table or any of its parents.
func (db *Database) masksOf(table sqltext.Name) (masks []Mask) {
	for _, name := range db.ix.AddLineage(objects.Set{}, table) {
		for _, m := range db.set.byTable[db.toUTF8(name.Name)] {
			if m.schema != "" && m.schema != db.toUTF8(name.Schema) {
				continue
			}
			// A table of that name in another schema need not have the column. A parent that the dump lacks may give it.
			if _, has := db.definedColumn(name, m.column); has || !db.definesWhole(name) {
				masks = append(masks, m)
			}
		}
	}
	return masks
}

func (db *Database) toUTF8(name string) string { return db.ix.Dialect.Encoding.ToUTF8(name) }

// Covers reports whether a table has a masked column.
func (db *Database) Covers(table sqltext.Name) bool { return len(db.masksOf(table)) > 0 }

// Reaches reports whether SQL with a word in it may write to a masked table.
func (db *Database) Reaches(word string) bool {
	return db.reached[word] || len(db.set.byTable[db.toUTF8(word)]) > 0
}

// Apply takes the Index's latest entries, once it is settled which are wanted. All of pre-data must come at once.
func (db *Database) Apply(batch []*objects.Object) error {
	if err := db.learnTies(); err != nil {
		return err
	}
	// Every length must be known before the first rows are planned.
	for _, step := range []func(*objects.Object) error{db.learn, db.plan, db.checkForeignKey} {
		for _, o := range batch {
			if err := step(o); err != nil {
				return err
			}
		}
	}
	return nil
}

// learnTies finds the relatives of masked tables. An edited script may name a table's parent after its rows.
func (db *Database) learnTies() error {
	for _, tie := range db.ix.Ties()[db.ties:] {
		for _, name := range db.ix.AddFamily(objects.Set{}, tie.Child) {
			if !db.Covers(name) {
				continue
			}
			if masked, planned := db.planned[name]; planned && !masked {
				return diag.Refusef("table %s becomes a child of a masked table only after its rows; give it masks of its own", db.ix.Quote(name))
			}
			for _, lineage := range db.ix.AddLineage(objects.Set{}, name) {
				db.reached[lineage.Name] = true
			}
		}
	}
	db.ties = len(db.ix.Ties())
	return nil
}

// learn matches the masks of a table that an entry creates or fills, and checks that they fit.
func (db *Database) learn(o *objects.Object) error {
	if k := o.Item.Kind; o.Drop || k != kind.Table && k != kind.ForeignTable && k != kind.TableData {
		return nil
	}
	table, rules := o.ID.Name, map[string]rule{}
	for _, m := range db.masksOf(table) {
		if other, taken := rules[m.column]; taken && other != m.rule {
			return db.misfit(table, m, fmt.Sprintf("another mask gives it the rule %q", other), "leave one out")
		}
		rules[m.column] = m.rule
		columns, err := db.columnsFor(o, m)
		if err != nil {
			return err
		}
		if len(columns) > 0 || slices.Contains(db.copiedColumns(o), m.column) {
			db.set.matched[m] = true
		}
		for _, c := range columns {
			if err := cmp.Or(db.checkFit(table, c, m), db.noteWidth(table, c, m)); err != nil {
				return err
			}
		}
	}
	return nil
}

// copiedColumns returns those that an entry's COPY lists, in UTF-8.
func (db *Database) copiedColumns(o *objects.Object) []string {
	statement, _ := stmt.ParseCopy(db.dialectOf(o.Item), o.Item.CopyStmt, "")
	for i, name := range statement.Columns {
		statement.Columns[i] = db.dialectOf(o.Item).Encoding.ToUTF8(name)
	}
	return statement.Columns
}

func (db *Database) dialectOf(it *selection.Item) sqltext.Dialect {
	if it.Text != nil && it.HadDumper {
		return it.Text.Data.Dialect
	}
	return db.ix.Dialect
}

// plan leaves a rewriter on an entry that has rows to mask.
func (db *Database) plan(o *objects.Object) error {
	if o.Item.Kind != kind.TableData || !o.Item.HasStream() {
		return nil
	}
	table, masks := o.ID.Name, db.masksOf(o.ID.Name)
	for _, leaf := range db.ix.Leaves(table) {
		if i := slices.IndexFunc(db.masksOf(leaf), func(m Mask) bool { return !slices.Contains(masks, m) }); i >= 0 {
			return diag.Refusef("the dump has rows for table %s and does not say in which partition, so mask %q cannot pick them; mask the whole table",
				db.ix.Quote(table), db.masksOf(leaf)[i])
		}
		db.planned[leaf] = len(masks) > 0
	}
	if len(masks) == 0 {
		return nil
	}
	statement, isCopy := stmt.ParseCopy(db.dialectOf(o.Item), o.Item.CopyStmt, "")
	switch {
	case !isCopy:
		return diag.Refusef("the rows of table %s are INSERT statements, which cannot be masked; dump again without --inserts, or leave them out with --exclude-table-data", db.ix.Quote(table))
	case statement.Options || len(statement.Columns) == 0:
		return diag.Refusef("the COPY for table %s has options or no list of columns, so its rows cannot be masked; write it as pg_dump does, or leave the rows out with --exclude-table-data", db.ix.Quote(table))
	}
	r := &rewriter{table: db.ix.Quote(table), encoding: db.dialectOf(o.Item).Encoding, fields: make([]field, statement.Fields()), key: db.set.key, widths: db.widths.settle()}
	names := db.copiedColumns(o)
	for _, m := range masks {
		if i := slices.Index(names, m.column); i >= 0 {
			// An OID may come before the columns.
			if err := db.planField(&r.fields[len(r.fields)-len(names)+i], o, m); err != nil {
				return err
			}
		}
	}
	o.Item.Mask = r
	return nil
}

func (db *Database) planField(f *field, o *objects.Object, m Mask) error {
	table, encoding := o.ID.Name, db.dialectOf(o.Item).Encoding
	columns, err := db.columnsFor(o, m)
	if err != nil {
		return err
	}
	constant, spelled := encoding.FromUTF8(string(copytext.AppendField(nil, []byte(m.rule.text))))
	switch {
	case len(columns) == 0:
		return db.misfit(table, m, "neither the dump nor a target says which type it has", "restore with -d into a database that has the table, or dump again with the schema")
	case !spelled:
		return db.misfit(table, m, "the dump's encoding, "+encoding.Name()+", cannot spell the text", "use ASCII")
	case m.rule.action == toNull:
		constant = copytext.Null
	}
	*f = field{rule: m.rule, constant: constant, limit: math.MaxInt}
	for _, c := range columns {
		f.limit, f.isPadded = min(f.limit, c.limit()), f.isPadded || c.dataType.Name == padded
	}
	return db.checkPartitionKey(o, m)
}
