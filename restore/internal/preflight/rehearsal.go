package preflight

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// rehearsal tries a condition among the objects that the restore will have made by the
// time that it runs. It makes only those that may matter, and locks no table of the target.
type rehearsal struct {
	checker   *checker
	condition string
	mentioned map[string]bool // by the condition

	// definitions holds the dump's tables and types, selected or not.
	definitions map[sqltext.Name]*selection.Item
	live        map[sqltext.Name][]catalog.Column
	replaced    map[sqltext.Name]bool

	// creators holds the selected entries that can be rehearsed, by their bare names.
	creators map[string][]*selection.Item
	needed   map[*selection.Item]bool
	// extensions holds the statements with which the user's own SQL installs some.
	extensions []string
	// fault says why something that the dump creates could not be made.
	fault string
}

var (
	// relationKinds are made only if something names them.
	relationKinds = []kind.Kind{kind.Table, kind.ForeignTable, kind.View, kind.MaterializedView, kind.Sequence}
	// vocabularyKinds may matter without being named, as an operator or a cast does.
	vocabularyKinds = []kind.Kind{
		kind.Schema, kind.Extension, kind.ShellType, kind.Type, kind.Domain, kind.Collation, kind.Function, kind.Aggregate, kind.Operator, kind.Cast,
		kind.TextSearchDictionary, kind.TextSearchConfiguration,
	}
	// These extensions change their server process in ways that no rollback undoes.
	unrehearsable = []string{"timescaledb", "citus"}
	// duplicateName holds the SQLSTATEs of an object that is there already.
	duplicateName = []string{"42710", "42P07", "42723", "42P06"}
)

func (c *checker) newRehearsal(condition string) *rehearsal {
	d := c.in.Generator.Dialect()
	r := &rehearsal{
		checker: c, condition: condition, mentioned: stmt.Identifiers(d, condition), replaced: c.replacedTables(),
		definitions: map[sqltext.Name]*selection.Item{}, live: map[sqltext.Name][]catalog.Column{},
		creators: map[string][]*selection.Item{}, needed: map[*selection.Item]bool{},
	}
	// The items at hand come last, and so win over those of a script's other databases.
	for _, it := range slices.Concat(c.in.Selection.Items, c.in.Items) {
		if it.Kind == kind.Table || it.Kind == kind.ForeignTable || it.Kind == kind.Type {
			r.definitions[it.Relation()] = it
		} else if isOwnSQL(it) {
			if table, ok := stmt.ParseTable(d, it.Defn, ""); ok {
				r.definitions[table.Name] = it
			}
		}
	}
	for _, it := range c.in.Items {
		if it.Schema && (slices.Contains(relationKinds, it.Kind) || slices.Contains(vocabularyKinds, it.Kind)) {
			name := it.Tag
			if it.Kind == kind.Function || it.Kind == kind.Aggregate {
				name, _, _ = strings.Cut(name, "(")
			}
			r.creators[name] = append(r.creators[name], it)
		}
	}
	for name := range r.replaced {
		if c.target.relations[name].oid == "" {
			delete(r.replaced, name)
		}
	}
	r.need(condition)
	return r
}

// need adds the entries that some SQL names, and those that they name in turn.
func (r *rehearsal) need(sql string) {
	for name := range stmt.Identifiers(r.checker.in.Generator.Dialect(), sql) {
		for _, it := range r.creators[name] {
			r.add(it)
		}
	}
}

func (r *rehearsal) add(it *selection.Item) {
	if !r.needed[it] {
		r.needed[it] = true
		r.need(r.creation(it))
		r.need(r.checker.ident(it.Namespace.String))
	}
}

// widen adds all that may matter without being named. It reports whether that is anything.
func (r *rehearsal) widen() bool {
	before := len(r.needed)
	r.fault = "" // what failed may have needed one of them
	for _, it := range r.checker.in.Items {
		if it.Schema && slices.Contains(vocabularyKinds, it.Kind) {
			r.add(it)
		}
	}
	for _, sql := range r.checker.ownSQL() {
		sum := stmt.Summarize(r.checker.in.Generator.Dialect(), sql, "")
		if sum.Verb == "create" && sum.Kind == kind.Extension && r.mayInstall(sum.Name.Name) {
			r.extensions = append(r.extensions, sql)
		}
	}
	return len(r.needed) > before || len(r.extensions) > 0
}

// mayInstall reports whether an extension is yet to be installed, and can be taken back.
func (r *rehearsal) mayInstall(extension string) bool {
	if r.checker.target.installed[extension] {
		return false
	}
	if slices.Contains(unrehearsable, extension) {
		r.fault = `extension "` + extension + `" is not installed yet`
		return false
	}
	return true
}

