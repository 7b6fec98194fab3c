package mask

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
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
	ties    int // that learnTies has seen
	strays  strays
	memo    memo
}

// Ask runs a query in the target. It returns no rows if that has no server yet.
type Ask func(sql string) ([][]string, error)

// Config is what a Database may learn from the target.
type Config struct {
	// Ask is nil if there is no target.
	Ask Ask
	// FillsExisting says that rows whose table the run does not create go into the target's table of that name.
	FillsExisting bool
	// HasTable is false for all until the target has been asked who is whose child.
	HasTable func(sqltext.Name) bool
}

// Database starts on a database.
func (s *Set) Database(ix *objects.Index, cfg Config) *Database {
	return &Database{
		set: s, ix: ix, target: target{Config: cfg, refusals: map[string]error{}},
		widths: widths{byAction: map[action][]int{}}, planned: map[sqltext.Name]bool{}, reached: map[string]bool{},
	}
}

// memo holds answers for as long as no table and no tie is added. Thousands of keys may refer to thousands of partitions.
type memo struct {
	objects, ties int
	naming        map[sqltext.Name][]Mask
	rules         map[ruleQuery]map[rule]bool
}

func (db *Database) remembered() *memo {
	m, ix := &db.memo, db.ix
	if m.naming == nil || m.ties != len(ix.Ties()) || slices.ContainsFunc(ix.Objects[m.objects:], isTableEntry) {
		m.naming, m.rules = map[sqltext.Name][]Mask{}, map[ruleQuery]map[rule]bool{}
	}
	m.objects, m.ties = len(ix.Objects), len(ix.Ties())
	return m
}

// isTableEntry reports whether an entry creates or fills a table.
func isTableEntry(o *objects.Object) bool {
	k := o.Item.Kind
	return !o.Drop && (k == kind.Table || k == kind.ForeignTable || k == kind.TableData)
}

// masksOf returns those that name a table or any of its parents.
func (db *Database) masksOf(table sqltext.Name) (masks []Mask) {
	naming := db.remembered().naming
	for _, name := range db.ix.AddLineage(objects.Set{}, table) {
		if _, known := naming[name]; !known {
			naming[name] = slices.DeleteFunc(slices.Clone(db.set.byTable[db.toUTF8(name.Name)]), func(m Mask) bool {
				// A table of that name in another schema need not have the column. A parent that the dump lacks may give it.
				_, has := db.definedColumn(name, m.column)
				return m.schema != "" && m.schema != db.toUTF8(name.Schema) || !has && db.definesWhole(name)
			})
		}
		masks = append(masks, naming[name]...)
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
	for _, step := range []func(*objects.Object) error{db.learn, db.plan, db.noteStray, db.checkKey} {
		for _, o := range batch {
			if err := step(o); err != nil {
				return err
			}
		}
	}
	return db.checkStrays()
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

// learn matches the masks of a table that an entry creates or fills, and checks that they fit if it is wanted.
func (db *Database) learn(o *objects.Object) error {
	if !isTableEntry(o) {
		return nil
	}
	table, rules := o.ID.Name, map[string]rule{}
	for _, m := range db.masksOf(table) {
		columns, err := db.columnsFor(o, m)
		switch other, taken := rules[m.column]; {
		case err != nil:
			return err
		case taken && other != m.rule:
			return db.misfit(table, m, fmt.Sprintf("another mask gives it the rule %q", other), "leave one out")
		case len(columns) > 0:
			db.set.matched[m] = true
		case slices.Contains(db.copiedColumns(o), m.column):
			return db.misfit(table, m, "neither the dump nor a target says which type it has", "restore with -d into a database that has the table, or dump again with the schema")
		}
		rules[m.column] = m.rule
		for _, c := range columns {
			if o.Item.Wanted() {
				err = cmp.Or(err, db.checkFit(table, c, m))
			}
			err = cmp.Or(err, db.noteWidth(table, c, m))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
