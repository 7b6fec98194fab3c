package mask

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

func (db *Database) misfit(table sqltext.Name, m Mask, cause, wayOut string) error {
	return diag.Refusef("mask %q does not fit that column of table %s: %s; %s", m, db.ix.Quote(table), cause, wayOut)
}

// checkFit refuses a rule whose results a column would not take.
func (db *Database) checkFit(table sqltext.Name, c column, m Mask) error {
	switch action := m.rule.action; {
	case c.isGenerated:
		return db.misfit(table, m, "it is generated", "mask the columns that it is computed from")
	case action == toNull && c.notNull:
		return db.misfit(table, m, "it is NOT NULL", "use another rule")
	case m.rule.isKeyed() && !c.isText():
		return db.misfit(table, m, "its type is "+c.typeSQL+", and the rule makes text", "use null or value:TEXT")
	case action == toEmail && c.limit() < shortestEmail:
		return db.misfit(table, m, fmt.Sprintf("its type is %s, and an address takes %d characters", c.typeSQL, shortestEmail), "use hash")
	case action != toValue:
		return nil
	case c.isText() && utf8.RuneCountInString(m.rule.text) > c.limit():
		return db.misfit(table, m, "its type is "+c.typeSQL, "use a shorter text")
	case c.isText(), db.isUsualValue(table, c, m.rule.text):
		return nil
	}
	switch err := db.target.read(m.rule.text, c); {
	case errors.Is(err, errNoServer):
		return db.misfit(table, m, "pgrush cannot tell that this is a value of type "+c.typeSQL, "write one as pg_dump does, or use null")
	case err != nil:
		return db.misfit(table, m, err.Error(), "write a value of type "+c.typeSQL)
	}
	return nil
}

// isUsualValue reports whether a text is sure to be a value, because the server would write it so.
func (db *Database) isUsualValue(table sqltext.Name, c column, text string) bool {
	name := c.dataType.Name
	var stored value.Type
	if enum := db.typeCreator(sqltext.Name{Schema: cmp.Or(name.Schema, table.Schema), Name: name.Name}); enum != nil && !c.inTarget {
		labels := map[string]uint32{}
		for _, label := range stmt.EnumLabels(db.ix.Dialect, enum.Item.Defn) {
			labels[db.toUTF8(label)] = 0
		}
		stored = value.Enum(labels)
	} else if name.Schema == "" {
		stored, _ = value.Builtin(name.Name, modifierOf(c.dataType), value.Server{UTF8: true})
	}
	if stored.NewEncoder == nil {
		return c.dataType.IsArray && text == "{}"
	}
	if c.dataType.IsArray {
		stored = value.Array(stored, 0)
	}
	_, ok := stored.NewEncoder()(nil, []byte(text))
	return ok
}

// modifierOf returns a type's modifiers as the catalog holds them.
func modifierOf(t stmt.DataType) int {
	first, second, _ := strings.Cut(t.Modifiers, ",")
	length, err := strconv.Atoi(first)
	scale, _ := strconv.Atoi(second)
	switch {
	case err != nil:
		return -1
	case t.Name.Name == "numeric":
		return (length<<16 | scale&0x7ff) + value.LongHeader
	case t.Name == padded, t.Name == varying:
		return length + value.LongHeader
	}
	return length
}

// checkPartitionKey refuses to change a value that has decided where its row goes.
func (db *Database) checkPartitionKey(o *objects.Object, m Mask) error {
	spelled, _ := db.ix.Dialect.Encoding.FromUTF8(m.column)
	seen := objects.Set{}
	for parent, held := db.ix.PartitionOf(o.Other); held && !seen[parent]; parent, held = db.ix.PartitionOf(parent) {
		seen[parent] = true
		if creator := db.ix.Creator(objects.Relation(parent)); creator != nil &&
			stmt.ReadsColumn(db.ix.Dialect, stmt.PartitionKey(db.ix.Dialect, creator.Item.Defn), map[string]bool{spelled: true}) {
			return db.misfit(o.ID.Name, m, "table "+db.ix.Quote(parent)+" is partitioned by it", "dump again with --load-via-partition-root")
		}
	}
	return nil
}

// checkForeignKey refuses masks that would leave the real values at one end of a key, or break it.
func (db *Database) checkForeignKey(o *objects.Object) error {
	if o.Item.Kind != kind.FKConstraint || o.Rider {
		return nil
	}
	own, referenced := stmt.ForeignKeyColumns(db.ix.Dialect, o.Item.Defn)
	for i := range min(len(own), len(referenced)) {
		from, to := db.toUTF8(own[i]), db.toUTF8(referenced[i])
		if !db.set.columns[from] && !db.set.columns[to] {
			continue
		}
		loaded := slices.DeleteFunc(db.ix.Leaves(o.Table), func(leaf sqltext.Name) bool { _, planned := db.planned[leaf]; return !planned })
		theirs := db.rulesOf(db.ix.Leaves(o.Other), to)
		for ours := range db.rulesOf(loaded, from) {
			for theirs := range theirs {
				isMasked := theirs != rule{}
				leaks, breaks := isMasked && ours == rule{}, ours != theirs && ours.action != toNull && (isMasked || ours.isKeyed())
				if leaks || breaks && o.Item.Wanted() {
					return diag.Refusef("%s gives column %q the values of column %q of %s, and the two are not masked alike; give both the same rule",
						db.ix.Describe(o), from, to, db.ix.Quote(o.Other))
				}
			}
		}
	}
	return nil
}

// rulesOf returns those that a column has in any of some tables.
func (db *Database) rulesOf(tables []sqltext.Name, column string) map[rule]bool {
	rules := map[rule]bool{}
	for _, table := range tables {
		var own rule
		for _, m := range db.masksOf(table) {
			if m.column == column {
				own = m.rule
			}
		}
		rules[own] = true
	}
	return rules
}
