// Package depend works out what a list of drops would do to a database.
//
// --clean drops each entry without CASCADE. The server then takes along whatever
// is part of the object, such as a table's indexes and partitions, and refuses if
// anything else needs it, such as a view. Both follow from pg_depend. This package
// gets that catalog whole, with the names that an archive would give its objects,
// and walks it as the server would. It does no I/O.
//
// SQL that no archive describes is followed statement by statement instead: [Split]
// sorts a script by database, and [Catalog.Replay] finds the tables that would be
// dropped and then fail to be created.
package depend

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// Object is a row of a system catalog: that catalog's OID and its own, as text.
type Object struct{ Class, OID string }

// The OIDs of some system catalogs, which are the same in every version.
const (
	relationClass = "1259"
	defaultClass  = "2604"
)

// EdgesSQL reads the dependencies among the objects that users made.
const EdgesSQL = `SELECT classid, objid, refclassid, refobjid, deptype FROM pg_depend
WHERE objid >= 16384 AND (refobjid >= 16384 OR refclassid = 'pg_namespace'::regclass) AND (classid, objid) <> (refclassid, refobjid)`

// NamesSQL returns the query for each object's schema, the owner that its tag starts with, and its name.
// The last column is the relkind, or 'd' for a constraint that only a table's own definition can make.
func NamesSQL(major int) string {
	sql := `SELECT class, id, coalesce((SELECT nspname FROM pg_namespace WHERE oid = coalesce(schema, (SELECT relnamespace FROM pg_class WHERE oid = owner))), ''),
	coalesce((SELECT relname FROM pg_class WHERE oid = owner), (SELECT typname FROM pg_type WHERE oid = owner), ''), name, mark FROM (
	SELECT tableoid, oid, relnamespace, 0::oid, relname::text, relkind::text FROM pg_class
	UNION ALL SELECT tableoid, oid, typnamespace, 0, typname, '' FROM pg_type
	UNION ALL SELECT tableoid, oid, pronamespace, 0, proname || '(' || oidvectortypes(proargtypes) || ')', '' FROM pg_proc
	UNION ALL SELECT tableoid, oid, collnamespace, 0, collname, '' FROM pg_collation
	UNION ALL SELECT tableoid, oid, 0, 0, nspname, '' FROM pg_namespace
	UNION ALL SELECT tableoid, oid, 0, 0, extname, '' FROM pg_extension
	UNION ALL SELECT tableoid, oid, connamespace, greatest(conrelid, contypid), conname,
		CASE WHEN contype = 'n' OR contype = 'c' AND NOT conislocal THEN 'd' ELSE '' END FROM pg_constraint
	UNION ALL SELECT tableoid, oid, NULL, tgrelid, tgname, '' FROM pg_trigger
	UNION ALL SELECT tableoid, oid, NULL, polrelid, polname, '' FROM pg_policy
	UNION ALL SELECT tableoid, oid, NULL, ev_class, rulename, '' FROM pg_rewrite`
	if major >= 10 {
		sql += "\n\tUNION ALL SELECT tableoid, oid, stxnamespace, 0, stxname, '' FROM pg_statistic_ext"
	}
	return sql + "\n) objects(class, id, schema, owner, name, mark) WHERE id >= 16384"
}

// label is what an archive knows an object by.
type label struct{ class, schema, tag string }

// labelOf ignores how a function's arguments are quoted, and the star of an aggregate that has none.
func labelOf(class, schema, tag string) label {
	return label{class, schema, strings.Replace(strings.ReplaceAll(tag, `"`, ""), "(*)", "()", 1)}
}

type node struct {
	object Object
	// name is "" for a class that NamesSQL does not cover.
	name, mark string
	// parts go with the object. The drop of the object fails while one of its users is left.
	parts, users []*node
	// whole is the object that this one cannot exist apart from, as a view is for its rule.
	whole *node

	// entry is the drop that names the object, and goesWith the one that removes it.
	entry, goesWith *selection.Item
}

// Graph is the objects of a database, and what depends on each.
type Graph struct {
	nodes   map[Object]*node
	byLabel map[label]*node
	classes map[string]bool // that have names
}

// New takes the answers to EdgesSQL and NamesSQL.
func New(edges, names catalog.Rows) *Graph {
	g := &Graph{nodes: map[Object]*node{}, byLabel: map[label]*node{}, classes: map[string]bool{}}
	for _, row := range names {
		n := g.node(row[0], row[1])
		class, schema, owner := row[0], row[2], row[3]
		n.name, n.mark, g.classes[class] = row[4], row[5], true
		// Old archives leave the table out of a tag.
		g.byLabel[labelOf(class, schema, n.name)] = n
		g.byLabel[labelOf(class, schema, owner+" "+n.name)] = n
	}
	for _, row := range edges {
		dependant, needed := g.node(row[0], row[1]), g.node(row[2], row[3])
		switch row[4] {
		case "n":
			needed.users = append(needed.users, dependant)
		case "a", "x":
			needed.parts = append(needed.parts, dependant)
		default:
			needed.parts, dependant.whole = append(needed.parts, dependant), needed
		}
	}
	return g
}

func (g *Graph) node(class, oid string) *node {
	object := Object{class, oid}
	if g.nodes[object] == nil {
		g.nodes[object] = &node{object: object}
	}
	return g.nodes[object]
}

// isTableLike reports whether an entry is one that a user would look for an object under.
func isTableLike(it *selection.Item) bool {
	return it.Kind == kind.Table || it.Kind == kind.View || it.Kind == kind.MaterializedView || it.Kind == kind.ForeignTable
}
