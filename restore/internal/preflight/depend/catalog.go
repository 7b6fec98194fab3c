package depend

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

const extensionClass = "3079"

// ObjectsSQL returns the query for what a statement can name. After the class and the name come whether the object
// is a table, whether the role may drop it, and whether it may create in it. With builtIn it reads what template0 has.
func ObjectsSQL(builtIn bool) string {
	sql := `SELECT catalog, id, class, coalesce(n.nspname, ''), name, is_table,
	pg_has_role(owner, 'USAGE') OR coalesce(pg_has_role(n.nspowner, 'USAGE'), false), class <> 'schema' OR has_schema_privilege(id, 'CREATE') FROM (
	SELECT tableoid, oid, CASE relkind WHEN 'S' THEN 'sequence' ELSE 'table' END, relnamespace, relname, relowner, relkind IN ('r', 'p')
		FROM pg_class WHERE relkind IN ('r', 'p', 'f', 'm', 'v', 'S')
	UNION ALL SELECT tableoid, oid, 'type', typnamespace, typname, typowner, false FROM pg_type
	UNION ALL SELECT tableoid, oid, 'function', pronamespace, proname, proowner, false FROM pg_proc
	UNION ALL SELECT tableoid, oid, 'collation', collnamespace, collname, collowner, false FROM pg_collation
	UNION ALL SELECT tableoid, oid, 'schema', 0, nspname, nspowner, false FROM pg_namespace
	UNION ALL SELECT tableoid, oid, 'extension', 0, extname, extowner, false FROM pg_extension
	UNION ALL SELECT tableoid, oid, 'tablespace', 0, spcname, spcowner, false FROM pg_tablespace
) objects(catalog, id, class, schema, name, owner, is_table) LEFT JOIN pg_namespace n ON n.oid = schema`
	if builtIn {
		sql += " WHERE id < 16384 OR class = 'tablespace'"
	}
	return sql
}

// Session is what a Catalog must know beside the objects.
type Session struct {
	User       string
	SearchPath []string
	// ReplacesAll says that the database takes the place of one whose tables are not known.
	ReplacesAll      bool
	MayCreateSchemas bool
	// Available holds the extensions that the server can install.
	Available map[string]bool
	// Provider guesses the extension that has a type or a function.
	Provider func(name string) string
}

// Catalog is the objects of a database by their names in SQL, and what depends on each.
type Catalog struct {
	Session

	objects map[key][]*object // several only for a function's name
	byNode  map[*node]*object
	gone    map[*node]bool
}

// key is the place that an object takes. A sequence takes that of a table.
type key stmt.Reference

func keyOf(ref stmt.Reference) key {
	if ref.Class == stmt.Sequences {
		ref.Class = stmt.Tables
	}
	return key(ref)
}

func inSchema(class stmt.ObjectClass) bool {
	return class != stmt.Schemas && class != stmt.Extensions && class != stmt.Tablespaces
}

type object struct {
	stmt.Reference
	node                   *node // nil for one that a statement makes
	isTable, owned, usable bool
}

// NewCatalog takes the answers to EdgesSQL and ObjectsSQL.
func NewCatalog(edges, objects catalog.Rows, session Session) *Catalog {
	g := New(edges, nil)
	c := &Catalog{Session: session, objects: map[key][]*object{}, byNode: map[*node]*object{}, gone: map[*node]bool{}}
	for _, row := range objects {
		o := &object{
			Reference: stmt.Reference{Class: stmt.ObjectClass(row[2]), Name: sqltext.Name{Schema: row[3], Name: row[4]}},
			node:      g.node(row[0], row[1]), isTable: row[5] == "t", owned: row[6] == "t", usable: row[7] == "t",
		}
		c.byNode[o.node] = o
		c.add(o)
	}
	if public := schemaNamed("public"); session.ReplacesAll && len(c.objects[keyOf(public)]) == 0 {
		c.add(&object{Reference: public})
	}
	return c
}

func (c *Catalog) add(o *object) {
	c.objects[keyOf(o.Reference)] = append(c.objects[keyOf(o.Reference)], o)
}

// take drops an object, and returns all that go. That is none if something that stays needs one of them, unless unblocked.
func (c *Catalog) take(first *object, cascade, unblocked bool) []*object {
	taken := []*object{first}
	if first.node != nil {
		nodes, blocked := c.reach(first.node, cascade)
		if blocked && !unblocked {
			return nil
		}
		taken = nil
		for _, n := range nodes {
			c.gone[n] = true
			if o := c.byNode[n]; o != nil {
				taken = append(taken, o)
			}
		}
	}
	for _, o := range taken {
		k := keyOf(o.Reference)
		c.objects[k] = slices.DeleteFunc(c.objects[k], func(other *object) bool { return other == o })
	}
	return taken
}

// reach returns what a drop removes, and whether anything else needs that.
func (c *Catalog) reach(first *node, cascade bool) (nodes []*node, blocked bool) {
	seen := map[*node]bool{}
	add := func(n *node) {
		if n != nil && !seen[n] && !c.gone[n] {
			seen[n], nodes = true, append(nodes, n)
		}
	}
	add(first)
	for i := 0; i < len(nodes); i++ {
		for _, part := range nodes[i].parts {
			add(part)
		}
		if !cascade {
			continue
		}
		add(nodes[i].whole)
		for _, user := range nodes[i].users {
			if !c.losesOnlyAColumn(user, nodes[i]) {
				add(user)
			}
		}
	}
	stays := func(n *node) bool { return !seen[n] && !c.gone[n] }
	return nodes, !cascade && slices.ContainsFunc(nodes, func(n *node) bool { return slices.ContainsFunc(n.users, stays) })
}

// losesOnlyAColumn is for a table that uses a type or a collation, since the edges do not tell columns from their table.
func (c *Catalog) losesOnlyAColumn(user, used *node) bool {
	table, needed := c.byNode[user], c.byNode[used]
	return table != nil && table.isTable && needed != nil && (needed.Class == stmt.Types || needed.Class == stmt.Collations)
}

// inExtension looks as far as from an array's type to its row type, its table and the extension.
func (n *node) inExtension() bool {
	for range 4 {
		if n == nil || n.object.Class == extensionClass {
			break
		}
		n = n.whole
	}
	return n != nil && n.object.Class == extensionClass
}
