package compare

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/server/snapshot"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// wayBack is what decides whether a restore can add a unit's missing rows, and no others.
type wayBack struct {
	// live is nil for large objects.
	live *snapshot.Relation
	// filled holds the tables that the dump's COPY statements name.
	filled       []sqltext.Name
	lacksColumns bool
}

func (c *comparison) planWayBack() {
	r := &c.result
	var refillable, creatable []sqltext.Name
	for _, u := range c.units {
		if u.failure != "" || u.found[Missing] == 0 || u.wayBack.live == nil {
			continue
		}
		caution := func(text string) {
			r.Cautions = append(r.Cautions, c.toUTF8(u.name.Schema+"."+u.name.Name+" "+text))
		}
		if obstacle := u.obstacle(); obstacle != "" {
			caution(obstacle + ", so no command can put its rows back. Mend that and compare again, or restore a copy with --into-schema.")
			continue
		}
		refillable = append(refillable, u.name)
		if u.key == nil && u.found[Added] > 0 {
			caution("has no key, so a row that was changed will come back beside its newer version.")
		}
		if slices.ContainsFunc(u.wayBack.live.Family(), func(r *snapshot.Relation) bool { return r.HasInsertTriggers }) {
			caution("has triggers, which will fire for these rows unless you add --disable-triggers.")
		}
	}
	for _, t := range c.outline.tables {
		if t.isMissing && t.isDefined {
			creatable = append(creatable, t.name)
		}
	}
	slices.Sort(r.Cautions)
	r.RowsBack, r.TablesBack = c.selectable(refillable), c.selectable(creatable)
}

// obstacle says why a restore would fail or do harm. It is empty if neither is to be expected.
func (u *unit) obstacle() string {
	way, family := u.wayBack, map[sqltext.Name]bool{}
	for _, member := range way.live.Family() {
		family[member.Name] = true
	}
	if i := slices.IndexFunc(way.filled, func(name sqltext.Name) bool { return !family[name] }); i >= 0 && way.filled[i] != rootOf(way.live).Name {
		return "lacks its partition " + way.filled[i].Schema + "." + way.filled[i].Name
	}
	if way.lacksColumns {
		return "lacks some of the dump's columns"
	}
	// A restore tells by the database's key which rows are there, so it would add the old version of a changed row.
	own := placesOf(way.live.Key(), u.columnNames())
	if u.found[Changed] > 0 && (own == nil || slices.ContainsFunc(own, func(place int) bool { return !slices.Contains(u.key, place) })) {
		return "has changed rows and lacks the dump's primary key"
	}
	return ""
}

func rootOf(table *snapshot.Relation) *snapshot.Relation {
	for table.IsPartition() {
		table = table.Parents[0]
	}
	return table
}

// selectable keeps tables in one group, so that one restore can order them by their foreign keys, unless -n and -t would then select others too.
func (c *comparison) selectable(tables []sqltext.Name) (groups [][]sqltext.Name) {
	slices.SortFunc(tables, compareNames)
	all, schemas, names := map[sqltext.Name]bool{}, map[string]bool{}, map[string]bool{}
	for _, table := range tables {
		all[table], schemas[table.Schema], names[table.Name] = true, true, true
	}
	selectsOthers := slices.ContainsFunc(c.outline.tables, func(t *table) bool { return schemas[t.name.Schema] && names[t.name.Name] && !all[t.name] })
	for i, table := range tables {
		if i == 0 || selectsOthers && table.Schema != tables[i-1].Schema {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], c.nameInUTF8(table))
	}
	return groups
}
