package depend

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Lack is why a CREATE fails.
type Lack struct {
	stmt.Reference
	// Forbidden says that the role may not create in the schema, or may not create the schema if that is Missing.
	Forbidden, Missing bool
	// GoneWith is the object whose drop takes the lacking one out of the target. Its Class is "" if there is none.
	GoneWith stmt.Reference

	ownObject bool // the target had it, and not from an extension
}

// Definition is the statement that creates a table in place of one of the target's. Its SQL has no semicolon.
type Definition struct {
	Table   sqltext.Name
	SQL     string
	Dialect sqltext.Dialect
	Line    int64
}

// Loss is a definition that fails.
type Loss struct {
	Definition
	Lack Lack
}

// Outcome is what some statements do to the target's tables. Each list is in order.
type Outcome struct {
	Losses []Loss
	// Only the server can tell whether the rest succeed.
	Definitions []Definition
	Refills     []Refill
}

// replay follows statements through a copy of the catalog. It says that a CREATE
// fails only where that is sure, so SQL that it cannot follow counts as providing
// whatever it names.
type replay struct {
	*Catalog

	replaced     map[sqltext.Name]bool // the target's tables that have been dropped
	emptied      map[*object]bool
	formerNames  map[*object]sqltext.Name
	failed       map[sqltext.Name]Loss // the tables that could not be created, whether or not they replace one
	remade       map[*object]bool      // sequences that a statement creates after code that may have dropped them
	temporary    map[string]bool       // tables, which hide others of their names
	movedSchemas map[string]bool       // the old and new names of those that were renamed
	uncommitted  []*object             // dropped since a transaction began or ended
	outcome      Outcome
	losses       map[sqltext.Name]Loss
	lacks        map[key]Lack // why each object is not there, if the target had it or a statement tried to make it

	provided  map[string]bool     // names
	columns   map[string]bool     // the names that tables may have been given
	routines  map[string][]string // the SQL of those that were created and not yet called, by name
	unknowns  unknowns
	statement psql.Sent
}

// Replay changes the catalog as the statements would.
func (c *Catalog) Replay(statements []psql.Sent) Outcome {
	r := &replay{
		Catalog: c, replaced: map[sqltext.Name]bool{}, losses: map[sqltext.Name]Loss{}, lacks: map[key]Lack{},
		emptied: map[*object]bool{}, columns: map[string]bool{}, provided: map[string]bool{}, routines: map[string][]string{},
		formerNames: map[*object]sqltext.Name{}, failed: map[sqltext.Name]Loss{},
		remade: map[*object]bool{}, temporary: map[string]bool{}, movedSchemas: map[string]bool{},
	}
	r.unknowns.rights = c.ReplacesAll
	for _, r.statement = range statements {
		r.unknowns.rights = r.unknowns.rights || r.statement.OtherRole
		for sql := range stmt.Split(r.statement.Dialect, r.statement.SQL) {
			r.run(sql)
		}
	}
	r.outcome.Losses = slices.SortedFunc(maps.Values(r.losses), func(a, b Loss) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), strings.Compare(a.Table.Schema, b.Table.Schema), strings.Compare(a.Table.Name, b.Table.Name))
	})
	return r.outcome
}

func (r *replay) run(sql string) {
	d := r.statement.Dialect
	switch sum := stmt.Summarize(d, sql, ""); sum.Verb {
	case "drop":
		drop, _ := stmt.ParseDrop(d, sql)
		r.drop(drop)
	case "create":
		if creation, ok := stmt.ParseCreate(d, sql); ok && !creation.Temporary {
			r.create(creation, sql)
		} else {
			r.provide(sql)
			r.temporary[creation.Name.Name] = creation.Temporary
		}
	case "truncate", "delete":
		r.empty(sql)
	case "insert", "copy":
		r.load(sql)
	case "grant":
		r.unknowns.rights = r.unknowns.rights || sum.Type == "" || sum.Type == "SCHEMA" || sum.Type == "DATABASE"
	case "alter":
		r.alter(sum, sql)
	case "begin", "start", "commit", "end":
		r.uncommitted = nil
	case "rollback", "abort":
		for _, o := range r.uncommitted {
			r.provided[o.Name.Name] = true
		}
		r.uncommitted = nil
	case "do", "import":
		r.runCode(sql)
	case "set", "reset":
		r.set(stmt.ParameterOf(d, sql))
	case "select", "with", "call":
		r.query(sql)
	}
}

func (r *replay) path() []string {
	path := r.statement.SearchPath
	if path == nil {
		path = r.SearchPath
	}
	if i := slices.Index(path, "$user"); i >= 0 {
		path = slices.Clone(path)
		path[i] = r.User
	}
	return path
}

// keys returns what a reference may stand for, in the order of the search.
func (r *replay) keys(ref stmt.Reference) (keys []key) {
	if ref.Name.Schema != "" || !inSchema(ref.Class) {
		return []key{keyOf(ref)}
	}
	for _, schema := range append([]string{"pg_catalog"}, r.path()...) {
		keys = append(keys, keyOf(stmt.Reference{Class: ref.Class, Name: sqltext.Name{Schema: schema, Name: ref.Name.Name}}))
	}
	return keys
}

func (r *replay) find(ref stmt.Reference) []*object {
	for _, k := range r.keys(ref) {
		if found := r.objects[k]; len(found) > 0 {
			return found
		}
	}
	return nil
}

func (r *replay) drop(drop stmt.Drop) {
	class := stmt.ClassOf(drop.Type)
	r.unknowns.drops = r.unknowns.drops || drop.Type == "OWNED BY"
	for _, name := range drop.Names {
		if class == stmt.Tables && name.Schema == "" && r.temporary[name.Name] {
			delete(r.temporary, name.Name)
			continue
		}
		// Which of several functions goes is not worked out.
		if found := r.find(stmt.Reference{Class: class, Name: name}); len(found) == 1 && (found[0].owned || r.unknowns.rights) {
			// What blocks a table or a sequence is mostly removed by an ALTER, which is not followed.
			r.remove(found[0], drop.Cascade, found[0].isTable || class == stmt.Sequences && r.unknowns.defaults)
		}
	}
}

func (r *replay) remove(first *object, cascade, unblocked bool) (removed []*object) {
	removed = r.take(first, cascade, unblocked)
	r.uncommitted = append(r.uncommitted, removed...)
	for _, o := range removed {
		r.replaced[o.Name] = r.replaced[o.Name] || o.isTable
		if former, moved := r.formerNames[o]; moved && o.isTable {
			r.replaced[former] = true
			r.noteLoss(former, former)
		}
		if o.node != nil {
			r.lacks[keyOf(o.Reference)] = Lack{Reference: o.Reference, Missing: true, GoneWith: first.Reference, ownObject: !o.node.inExtension()}
		}
	}
	return removed
}
