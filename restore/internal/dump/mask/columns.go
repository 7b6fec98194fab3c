package mask

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// column is what a rule must fit. Its type is no domain.
type column struct {
	dataType stmt.DataType
	// typeSQL names the type as the dump or the target does.
	typeSQL              string
	notNull, isGenerated bool
	// inTarget says that the target has described it. Only then is isPartitionKey set.
	inTarget, isPartitionKey bool
}

var (
	padded  = sqltext.Name{Name: "bpchar"}
	varying = sqltext.Name{Name: "varchar"}
)

func (c column) isText() bool {
	name := c.dataType.Name
	return !c.dataType.IsArray && (name.Name == "citext" || name.Schema == "" && slices.Contains([]string{"text", "varchar", "bpchar", "name"}, name.Name))
}

// limit returns how many characters a text column holds.
func (c column) limit() int {
	if limit, err := strconv.Atoi(c.dataType.Modifiers); err == nil && (c.dataType.Name == padded || c.dataType.Name == varying) {
		return limit
	}
	return math.MaxInt
}

// columnsFor returns a masked column as the dump defines it, and as the target has it if the entry's rows go into that.
func (db *Database) columnsFor(o *objects.Object, m Mask) (columns []column, err error) {
	table := o.ID.Name
	if c, has := db.definedColumn(table, m.column); has {
		columns = append(columns, db.resolve(table, c))
	}
	creator := db.ix.Creator(objects.Relation(table))
	if o.Item.Kind != kind.TableData || creator != nil && (creator.Item.Schema || !o.Item.HasStream() || !db.target.FillsExisting) {
		return columns, nil
	}
	if err := db.askTarget(); err != nil {
		return nil, err
	}
	if c, has := db.target.columns[db.targetColumnOf(table, m.column)]; has {
		columns = append(columns, c)
	}
	return columns, nil
}

// definitions returns the SQL that creates a table and its parents, and the types that any of them is OF.
func (db *Database) definitions(table sqltext.Name) (all []string, whole bool) {
	whole = true
	for _, name := range db.ix.AddLineage(objects.Set{}, table) {
		creator := db.ix.Creator(objects.Relation(name))
		if whole = whole && creator != nil; creator == nil {
			continue
		}
		all = append(all, creator.Item.Defn)
		t, _ := stmt.ParseTable(db.ix.Dialect, creator.Item.Defn, name.Schema)
		for _, parent := range t.Parents {
			if composite := db.typeCreator(parent); composite != nil {
				all = append(all, composite.Item.Defn)
			}
		}
	}
	return all, whole
}

func (db *Database) definesWhole(table sqltext.Name) bool {
	_, whole := db.definitions(table)
	return whole
}

func (db *Database) typeCreator(name sqltext.Name) *objects.Object {
	return db.ix.Creator(objects.ID{Kind: kind.Type, Name: name})
}

// definedColumn takes a name in UTF-8.
func (db *Database) definedColumn(table sqltext.Name, name string) (_ stmt.TableColumn, has bool) {
	definitions, _ := db.definitions(table)
	for _, sql := range definitions {
		t, _ := stmt.ParseTable(db.ix.Dialect, sql, "")
		for _, c := range t.Columns {
			if c.Type != "" && db.toUTF8(c.Name) == name {
				return c, true
			}
		}
	}
	return stmt.TableColumn{}, false
}

// maxDomains ends a ring of domains.
const maxDomains = 100

// resolve looks through domains.
func (db *Database) resolve(table sqltext.Name, defined stmt.TableColumn) column {
	d := db.ix.Dialect
	forbidsNull := func(sql, name string) bool {
		return slices.ContainsFunc(stmt.Constraints(d, sql), func(c stmt.Constraint) bool { return slices.Contains(c.NotNull, name) })
	}
	definitions, _ := db.definitions(table)
	c := column{
		dataType: stmt.ParseDataType(d, defined.Type), typeSQL: defined.Type, isGenerated: defined.Generated != "",
		notNull: slices.ContainsFunc(definitions, func(sql string) bool { return forbidsNull(sql, defined.Name) }),
	}
	for range maxDomains {
		// Old dumps leave out the table's own schema.
		domain := db.typeCreator(sqltext.Name{Schema: cmp.Or(c.dataType.Name.Schema, table.Schema), Name: c.dataType.Name.Name})
		if domain == nil || domain.Item.Kind != kind.Domain || c.dataType.IsArray {
			break
		}
		base, _ := stmt.ParseDomain(d, domain.Item.Defn)
		c.dataType, c.typeSQL, c.notNull = stmt.ParseDataType(d, base.Type), base.Type, c.notNull || forbidsNull(domain.Item.Defn, "value")
	}
	c.typeSQL = db.toUTF8(c.typeSQL)
	return c
}
