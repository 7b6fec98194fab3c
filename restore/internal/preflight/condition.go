package preflight

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The condition of --where is judged by the server, which plans it for each table and runs
// it on no row. A row of NULLs with the right types stands for the table, so that need not
// exist. Whatever else the dump is yet to create is made in a transaction that is rolled back.

const (
	syntaxError      = "42601"
	undefinedColumn  = "42703"
	lockNotAvailable = "55P03"
)

// undefinedName holds the SQLSTATEs of a function, a table, another object or a schema that is not there.
var undefinedName = []string{"42883", "42P01", "42704", "3F000"}

// trial is the condition, as it would run on some tables.
type trial struct {
	table sqltext.Name // the first of them
	// head is the query up to the condition.
	head string
	// untyped says that the type of some column is unknown, so that only a wrong name means anything.
	untyped bool
}

const trialTail = "\n) LIMIT 0"

// checkCondition stops a run whose --where cannot run on a table that gets rows.
func (c *checker) checkCondition() {
	first := slices.IndexFunc(c.in.Items, func(it *selection.Item) bool { return it.Rows.Where != "" })
	if first < 0 {
		return
	}
	condition := c.in.Items[first].Rows.Where
	if refusal := refusalIn(c.prober.Ask("SELECT WHERE (\n" + condition + trialTail)[0].Err); refusal != nil && refusal.Code == syntaxError {
		c.refuse(CannotPickRows, "", "the condition of --where is not valid SQL: "+refusal.Message, "correct it")
		return
	}
	r := c.newRehearsal(condition)
	trials := r.trials()
	if len(trials) == 0 {
		return
	}
	failed, refusal := r.run(trials)
	if refusal != nil && (slices.Contains(undefinedName, refusal.Code) || !failed.blames(refusal, c)) && r.widen() {
		failed, refusal = r.run(trials)
	}
	if refusal != nil {
		c.judgeCondition(r, failed, refusal)
	} else {
		r.tryValues()
	}
}

// blames reports whether a refusal is about the condition, and not about the columns' types.
func (t trial) blames(refusal *pgconn.PgError, c *checker) bool {
	return refusal.Position == 0 || int(refusal.Position) > c.characters(t.head)
}

func (c *checker) characters(sql string) int {
	return utf8.RuneCountInString(c.in.Generator.Encoding().ToUTF8(sql))
}

func (c *checker) judgeCondition(r *rehearsal, failed trial, refusal *pgconn.PgError) {
	name := dotted(failed.table)
	undefined := slices.Contains(undefinedName, refusal.Code)
	switch {
	case refusal.Code == lockNotAvailable:
		// A table that the condition reads is locked just now, which the load will wait out.
		if c.dropsTables(r) {
			c.refuse(CannotPickRows, name, "the condition of --where cannot be checked before tables are dropped, because one that it reads is locked", "try again")
		}
	case undefined && c.ownSQLMentions(failed.head+r.condition, refusal):
	case failed.blames(refusal, c) && (!undefined || r.fault == ""):
		c.refuse(CannotPickRows, name, `the condition of --where cannot run on table "`+name+`": `+refusal.Message,
			"correct it, or select with -t only the tables that it fits")
	case c.dropsTables(r) && !c.in.Load.NoPrecheck:
		c.refuse(CannotPickRows, name, `the condition of --where cannot be checked for table "`+name+`" before tables are dropped: `+cmp.Or(r.fault, refusal.Message),
			"restore into a new database, or pass --no-precheck")
	}
}

// dropsTables reports whether a condition that failed would cost the target rows.
func (c *checker) dropsTables(r *rehearsal) bool {
	if len(r.replaced) > 0 || c.database != nil && c.drops[c.database.DumpID] || c.replacesDatabase {
		return true
	}
	cleared := c.readClearing()
	for place, it := range c.in.Items {
		if l, isLoad := c.loadOf(it); isLoad && c.target.relations[l.table].isTable() && cleared.names(l.table, place) {
			return true
		}
	}
	return false
}

// ownSQLMentions reports whether the name that a refusal points at may be supplied by SQL whose effect is unknown.
func (c *checker) ownSQLMentions(query string, refusal *pgconn.PgError) bool {
	d, text := c.in.Generator.Dialect(), []rune(c.in.Generator.Encoding().ToUTF8(query))
	rest, _ := d.Encoding.FromUTF8(string(text[min(max(int(refusal.Position)-1, 0), len(text)):]))
	missing, _ := d.Scan(rest).Name("")
	return slices.ContainsFunc(c.ownSQL(), func(sql string) bool { return stmt.Verb(d, sql) != "drop" && stmt.Identifiers(d, sql)[missing.Name] })
}

