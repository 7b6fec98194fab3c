package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

const ancestorsSQL = `WITH RECURSIVE line(id) AS (
	SELECT inhparent FROM pg_inherits WHERE inhrelid = %s UNION SELECT inhparent FROM line JOIN pg_inherits ON inhrelid = id
) SELECT nspname, relname FROM line JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace`

// collision is a table that the restore would create, and that the target has.
type collision struct {
	table sqltext.Name
	// loaded says that rows will be sent to it, at a place among the items.
	loaded  bool
	place   int
	columns []string

	// behindCode says that SQL of unknown effect runs before its rows are sent.
	behindCode bool

	// unkeyed says that it has a row which no key applies to. err says why that cannot be told.
	unkeyed bool
	err     error
}

// checkDoubling stops a restore into tables that it fails to create, and whose rows no key keeps from being doubled.
func (c *checker) checkDoubling() {
	collisions := c.withoutCleared(c.collisions())
	c.lookForUnkeyedRows(collisions)
	c.found.Keyless = map[sqltext.Name]bool{}
	var doubled []string
	var unseen *collision
	behindCode := false
	for _, at := range collisions {
		behindCode = behindCode || at.behindCode
		c.found.Keyless[at.table] = at.unkeyed || at.err != nil
		if at.loaded && at.unkeyed {
			doubled = append(doubled, `"`+dotted(at.table)+`"`)
		} else if at.loaded && at.err != nil {
			unseen = cmp.Or(unseen, at)
		}
	}
	switch {
	case len(doubled) == 1:
		c.refuseDoubling(doubled, behindCode, "table "+doubled[0]+" exists already, and holds rows that no unique key keeps from being doubled")
	case len(doubled) > 1:
		c.refuseDoubling(doubled, behindCode, "tables "+listed(doubled)+" exist already, and hold rows that no unique key keeps from being doubled")
	case unseen != nil:
		name := `"` + dotted(unseen.table) + `"`
		c.refuseDoubling([]string{name}, behindCode, "table "+name+" exists already, and may hold rows that would be doubled, but it cannot be read ("+serverMessage(unseen.err)+")")
	}
}

func (c *checker) refuseDoubling(tables []string, behindCode bool, message string) {
	clean := "pass --clean --if-exists"
	if c.in.Generator.IsScript() {
		clean = "restore a dump that was made with --clean"
	}
	if behindCode {
		clean += ", or pass --no-precheck if the script's own code removes it first"
	}
	c.refuse(DoubledRows, strings.Trim(tables[0], `"`), message, "to add only the missing rows, pass -a (--data-only) with --on-conflict-do-nothing; "+
		"to destroy what is there and replace it, "+clean+"; to replace the whole database and keep the old one, restore all of the dump with --swap")
}

// collisions asks the server nothing, unless a script leaves a schema to the search path.
func (c *checker) collisions() (all []*collision) {
	byName := map[sqltext.Name]*collision{}
	add := func(table sqltext.Name, place int) *collision {
		if byName[table] == nil && c.target.relations[table].isTable() {
			byName[table] = &collision{table: table, place: place}
			all = append(all, byName[table])
		}
		return byName[table]
	}
	if len(c.target.relations) == 0 {
		return nil
	}
	schemas, moreRows := map[*psql.Setting]string{}, c.in.Selection.MoreRows
	isDump := slices.ContainsFunc(c.in.Items, func(it *selection.Item) bool { return !isOwnSQL(it) })
	var handWritten []*collision // whose rows cannot be told from those of other tables
	for place, it := range c.in.Items {
		if table, mustCreate, ok := c.createdTable(it, schemas); ok {
			if at := add(table, place); at != nil {
				at.columns = c.ownColumns(it)
				at.loaded = moreRows && (mustCreate || isDump) && c.target.relations[table].kind != catalog.Partitioned
				if isOwnSQL(it) && mustCreate {
					handWritten = append(handWritten, at)
				}
			}
		} else if l, ok := c.loadOf(it); ok {
			table := it.Relation()
			if !c.target.relations[table].isTable() {
				table = l.table
			}
			if slices.ContainsFunc(c.in.Earlier, func(found *Findings) bool { return found.Keyless[table] }) {
				add(table, place)
			}
			if at := byName[table]; at != nil {
				at.loaded, at.place = true, place
				if l.columns != nil {
					at.columns = l.columns
				}
			}
		} else if isOwnSQL(it) && it.HasStream() {
			for _, at := range handWritten {
				at.loaded, at.place = true, place
			}
			handWritten = nil
		}
	}
	return all
}

