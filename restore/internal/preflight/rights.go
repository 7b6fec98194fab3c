package preflight

import (
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// right is something that a role must be allowed for some entries.
type right struct {
	// test is an SQL condition that is false if the role lacks the right.
	test    string
	problem Problem
	// uncreatable holds the entries that fail without it.
	uncreatable []*selection.Item
}

// checkRights finds what the restoring roles may not create, and the owners that they may not give objects to.
func (c *checker) checkRights() {
	if c.target.user == "" || c.target.superuser && !c.createsAsOwner() {
		return
	}
	c.checkRightToDrop()
	rights := slices.Concat(c.databaseRights(), c.schemaRights(), c.tablespaceRights(), c.ownerRights())
	queries := make([]string, len(rights))
	for i, r := range rights {
		queries[i] = "SELECT 1 WHERE NOT (" + r.test + ")"
	}
	for i, answer := range c.prober.Ask(queries...) {
		if len(answer.Rows) > 0 {
			rights[i].problem.Topic = NoRight
			c.report(rights[i].problem, rights[i].uncreatable...)
		}
	}
}

// checkRightToDrop finds the tables that --clean leaves because they are another role's.
func (c *checker) checkRightToDrop() {
	for _, it := range c.in.Items {
		name := it.Relation()
		if r := c.target.relations[name]; it.Kind == kind.Table && c.goes(it) && r.isTable() && !r.droppable && !c.createsAsOwner() {
			c.blocked[it.DumpID] = true
			c.report(Problem{
				Topic: BlockedDrop, Name: dotted(name), Fails: []Class{Schema, Data},
				Message: fmt.Sprintf(`table "%s" cannot be dropped, because role "%s" does not own it`, dotted(name), c.target.user),
				Cure:    "connect as its owner, or as a superuser",
			})
		}
	}
}

func (c *checker) createsAsOwner() bool {
	return c.options.UseSetSessionAuthorization && !c.options.NoOwner
}

// byCreator sorts entries by the role that creates them.
func (c *checker) byCreator(items []*selection.Item) users {
	creators := users{}
	for _, it := range items {
		if c.createsAsOwner() && it.Owner.String != "" {
			creators.add(it.Owner.String, it)
		} else {
			creators.add(c.target.user, it)
		}
	}
	return creators
}

// rightsToCreate returns the right of each creator of some entries to create in a database, schema or tablespace.
func (c *checker) rightsToCreate(noun, name string, items []*selection.Item) (rights []right) {
	literal := c.in.Generator.Dialect().Literal
	keyword := map[string]string{"database": "DATABASE", "schema": "SCHEMA", "tablespace": "TABLESPACE"}[noun]
	privileges := "CREATE"
	if noun == "schema" {
		privileges = "USAGE, CREATE"
	}
	for role, created := range c.byCreator(items).sorted {
		rights = append(rights, right{
			test: fmt.Sprintf("has_%s_privilege(%s, %s, 'CREATE')", noun, literal(role), literal(name)),
			problem: Problem{
				Name:    name,
				Message: fmt.Sprintf(`role "%s" may not create in %s "%s"`, role, noun, name),
				Cure:    fmt.Sprintf("have its owner run GRANT %s ON %s %s TO %s", privileges, keyword, c.ident(name), c.ident(role)),
			},
			uncreatable: created,
		})
	}
	return rights
}

// databaseRights returns the right to create the database, or else schemas in it.
func (c *checker) databaseRights() (rights []right) {
	literal := c.in.Generator.Dialect().Literal
	if c.database != nil {
		if c.target.databases[c.database.Tag] && !c.goes(c.database) {
			return nil
		}
		for role := range c.byCreator([]*selection.Item{c.database}) {
			rights = append(rights, right{
				test: "SELECT rolsuper OR rolcreatedb FROM pg_roles WHERE rolname = " + literal(role),
				problem: Problem{
					Name: c.database.Tag, Message: `role "` + role + `" may not create databases`,
					Cure: "have a superuser run ALTER ROLE " + c.ident(role) + " CREATEDB",
				},
				uncreatable: []*selection.Item{c.database},
			})
		}
		return rights
	}
	if c.in.NewDatabase {
		return nil
	}
	var owned names // only its owner can drop a schema
	if c.options.Clean {
		owned.set(c.prober.Rows("SELECT nspname FROM pg_namespace WHERE pg_has_role(nspowner, 'USAGE')"))
	}
	var schemas []*selection.Item
	for _, it := range c.in.Items {
		if c.drops[it.DumpID] && createsSchema(it) && c.target.schemas[it.Tag] && !owned[it.Tag] {
			c.blocked[it.DumpID] = true
		}
		if createsSchema(it) && (c.target.schemas.lacks(it.Tag) || c.goes(it)) {
			schemas = append(schemas, it)
		}
	}
	return c.rightsToCreate("database", c.target.database, schemas)
}

// schemaRights returns the rights in the schemas that the restore does not make anew.
func (c *checker) schemaRights() (rights []right) {
	if c.intoNewDatabase() {
		return nil
	}
	schemas := c.schemaUsers()
	for _, it := range c.in.Items {
		if createsSchema(it) && c.goes(it) {
			delete(schemas, it.Tag)
		}
	}
	for name, items := range schemas.sorted {
		// A trusted extension is created with a superuser's rights.
		items = slices.DeleteFunc(items, func(it *selection.Item) bool { return it.Kind == kind.Extension })
		if c.target.schemas[name] {
			rights = append(rights, c.rightsToCreate("schema", name, items)...)
		}
	}
	return rights
}

// tablespaceRights leaves out the database's own tablespace, which is open to all.
func (c *checker) tablespaceRights() (rights []right) {
	for name, items := range c.tablespaceUsers().sorted {
		items = slices.DeleteFunc(items, func(it *selection.Item) bool { return !graph.CreatesRelation(it) && it.Kind != kind.Index })
		for _, r := range c.rightsToCreate("tablespace", name, items) {
			r.test += " OR EXISTS (SELECT FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace WHERE datname = current_database() AND spcname = " +
				c.in.Generator.Dialect().Literal(name) + ")"
			r.problem.Cure += ", or pass --no-tablespaces"
			rights = append(rights, r)
		}
	}
	return rights
}

// ownerRights returns the memberships that ALTER ... OWNER TO needs.
func (c *checker) ownerRights() (rights []right) {
	owners := users{}
	for _, it := range c.in.Items {
		// The members of pg_database_owner cannot be chosen.
		if owner := it.Owner.String; setsOwner(it, c.options) && !c.createsAsOwner() && c.target.roles[owner] && owner != "pg_database_owner" {
			owners.add(owner, it)
		}
	}
	membership := "MEMBER"
	if c.in.Server.Major() >= 16 {
		membership = "SET"
	}
	for owner := range owners.sorted {
		rights = append(rights, right{
			test: fmt.Sprintf("pg_has_role(%s, '%s')", c.in.Generator.Dialect().Literal(owner), membership),
			problem: Problem{
				Name: owner, Fails: []Class{Access},
				Message: fmt.Sprintf(`role "%s" may not give objects to role "%s"`, c.target.user, owner),
				Cure:    fmt.Sprintf("pass --no-owner, or have a superuser run GRANT %s TO %s", c.ident(owner), c.ident(c.target.user)),
			},
		})
	}
	return rights
}
