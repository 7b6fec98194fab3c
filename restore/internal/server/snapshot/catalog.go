package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Relation is a table or a sequence.
type Relation struct {
	Name sqltext.Name
	// Kind is relkind.
	Kind byte
	// Bytes is the planner's guess.
	Bytes int64
	// OfExtension says that an extension has made it. A dump has only those of its rows that meet the extension's condition.
	OfExtension bool

	Parents, Children []*Relation
	Columns           []Column
	PrimaryKey        []string
	// Indexes and Constraints say of each whether a dump would have it under its own name.
	Indexes, Constraints map[string]bool

	HasInsertTriggers bool

	oid, condition string
	// partitionKey holds "" for an expression.
	partitionKey []string
}

// The kinds of Relation.
const (
	Table       = 'r'
	Partitioned = 'p'
	Foreign     = 'f'
	Sequence    = 'S'
)

// IsPartition reports whether the relation is part of another.
func (r *Relation) IsPartition() bool { return len(r.Parents) > 0 && r.Parents[0].Kind == Partitioned }

// Family returns the relation, and its children at every level.
func (r *Relation) Family() []*Relation {
	family, seen := []*Relation{r}, map[*Relation]bool{r: true}
	for i := 0; i < len(family); i++ {
		for _, child := range family[i].Children {
			if !seen[child] {
				family, seen[child] = append(family, child), true
			}
		}
	}
	return family
}

// Key returns columns that tell all rows of the table apart, or nil. Where only its
// partitions have a primary key, that and the columns which choose the partition do so.
func (r *Relation) Key() []string {
	if r.PrimaryKey != nil || r.Kind != Partitioned {
		return r.PrimaryKey
	}
	var own, choosing []string
	for _, member := range r.Family() {
		if choosing = append(choosing, member.partitionKey...); member.Kind != Table {
			continue
		}
		if member.PrimaryKey == nil || own != nil && !slices.Equal(own, member.PrimaryKey) {
			return nil
		}
		own = member.PrimaryKey
	}
	if own == nil || slices.Contains(choosing, "") {
		return nil
	}
	key := slices.Concat(own, choosing)
	slices.Sort(key)
	return slices.Compact(key)
}

// Column returns nil if there is none of that name.
func (r *Relation) Column(name string) *Column {
	if i := slices.IndexFunc(r.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &r.Columns[i]
	}
	return nil
}

// Column is one of a table's. Its types are SQL.
type Column struct {
	Name, Type string
	// Base is the type beneath any domain. Unlimited is the same, without a length or a precision.
	Base, Unlimited      string
	NotNull, IsGenerated bool
	IsEnum               bool
}

// Catalog is the relations of a database, by their names.
type Catalog map[sqltext.Name]*Relation