// createdTable returns the table that an item creates, if that would get rows even where it exists already.
func (c *checker) createdTable(it *selection.Item, schemas map[*psql.Setting]string) (table sqltext.Name, mustCreate, ok bool) {
	if it.Kind == kind.Table && it.Schema {
		table = it.Relation()
		return table, true, !c.drops[it.DumpID] && !c.in.Load.NoDataForFailedTables && (c.in.Undropped == nil || !c.in.Undropped(table))
	}
	if !isOwnSQL(it) || it.HadDumper {
		return table, false, false
	}
	t, ok := stmt.ParseTable(c.in.Generator.Dialect(), it.Defn, "")
	if ok && t.Name.Schema == "" {
		path := it.Text.Statements[0].Settings.Find(stmt.SearchPath)
		if _, known := schemas[path]; !known {
			schemas[path] = c.firstSchema(path)
		}
		t.Name.Schema = schemas[path]
	}
	// A script that says IF NOT EXISTS means to add its own INSERTs to the table. A dump's data does not.
	return t.Name, !t.IfNotExists, ok
}

// ownColumns returns the columns of the table that an item creates, or nil if the item does not list them all.
func (c *checker) ownColumns(it *selection.Item) (names []string) {
	if t, _ := stmt.ParseTable(c.in.Generator.Dialect(), it.Defn, ""); len(t.Parents) == 0 {
		for _, column := range t.Columns {
			names = append(names, column.Name)
		}
	}
	return names
}

// firstSchema returns where a script creates a table under its setting of the search path, which may be nil.
func (c *checker) firstSchema(path *psql.Setting) string {
	sql := "SET LOCAL search_path TO DEFAULT"
	if path != nil {
		if setting, ok := stmt.ParseSetting(c.in.Generator.Dialect(), path.SQL); ok {
			sql = setting.Local
		}
	}
	rows := c.prober.Rows(sql + "\n; SELECT pg_catalog.current_schema()")
	if len(rows) == 0 {
		return ""
	}
	return rows[len(rows)-1][0]
}

// withoutCleared leaves out the tables whose rows some SQL may take away before they are loaded.
// After SQL of unknown effect a later part's check decides, but SQL that is sent as written gets none.
func (c *checker) withoutCleared(collisions []*collision) (left []*collision) {
	if len(collisions) == 0 {
		return nil
	}
	cleared := c.readClearing()
	collisions = slices.DeleteFunc(collisions, func(at *collision) bool {
		at.behindCode = cleared.anything < at.place
		return at.behindCode && (c.in.Load.NoPrecheck || !c.in.Items[at.place].Text.Verbatim()) || cleared.names(at.table, at.place)
	})
	if len(cleared.tables) == 0 {
		return collisions
	}
	queries := make([]string, len(collisions))
	for i, at := range collisions {
		queries[i] = fmt.Sprintf(ancestorsSQL, c.oidOf(at.table))
	}
	for i, ancestors := range c.prober.Ask(queries...) {
		if !slices.ContainsFunc(ancestors.Rows, func(row []string) bool {
			return cleared.names(sqltext.Name{Schema: row[0], Name: row[1]}, collisions[i].place)
		}) {
			left = append(left, collisions[i])
		}
	}
	return left
}

// lookForUnkeyedRows finds the tables that have a row which none of their keys applies to.
func (c *checker) lookForUnkeyedRows(collisions []*collision) {
	var queries []string
	for _, at := range collisions {
		queries = append(queries, c.keyQueries(at.table)...)
	}
	var doubtful []*collision
	var peeks []string
	for i, answers := range slices.Collect(slices.Chunk(c.prober.Ask(queries...), keyQueryCount)) {
		at := collisions[i]
		keys := c.filledKeys(answers, at.columns)
		if slices.ContainsFunc(keys, catalog.Key.IsTotal) {
			continue
		}
		rows := c.in.Generator.Relation(at.table) + " WHERE true"
		if c.target.relations[at.table].kind != catalog.Partitioned {
			rows = "ONLY " + rows
		}
		for _, key := range keys {
			rows += " AND NOT " + key.Applies()
		}
		// Row security must fail the query, and not hide the rows. A table without pages needs no reading.
		doubtful, peeks = append(doubtful, at), append(peeks, "SET LOCAL row_security = off; SELECT 1 FROM "+rows+" LIMIT 1",
			"SELECT 1 FROM pg_class WHERE oid = "+c.oidOf(at.table)+" AND relkind = 'r' AND pg_relation_size("+c.oidOf(at.table)+") = 0")
	}
	answers := c.prober.Ask(peeks...)
	for i, at := range doubtful {
		if peek, empty := answers[2*i], answers[2*i+1]; len(empty.Rows) == 0 {
			at.unkeyed, at.err = len(peek.Rows) > 0, peek.Err
		}
	}
}
