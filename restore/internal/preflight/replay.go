package preflight

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/preflight/depend"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// The probe has a search path of its own, and a script starts with the one that RESET gives.
const replaySessionSQL = `SELECT current_user, reset_val, has_database_privilege(current_database(), 'CREATE') FROM pg_settings WHERE name = 'search_path'`

// CheckVisit follows a script's statements through the catalog of their database, and stops a
// script that would drop a table and then fail to create it. It needs none of pg_dump's comments.
// For a database that the script replaces, q is in its template, or anywhere if that is template0.
func CheckVisit(q catalog.Querier, in Input, visit *depend.Visit) (*Findings, error) {
	c := newChecker(q, in, &Findings{})
	c.replay(visit)
	return c.conclude()
}

// conclude announces what has been found.
func (c *checker) conclude() (*Findings, error) {
	if c.prober.Err() != nil {
		return nil, c.prober.Err()
	}
	return c.found, announce(c.found.Problems, c.in.Notify)
}

// replayArchive finds what an archive's dependencies do not show, such as the sequence of a table's default.
func (c *checker) replayArchive() {
	if c.in.Generator.IsScript() || c.in.Load.NoPrecheck || c.intoNewDatabase() || !slices.ContainsFunc(c.in.Items, c.wouldBeLost) {
		return
	}
	var visit depend.Visit
	add := func(sql, schema string) {
		// The rights have been checked already.
		st := psql.Sent{SQL: sql, Dialect: c.in.Generator.Dialect(), SearchPath: []string{schema}, OtherRole: true}
		visit.Statements = append(visit.Statements, st)
	}
	for _, it := range c.in.Generator.Drops() {
		if c.goes(it) {
			add(it.DropStmt, it.Namespace.String)
		}
	}
	for _, it := range c.in.Items {
		if it.Schema && (!it.FollowsPreData() || it.Kind == kind.Table) {
			add(it.Defn, it.Namespace.String)
		}
	}
	c.replay(&visit)
}

func (c *checker) replay(visit *depend.Visit) {
	replaced := visit.Recreated
	pristine := replaced != nil && replaced.Options["TEMPLATE"] == "template0"
	queries := []string{replaySessionSQL, availableSQL, depend.ObjectsSQL(pristine), depend.EdgesSQL}
	if pristine {
		queries[3] += " LIMIT 0"
	}
	answers := c.prober.Ask(queries...)
	if slices.ContainsFunc(answers, func(a catalog.Answer) bool { return a.Err != nil }) || len(answers[0].Rows) == 0 {
		return
	}
	var available names
	available.set(answers[1].Rows)
	facts := answers[0].Rows[0]
	session := depend.Session{
		User: facts[0], MayCreateSchemas: facts[2] == "t", Available: available, ReplacesAll: replaced != nil,
		Provider: func(name string) string { return cmp.Or(providers[name], name) },
	}
	session.SearchPath, _ = c.in.Generator.Dialect().Columns("(" + facts[1] + ")")
	outcome := depend.NewCatalog(answers[3].Rows, answers[2].Rows, session).Replay(visit.Statements)
	if len(outcome.Losses) > 0 {
		first := outcome.Losses[0]
		cause, cure := c.explainLack(first.Lack, session)
		if replaced != nil && first.Lack.Class != stmt.Extensions && first.Lack.Class != stmt.Tablespaces {
			cure = `add what creates it to the script, after its \connect`
		}
		c.reportLost(first.Definition, len(outcome.Losses), replaced, cause, cure)
	} else if definition, message, found := c.firstUnparsable(outcome.Definitions); found {
		c.reportLost(definition, 1, replaced, "the server cannot read its definition: "+message, "mend that, or restore into a newer server")
	} else {
		c.checkRefills(outcome.Refills)
	}
}

// reportLost takes the first of so many tables, and the database that they are lost with, if any.
func (c *checker) reportLost(first depend.Definition, count int, database *depend.Recreation, cause, cure string) {
	subject := `table "` + dotted(first.Table) + `"`
	if count > 1 {
		subject += fmt.Sprintf(" and %d more", count-1)
	}
	if database != nil {
		subject += ` of database "` + database.Name + `"`
	}
	if first.Line > 0 {
		cause = fmt.Sprintf("line %d: %s", first.Line, cause)
	}
	c.report(Problem{
		Topic: NotCreatable, Name: dotted(first.Table), Stops: true,
		Message: subject + " would be dropped, and cannot be created again: " + cause, Cure: cure + overrideCure,
	})
}

func (c *checker) explainLack(lack depend.Lack, session depend.Session) (cause, cure string) {
	name, quoted := dotted(lack.Name), c.in.Generator.Encoding().Qualified(lack.Name.Schema, lack.Name.Name)
	extension := session.Provider(lack.Name.Name)
	switch {
	case lack.Forbidden && lack.Missing:
		return fmt.Sprintf(`role "%s" may not create schema "%s"`, session.User, name), "have the database's owner grant CREATE on it to " + c.ident(session.User)
	case lack.Forbidden:
		return fmt.Sprintf(`role "%s" may not create in schema "%s"`, session.User, name),
			"have its owner run GRANT USAGE, CREATE ON SCHEMA " + quoted + " TO " + c.ident(session.User)
	case lack.GoneWith.Class != "":
		return explainGone(lack, quoted)
	case lack.Class == stmt.Extensions:
		return missingMessage("extension", name, onServer, 1), "install its package on the server"
	case lack.Class == stmt.Tablespaces:
		return missingMessage("tablespace", name, onServer, 1), c.createTablespace(name)
	case lack.Class == stmt.Schemas:
		cure = "run CREATE SCHEMA " + quoted
	case lack.Class == stmt.Sequences:
		cure = "run CREATE SEQUENCE " + quoted + " first, and setval afterwards"
	case lack.Class != stmt.Tables && session.Available[extension]:
		cure = "run CREATE EXTENSION " + c.ident(extension)
	default:
		cure = "create or restore it first"
	}
	return missingMessage(string(lack.Class), name, inDatabase, 1), cure
}

// explainGone is for an object that the target has, and loses to a drop.
func explainGone(lack depend.Lack, quoted string) (cause, cure string) {
	cause = fmt.Sprintf(`it needs %s "%s", which is dropped`, lack.Class, dotted(lack.Name))
	if lack.GoneWith != lack.Reference {
		cause += fmt.Sprintf(` with %s "%s"`, lack.GoneWith.Class, dotted(lack.GoneWith.Name))
	}
	cause += " and not created before it"
	if lack.Class == stmt.Sequences && lack.GoneWith.Class == stmt.Tables {
		return cause, "keep the sequence by running ALTER SEQUENCE " + quoted + " OWNED BY NONE first, " +
			"or add CREATE SEQUENCE " + quoted + " after the drop; then call setval once the rows are in"
	}
	return cause, "add what creates it after the drop, or leave that drop out"
}