// creation returns the one statement that makes an entry's object. A table gets only its columns.
func (r *rehearsal) creation(it *selection.Item) string {
	gen := r.checker.in.Generator
	if it.Kind == kind.Table || it.Kind == kind.ForeignTable {
		return "CREATE TABLE " + gen.Relation(it.Relation()) + r.columnList(it)
	}
	if stmt.Verb(gen.Dialect(), it.Defn) != "create" && !it.Conditional {
		return ""
	}
	return stmt.FirstDefinition(gen.Dialect(), it.Defn, it.Kind == kind.Function)
}

func (r *rehearsal) columnList(table *selection.Item) string {
	columns, _ := r.definedColumns(table.Relation(), 0)
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = r.checker.ident(column.Name) + " " + column.Type
	}
	return " (" + strings.Join(list, ", ") + ")"
}

// change is one statement of a rehearsal. The failure of an optional one means nothing.
type change struct {
	sql      string
	optional bool
}

// changes returns what makes the needed objects, in the dump's order.
func (r *rehearsal) changes() (all []change) {
	c := r.checker
	anew := c.intoNewDatabase() || len(r.replaced) > 0
	for _, sql := range r.extensions {
		all = append(all, change{sql: "SET LOCAL search_path TO DEFAULT; " + sql})
	}
	for _, it := range c.in.Items {
		if !r.needed[it] {
			continue
		}
		// Old dumps leave an entry's own schema to the search path.
		name, sql := it.Relation(), r.creation(it)
		path := "SET LOCAL search_path = " + c.in.Generator.Dialect().Literal(name.Schema) + ", pg_catalog; "
		switch {
		case sql == "", it.Kind == kind.Schema && c.target.schemas[it.Tag] && !c.intoNewDatabase(), it.Kind == kind.Extension && !r.mayInstall(it.Tag):
			continue
		case it.Kind == kind.Table && (r.replaced[name] || c.intoNewDatabase()):
			// A temporary table hides the old one, unless the condition gives the schema.
			all = append(all, change{path + "CREATE TEMPORARY TABLE " + c.ident(name.Name) + r.columnList(it), true})
		case anew && stmt.ParseType(c.in.Generator.Dialect(), sql, "").IsEnum:
			// The old one may have other labels.
			all = append(all, change{"ALTER TYPE " + c.in.Generator.Relation(name) + " RENAME TO pgrush_old_" + strconv.Itoa(it.DumpID), true})
		}
		if c.target.relations[name].oid == "" || !slices.Contains(relationKinds, it.Kind) {
			all = append(all, change{sql: path + sql})
		}
	}
	return all
}

// searchPath returns what sets the path that the condition will run under.
func (r *rehearsal) searchPath() string {
	c, sql := r.checker, "SET LOCAL search_path TO DEFAULT"
	if !c.intoNewDatabase() || len(r.needed) == 0 {
		return sql
	}
	// The new database may set a path of its own.
	schemas := users{}
	for it := range r.needed {
		if schema := it.Namespace.String; schema != "" {
			schemas.add(schema, it)
		}
	}
	var more string
	for schema := range schemas.sorted {
		more += ", " + c.ident(schema)
	}
	return sql + "; SELECT pg_catalog.set_config('search_path', pg_catalog.ltrim(pg_catalog.current_setting('search_path') || " + c.in.Generator.Dialect().Literal(more) + ", ','), true)"
}

// statements returns all that precedes the condition.
func (r *rehearsal) statements(changes []change) (all []string) {
	for _, ch := range changes {
		all = append(all, ch.sql)
	}
	return append(all, r.searchPath())
}

// run returns the first trial that the server refuses.
func (r *rehearsal) run(trials []trial) (trial, *pgconn.PgError) {
	changes := r.changes()
	var queries []string
	for _, t := range trials {
		queries = append(queries, t.head+r.condition+trialTail)
	}
	changed, answers := r.checker.prober.Rehearse(r.statements(changes), queries)
	for i, ch := range changes {
		if refusal := refusalIn(changed[i].Err); refusal != nil && !ch.optional && r.fault == "" && !slices.Contains(duplicateName, refusal.Code) {
			r.fault = refusal.Message
		}
	}
	for i, answer := range answers {
		if refusal := refusalIn(answer.Err); refusal != nil && (!trials[i].untyped || refusal.Code == undefinedColumn) {
			return trials[i], refusal
		}
	}
	return trial{}, nil
}
