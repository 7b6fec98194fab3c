package compare

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/snapshot"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// unit is rows that are compared as one set: those of a table, of a table with its partitions, or the large objects.
type unit struct {
	number int
	name   sqltext.Name
	// columns are those that both sides have, and key the places of some among them.
	columns []column
	key     []int

	loads    []load
	encoding sqltext.Encoding // of the loads
	scan     snapshot.Scan
	// isUndumped says that the dump is silent on the rows, which only an empty table agrees with.
	isUndumped     bool
	isLargeObjects bool
	// unread says, in UTF-8, what is left out of the rows. They can then differ, but not be equal.
	unread  string
	wayBack wayBack
	// bytes is a guess at its size.
	bytes int64

	buckets []atomic.Uint64

	mu         sync.Mutex
	dump, live tally
	// failure says, in UTF-8, why the rows cannot be compared.
	failure string

	found    map[Verdict]int64
	examples []string
}

type column struct {
	name string
	// readAs is the type as which the server must read a value to tell how it would write it. It is empty for plain text.
	readAs string
	// respell may be nil.
	respell respeller
}

// load is one entry's rows.
type load struct {
	item *selection.Item
	// fields counts those of a row, and places holds that of each of the unit's columns.
	fields int
	places []int
}

// fail keeps the first reason.
func (u *unit) fail(reason string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.failure = cmp.Or(u.failure, reason)
}

func (u *unit) columnNames() (names []string) {
	for _, column := range u.columns {
		names = append(names, column.name)
	}
	return names
}

func (c *comparison) addUnit(u *unit) *unit {
	u.number, u.found = len(c.units), map[Verdict]int64{}
	c.units = append(c.units, u)
	return u
}

// addRows makes a unit of the rows of some members of a table's family. It reports false, and makes
// none, if the rows of some are wanted and in the dump, and those of others are not.
func (c *comparison) addRows(t *table, live *snapshot.Relation, members []*table, withChildren bool) bool {
	var data []*selection.Item
	var unwanted, undumped bool
	for _, member := range members {
		holdsRows := !member.isPartitioned && !member.isForeign
		wanted := slices.DeleteFunc(slices.Clone(member.data), func(it *selection.Item) bool { return !it.HasStream() })
		data, undumped = append(data, wanted...), undumped || holdsRows && len(member.data) == 0
		unwanted = unwanted || len(wanted) < len(member.data) || holdsRows && len(member.data) == 0 && !c.wantsRowsOf(member)
	}
	switch {
	case len(members) > 1 && c.Select.WantsRows() && (unwanted || undumped && len(data) > 0):
		return false
	case len(data) > 0:
	case unwanted, t.isForeign, !c.wantsRowsOf(t), t.isPartitioned && !withChildren:
		return true
	default:
		c.addUnit(&unit{name: t.name, isUndumped: true, scan: c.snapshot.TableScan(live, nil, withChildren).FirstRow()})
		return true
	}
	u := c.addUnit(&unit{name: t.name, wayBack: wayBack{live: live}, encoding: c.dialectOf(data[0]).Encoding})
	if unwanted {
		u.fail("the options select only some of its rows")
	}
	c.layOut(u, t, live, data)
	names := u.columnNames()
	u.scan, u.key = c.snapshot.TableScan(live, names, withChildren), placesOf(t.primaryKey, names)
	if u.key == nil {
		u.key = placesOf(live.Key(), names)
	}
	for _, member := range live.Family() {
		if withChildren || member == live {
			u.bytes += member.Bytes
		}
	}
	return true
}

func (c *comparison) dialectOf(it *selection.Item) sqltext.Dialect {
	if it.Text != nil {
		return it.Text.Data.Dialect
	}
	return c.outline.dialect
}

// placesOf returns nil if there are no names, or one is not among all.
func placesOf(names, all []string) (places []int) {
	for _, name := range names {
		places = append(places, slices.Index(all, name))
	}
	if slices.Contains(places, -1) {
		return nil
	}
	return places
}

// layOut settles a unit's columns by its first entry, and finds them in the rows of each.
func (c *comparison) layOut(u *unit, t *table, live *snapshot.Relation, data []*selection.Item) {
	var first, shared []string
	for i, it := range data {
		statement, isCopy := stmt.ParseCopy(c.dialectOf(it), it.CopyStmt, standIn(it).Namespace.String)
		listed := c.copiedColumns(statement, t, live)
		if i == 0 {
			first, shared = listed, slices.DeleteFunc(slices.Clone(listed), func(name string) bool { return live.Column(name) == nil })
		}
		switch {
		case !isCopy:
			u.fail("its rows are INSERT statements; dump again without --inserts")
		case statement.Options:
			u.fail("its COPY has options, which pg_dump does not write")
		case len(listed) != len(first) || len(placesOf(first, listed)) != len(first) || !c.dialectOf(it).Encoding.Is(u.encoding):
			u.fail("the dump has its rows in parts that differ in their columns or their encoding")
		}
		if statement.WithOIDs {
			listed = slices.Insert(listed, 0, "")
		}
		u.loads = append(u.loads, load{item: it, fields: len(listed), places: placesOf(shared, listed)})
		u.wayBack.filled, u.wayBack.lacksColumns = append(u.wayBack.filled, c.spellName(statement.Table)), len(shared) < len(first)
		stored, _ := c.Dump.Input().Size(it.Entry)
		u.bytes += stored
	}
	for _, name := range shared {
		u.columns = append(u.columns, c.columnOf(t, live.Column(name)))
	}
	for _, defined := range t.columns {
		if u.failure == "" && defined.Generated == "" && !slices.Contains(first, defined.Name) && live.Column(defined.Name) != nil && !live.Column(defined.Name).IsGenerated {
			c.report(Object{Type: "column", Table: t.name, Name: defined.Name, Verdict: NotCompared, Detail: "the dump's rows leave it to its default"})
		}
	}
}

// copiedColumns returns those that a COPY fills. Without a list, that is all but the generated ones.
func (c *comparison) copiedColumns(statement stmt.Copy, t *table, live *snapshot.Relation) (names []string) {
	for _, name := range statement.Columns {
		names = append(names, c.spell(name))
	}
	switch {
	case names != nil:
	case t.columns != nil:
		for _, column := range t.columns {
			if column.Generated == "" {
				names = append(names, column.Name)
			}
		}
	default:
		for _, column := range live.Columns {
			if !column.IsGenerated {
				names = append(names, column.Name)
			}
		}
	}
	return names
}

func (c *comparison) columnOf(t *table, live *snapshot.Column) column {
	col := column{name: live.Name, readAs: live.Unlimited, respell: respellers[live.Unlimited]}
	// A length or a precision would round the dump's value, which is right only where it had the same.
	if slices.ContainsFunc(t.columns, func(defined stmt.TableColumn) bool {
		return defined.Name == live.Name && c.isSameType(defined.Type, live.Type)
	}) {
		col.readAs = live.Base
	}
	if live.IsEnum || slices.Contains([]string{"text", "character varying", "name"}, live.Unlimited) {
		col.readAs = ""
	}
	return col
}