// ownSQL returns the statements that are yet to run, and that no entry of a dump accounts for.
func (c *checker) ownSQL() []string {
	own := slices.Concat(c.in.Before, c.in.BeforeData)
	for _, it := range c.in.Items {
		if isOwnSQL(it) {
			own = append(own, it.Defn)
		}
	}
	return own
}

// trials returns one for each way in which the loaded tables differ, as far as the condition can tell.
func (r *rehearsal) trials() (trials []trial) {
	c, seen := r.checker, map[trial]bool{}
	var loads []load
	for _, it := range c.in.Items {
		if l, ok := c.loadOf(it); ok {
			loads = append(loads, l)
		}
	}
	r.readLiveColumns(loads)
	for _, l := range loads {
		columns, known := r.dumpedColumns(l)
		if !known && l.columns == nil {
			continue // only the rows themselves could tell
		}
		var list []string
		untyped := false
		for _, name := range l.columns {
			// Such a column is an extension's, or one that other SQL adds.
			if r.mentioned[name] && !slices.ContainsFunc(columns, func(column catalog.Column) bool { return column.Name == name }) {
				list, untyped = append(list, "NULL::pg_catalog.text AS "+c.ident(name)), true
			}
		}
		for _, column := range columns {
			if r.mentioned[column.Name] && column.Generated == "" {
				list = append(list, column.Cast("NULL")+" AS "+c.ident(column.Name))
				r.need(column.Type)
			}
		}
		alias := "pgrush_rows"
		if name := cmp.Or(l.item.Rows.Alias, l.table.Name); r.mentioned[name] {
			alias = c.ident(name)
		}
		// OFFSET keeps the planner from folding the NULLs into the condition.
		head := "SELECT FROM (SELECT " + strings.Join(list, ", ") + " OFFSET 0) AS " + alias + " WHERE (\n"
		if shape := (trial{head: head, untyped: untyped}); !seen[shape] {
			seen[shape], trials = true, append(trials, trial{l.table, head, untyped})
		}
	}
	return trials
}

// readLiveColumns asks for those of the loaded tables that the target has, and keeps.
func (r *rehearsal) readLiveColumns(loads []load) {
	var tables []sqltext.Name
	var queries []string
	for _, l := range loads {
		if _, asked := r.live[l.table]; !asked && r.checker.target.relations[l.table].oid != "" && !r.replaced[l.table] {
			r.live[l.table] = nil
			tables, queries = append(tables, l.table), append(queries, catalog.ColumnsQuery(r.checker.oidOf(l.table)))
		}
	}
	for i, answer := range r.checker.prober.Ask(queries...) {
		if r.live[tables[i]] = catalog.ParseColumns(answer.Rows); answer.Err != nil {
			delete(r.live, tables[i])
		}
	}
}

// dumpedColumns returns the columns of a load, with the types that they will have.
func (r *rehearsal) dumpedColumns(l load) (columns []catalog.Column, known bool) {
	defined, isDefined := r.definedColumns(l.table, 0)
	columns, known = r.live[l.table]
	if !known {
		columns, known = defined, isDefined
	}
	dumped := l.columns
	if dumped == nil && isDefined {
		for _, column := range defined {
			dumped = append(dumped, column.Name)
		}
	}
	return slices.DeleteFunc(slices.Clone(columns), func(column catalog.Column) bool {
		return dumped != nil && !slices.Contains(dumped, column.Name)
	}), known
}

// definedColumns returns a table's columns as the dump creates it.
func (r *rehearsal) definedColumns(name sqltext.Name, depth int) (columns []catalog.Column, known bool) {
	const maxDepth = 100 // it also ends a cycle
	it := r.definitions[name]
	if it == nil || depth > maxDepth {
		return nil, false
	}
	table, known := stmt.ParseTable(r.checker.in.Generator.Dialect(), it.Defn, it.Relation().Schema)
	add := func(column catalog.Column) {
		if column.Type != "" && !slices.ContainsFunc(columns, func(other catalog.Column) bool { return other.Name == column.Name }) {
			columns = append(columns, column)
		}
	}
	for _, parent := range table.Parents {
		inherited, found := r.definedColumns(parent, depth+1)
		if !found {
			answer := r.checker.prober.Ask(catalog.ColumnsQuery(r.checker.in.Generator.Dialect().Literal(r.checker.in.Generator.Relation(parent))))[0]
			inherited, known = catalog.ParseColumns(answer.Rows), known && answer.Err == nil
		}
		for _, column := range inherited {
			add(column)
		}
	}
	for _, column := range table.Columns {
		add(catalog.Column{Name: column.Name, Type: column.Type, Generated: column.Generated})
	}
	return columns, known
}

// refusalIn returns the server's error, or nil.
func refusalIn(err error) *pgconn.PgError {
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	return refusal
}

// serverMessage words an error without its severity and code.
func serverMessage(err error) string {
	if refusal := refusalIn(err); refusal != nil {
		return refusal.Message
	}
	return err.Error()
}
