package depend

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// maxNameBytes is the longest name that a server keeps whole.
const maxNameBytes = 63

// create adds an object to the catalog, or notes why the server would not.
func (r *replay) create(c stmt.Creation, sql string) {
	made := stmt.Reference{Class: stmt.ClassOf(c.Type), Name: c.Name}
	if inSchema(made.Class) && made.Name.Schema == "" {
		made.Name.Schema = r.currentSchema()
	}
	switch existing := r.objects[keyOf(made)]; {
	case made.Class == "":
		return
	case made.Class == stmt.Functions:
		r.routines[c.Name.Name] = append(r.routines[c.Name.Name], stmt.AfterCreate(r.statement.Dialect, sql))
	case len(existing) > 0 && existing[0].isTable && r.unknowns.drops && !c.IfNotExists:
		// Code has dropped the table, and so had made way for the sequences that were created since.
		for _, o := range r.remove(existing[0], false, true) {
			r.provided[o.Name.Name] = r.provided[o.Name.Name] || r.remade[o]
		}
	case len(existing) > 0:
		r.remade[existing[0]] = r.unknowns.drops && made.Class == stmt.Sequences
		return
	}
	definition := Definition{Table: made.Name, SQL: sql, Dialect: r.statement.Dialect, Line: r.statement.Line}
	replaces := c.Type == "TABLE" && (r.replaced[made.Name] || r.ReplacesAll)
	if lack, fails := r.firstLack(c, made); fails {
		r.lacks[keyOf(made)] = lack
		if c.Type == "TABLE" {
			r.failed[made.Name] = Loss{definition, lack}
		}
		if replaces {
			r.losses[made.Name] = Loss{definition, lack}
		}
		return
	}
	r.succeed(c, made, sql)
	if replaces {
		r.outcome.Definitions = append(r.outcome.Definitions, definition)
	}
}

// currentSchema returns where an object without a schema is created, or else the last that the path wants.
func (r *replay) currentSchema() (schema string) {
	for _, schema = range r.path() {
		if len(r.find(schemaNamed(schema))) > 0 {
			break
		}
	}
	return schema
}

func schemaNamed(name string) stmt.Reference {
	return stmt.Reference{Class: stmt.Schemas, Name: sqltext.Name{Name: name}}
}

func (r *replay) succeed(c stmt.Creation, made stmt.Reference, sql string) {
	r.add(&object{Reference: made, owned: true, usable: true})
	for _, sequence := range c.Sequences {
		r.provided[sequence] = true
	}
	switch made.Class {
	case stmt.Tables:
		r.add(&object{Reference: stmt.Reference{Class: stmt.Types, Name: made.Name}})
		delete(r.losses, made.Name)
		delete(r.failed, made.Name)
	case stmt.Extensions:
		r.unknowns.extensions = true
	case stmt.Schemas: // it may hold other statements, or be named after a role
		if c.Name.Name == "authorization" || stmt.HoldsStatements(r.statement.Dialect, sql) {
			r.provide(sql)
			r.noteSerials(r.words(sql))
		}
	case stmt.Types:
		if stmt.ParseType(r.statement.Dialect, sql, "").IsRange { // which brings a second type
			r.provide(sql)
			r.provided[c.Name.Name+"_multirange"], r.provided[strings.Replace(c.Name.Name, "range", "multirange", 1)] = true, true
		}
	}
}

// firstLack returns why a CREATE is sure to fail.
func (r *replay) firstLack(c stmt.Creation, made stmt.Reference) (Lack, bool) {
	switch {
	case made.Class == stmt.Extensions:
		return Lack{Reference: made, Missing: true}, !r.Available[made.Name.Name]
	case made.Class == stmt.Schemas:
		return Lack{Reference: made, Missing: true, Forbidden: true}, !r.MayCreateSchemas && !r.unknowns.rights
	case made.Name.Schema != "" && (c.Name.Schema != "" || !r.unknowns.path):
		schema := schemaNamed(made.Name.Schema)
		if lack, lacking := r.lackOf(schema); lacking {
			return lack, true
		}
		if found := r.find(schema); len(found) > 0 && !found[0].usable && !r.unknowns.rights {
			return Lack{Reference: schema, Forbidden: true}, true
		}
	}
	for _, need := range c.Needs {
		isOwn := need.Class == stmt.Tables && need.Name.Name == c.Name.Name || slices.Contains(c.Sequences, need.Name.Name)
		if lack, lacking := r.lackOf(need); lacking && !isOwn {
			return lack, true
		}
	}
	return Lack{}, false
}

// lackOf returns why an object is sure not to be there. Of one that failed to be created, it returns the first cause.
func (r *replay) lackOf(need stmt.Reference) (Lack, bool) {
	if r.mayHave(need) {
		return Lack{}, false
	}
	if lack, failed := r.lacks[key{stmt.Extensions, sqltext.Name{Name: r.Provider(need.Name.Name)}}]; failed && lack.GoneWith.Class == "" {
		return lack, true
	}
	lack := Lack{Reference: need, Missing: true}
	for _, k := range r.keys(need) {
		if known, found := r.lacks[k]; found {
			lack = known
			break
		}
	}
	// An extension keeps its sequences in schemas of its own.
	inKnownSchema := need.Name.Schema == "" || len(r.find(schemaNamed(need.Name.Schema))) > 0
	return lack, !r.unknowns.extensions || lack.ownObject || need.Class == stmt.Sequences && inKnownSchema
}

func (r *replay) mayHave(need stmt.Reference) bool {
	name, u := need.Name.Name, r.unknowns
	switch {
	case len(r.find(need)) > 0, r.provided[name], u.everything, r.inMovedSchema(need), len(name) >= maxNameBytes-1:
		return true
	case u.path && need.Name.Schema == "" && inSchema(need.Class), u.sequences && need.Class == stmt.Sequences:
		return true
	case need.Class == stmt.Functions: // a cast can be written as a call
		return len(r.find(stmt.Reference{Class: stmt.Types, Name: need.Name})) > 0
	case need.Class == stmt.Types && strings.HasPrefix(name, "_"): // an array
		need.Name.Name = name[1:]
		return r.mayHave(need)
	}
	return false
}