const (
	relationsSQL = `SELECT c.oid, nspname, relname, relkind, relpages::int8 * current_setting('block_size')::int8, d.objid IS NOT NULL, config.condition
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid AND deptype = 'e'
LEFT JOIN (SELECT u.* FROM pg_extension, unnest(extconfig, extcondition) u(relation, condition)) config ON relation = c.oid
WHERE relkind IN ('r', 'p', 'f', 'S') AND relpersistence <> 't' AND nspname NOT IN ('pg_catalog', 'information_schema')`

	parentsSQL = `SELECT inhrelid, inhparent FROM pg_inherits ORDER BY inhrelid, inhseqno`

	columnsSQL = `WITH RECURSIVE base(domain, type, modifier) AS (
	SELECT oid, typbasetype, typtypmod FROM pg_type WHERE typtype = 'd'
	UNION ALL SELECT domain, typbasetype, typtypmod FROM base JOIN pg_type t ON t.oid = type AND typtype = 'd')
SELECT attrelid, attname, format_type(atttypid, atttypmod), format_type(t.oid, coalesce(modifier, atttypmod)), format_type(t.oid, -1), attnotnull, %s, t.typtype = 'e'
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid AND relkind IN ('r', 'p', 'f') AND relnamespace <> 'pg_catalog'::regnamespace
LEFT JOIN (base JOIN pg_type last ON last.oid = type AND typtype <> 'd') ON domain = atttypid
JOIN pg_type t ON t.oid = coalesce(type, atttypid) WHERE attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum`

	// An index that a failed build has left is of no use, and pg_dump passes it over.
	indexesSQL = `SELECT indrelid, relname, indexrelid NOT IN (SELECT conindid FROM pg_constraint WHERE contype IN ('p', 'u', 'x')) AND inhrelid IS NULL
FROM pg_index JOIN pg_class c ON c.oid = indexrelid LEFT JOIN pg_inherits ON inhrelid = indexrelid WHERE indisvalid OR relkind = 'I'`

	constraintsSQL = `SELECT conrelid, conname, contype IN ('p', 'u', 'x', 'f', 'c') AND conislocal AND %s FROM pg_constraint`

	primaryKeysSQL = `SELECT conrelid, attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY u(number, place), pg_attribute
WHERE contype = 'p' AND attrelid = conrelid AND attnum = number ORDER BY conrelid, place`

	partitionKeysSQL = `SELECT partrelid, (SELECT attname FROM pg_attribute WHERE attrelid = partrelid AND attnum = number) FROM pg_partitioned_table, unnest(partattrs::int2[]) number`

	insertTriggersSQL = `SELECT tgrelid FROM pg_trigger WHERE NOT tgisinternal AND tgenabled IN ('O', 'A') AND tgtype & 4 <> 0`
)

// since returns some SQL, or what stands for it on a server before a version.
func (c *Conn) since(version int, sql, before string) string {
	if c.version < version {
		return before
	}
	return sql
}

// Catalog describes all of the users' tables and sequences.
func (c *Conn) Catalog(ctx context.Context) (Catalog, error) {
	rows, err := c.Query(ctx, relationsSQL)
	if err != nil {
		return nil, err
	}
	catalog, byOID := Catalog{}, map[string]*Relation{}
	for _, row := range rows {
		r := &Relation{
			oid: row[0], Name: sqltext.Name{Schema: row[1], Name: row[2]}, Kind: row[3][0], OfExtension: row[5] == "t", condition: row[6],
			Indexes: map[string]bool{}, Constraints: map[string]bool{},
		}
		r.Bytes, _ = strconv.ParseInt(row[4], 10, 64)
		catalog[r.Name], byOID[r.oid] = r, r
	}
	for sql, add := range map[string]func(r *Relation, row []string){
		parentsSQL: func(r *Relation, row []string) {
			if parent := byOID[row[1]]; parent != nil {
				r.Parents, parent.Children = append(r.Parents, parent), append(parent.Children, r)
			}
		},
		fmt.Sprintf(columnsSQL, c.since(120000, "attgenerated <> ''", "false")): func(r *Relation, row []string) {
			r.Columns = append(r.Columns, Column{row[1], row[2], row[3], row[4], row[5] == "t", row[6] == "t", row[7] == "t"})
		},
		indexesSQL: func(r *Relation, row []string) { r.Indexes[row[1]] = row[2] == "t" },
		fmt.Sprintf(constraintsSQL, c.since(110000, "conparentid = 0", "true")): func(r *Relation, row []string) { r.Constraints[row[1]] = row[2] == "t" },
		primaryKeysSQL: func(r *Relation, row []string) { r.PrimaryKey = append(r.PrimaryKey, row[1]) },
		c.since(100000, partitionKeysSQL, "SELECT WHERE false"): func(r *Relation, row []string) { r.partitionKey = append(r.partitionKey, row[1]) },
		insertTriggersSQL: func(r *Relation, _ []string) { r.HasInsertTriggers = true },
	} {
		if rows, err = c.Query(ctx, sql); err != nil {
			return nil, err
		}
		for _, row := range rows {
			if r := byOID[row[0]]; r != nil {
				add(r, row)
			}
		}
	}
	return catalog, nil
}
