package preflight

import (
	"maps"
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/preflight/depend"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// CheckRecreations stops a script that would drop a database and then fail to create it. It needs none of pg_dump's
// comments. Unless each database stands alone, as in pg_dumpall's output, it also stops one that cannot drop it.
// It returns the databases that the server has.
func CheckRecreations(q catalog.Querier, in Input, script depend.Itinerary, eachAlone bool) (map[string]bool, *Findings, error) {
	in.NewDatabase = true
	server := newChecker(q, in, &Findings{})
	target := server.readTarget()
	for _, recreation := range script.Recreations {
		if !target.databases[recreation.Name] {
			continue
		}
		in.Items = []*selection.Item{databaseItem(recreation)}
		c := newChecker(q, in, &Findings{})
		c.target, c.drops[c.database.DumpID] = target, true
		if !eachAlone && !in.Load.Resume && (recreation.Unaided || recreation.FromInside) && recreation.FromInside == (recreation.Name == target.database) {
			c.checkDatabase()
		}
		c.checkLocales()
		c.checkDatabaseOptions(recreation.Options, script.Provided)
		if !recreation.OtherRole {
			c.checkRights()
		}
		c.checkCreatableAgain()
		if len(c.found.Problems) > 0 || c.prober.Err() != nil {
			found, err := c.conclude()
			if err != nil {
				return nil, found, err
			}
		}
	}
	return target.databases, nil, server.prober.Err()
}

// databaseItem returns the entry that an archive would have for a database.
func databaseItem(recreation *depend.Recreation) *selection.Item {
	d := recreation.Create.Dialect
	defn := "CREATE DATABASE " + d.Encoding.Ident(recreation.Name)
	for _, option := range slices.Sorted(maps.Keys(recreation.Options)) {
		defn += " " + option + " = " + d.Literal(recreation.Options[option])
	}
	return &selection.Item{Entry: &archive.Entry{DumpID: 1, Desc: "DATABASE", Tag: recreation.Name, Defn: defn}, Kind: kind.Database, Schema: true}
}

// checkDatabaseOptions finds the owner, template or tablespace that neither the server nor the script has.
func (c *checker) checkDatabaseOptions(options map[string]string, provided names) {
	for _, need := range []struct {
		option, noun string
		topic        Topic
		existing     names
	}{
		{"OWNER", "role", MissingRole, c.target.roles},
		{"TEMPLATE", "template", MissingObject, c.target.databases},
		{"TABLESPACE", "tablespace", MissingTablespace, c.target.tablespaces},
	} {
		if name := options[need.option]; name != "" && need.existing.lacks(name) && !provided[name] {
			c.report(Problem{Topic: need.topic, Name: name, Message: missingMessage(need.noun, name, onServer, 1), Cure: "create it first"}, c.database)
		}
	}
}
