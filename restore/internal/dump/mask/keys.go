package mask

import (
	"cmp"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// checkPartitionKey refuses to change a value that decides where its row goes. A hash can take any, if the server routes the row.
func (db *Database) checkPartitionKey(o *objects.Object, m Mask) error {
	d := db.ix.Dialect
	spelled, _ := d.Encoding.FromUTF8(m.column)
	routed := objects.Set{}
	db.ix.AddFamily(routed, o.Other)
	for _, parent := range db.ix.AddLineage(objects.Set{}, o.ID.Name) {
		// The target does not say by which strategy.
		isKey, isHashed := db.target.columns[db.targetColumnOf(parent, m.column)].isPartitionKey, true
		if creator := db.ix.Creator(objects.Relation(parent)); creator != nil {
			strategy, key := stmt.PartitionKey(d, creator.Item.Defn)
			isKey, isHashed = stmt.ReadsColumn(d, key, map[string]bool{spelled: true}), strategy == "hash"
		}
		if isKey && (!isHashed || !routed[parent]) {
			return db.misfit(o.ID.Name, m, "table "+db.ix.Quote(parent)+" is partitioned by it", "only the key of hash partitions can be masked, in a dump made with --load-via-partition-root")
		}
	}
	return nil
}

// link is one column of a foreign key. The columns' names are in UTF-8.
type link struct {
	key                      string // for messages
	table, referencedTable   sqltext.Name
	column, referencedColumn string
	// isEnforced says that the target has the key, or will.
	isEnforced bool
}

// checkKey refuses masks that a foreign key or a unique one is sure not to bear.
func (db *Database) checkKey(o *objects.Object) error {
	d, it := db.ix.Dialect, o.Item
	switch {
	case o.Rider:
	case it.Kind == kind.FKConstraint:
		own, referenced := stmt.ForeignKeyColumns(d, it.Defn)
		for i := range min(len(own), len(referenced)) {
			if err := db.checkLink(link{db.ix.Describe(o), o.Table, o.Other, db.toUTF8(own[i]), db.toUTF8(referenced[i]), it.Wanted()}); err != nil {
				return err
			}
		}
	case (it.Kind == kind.Constraint || it.Kind == kind.Index) && it.Wanted() && db.planned[o.Table]:
		shape := stmt.ParseShape(d, it.Defn, it.Namespace.String)
		for _, m := range db.masksOf(o.Table) {
			if m.rule.action == toValue && db.toUTF8(shape.Unique) == m.column && !shape.Computed {
				return db.misfit(o.Table, m, db.ix.Describe(o)+" takes each value only once", "use hash or null")
			}
		}
	}
	return nil
}

// checkTargetsKeys is for a table that only the target describes.
func (db *Database) checkTargetsKeys(table sqltext.Name) error {
	if db.ix.Defines(table) || !db.target.HasTable(table) {
		return nil
	}
	err := db.askTarget()
	for _, l := range db.target.links[table] {
		err = cmp.Or(err, db.checkLink(l))
	}
	return err
}

// checkLink refuses masks that would leave the real values at one end of a key, or break it.
func (db *Database) checkLink(l link) error {
	if !db.set.columns[l.column] && !db.set.columns[l.referencedColumn] {
		return nil
	}
	for ours := range db.rulesOf(ruleQuery{l.table, l.column, true}) {
		for theirs := range db.rulesOf(ruleQuery{l.referencedTable, l.referencedColumn, false}) {
			isMasked := theirs != rule{}
			leaks, breaks := isMasked && ours == rule{}, ours != theirs && ours.action != toNull && (isMasked || ours.isKeyed())
			if leaks || breaks && l.isEnforced {
				return diag.Refusef("%s gives column %q the values of column %q of %s, and the two are not masked alike; give both the same rule",
					l.key, l.column, l.referencedColumn, db.ix.Quote(l.referencedTable))
			}
		}
	}
	return nil
}

type ruleQuery struct {
	table       sqltext.Name
	column      string
	onlyPlanned bool
}

// rulesOf returns those that a column has in a table, or in any of its partitions.
func (db *Database) rulesOf(q ruleQuery) map[rule]bool {
	known := db.remembered().rules
	if known[q] != nil {
		return known[q]
	}
	known[q] = map[rule]bool{}
	for _, leaf := range db.ix.Leaves(q.table) {
		if _, planned := db.planned[leaf]; planned || !q.onlyPlanned {
			var own rule
			for _, m := range db.masksOf(leaf) {
				if m.column == q.column {
					own = m.rule
				}
			}
			known[q][own] = true
		}
	}
	return known[q]
}
