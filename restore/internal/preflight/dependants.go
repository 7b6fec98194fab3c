package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/preflight/depend"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

const identifySQL = `SELECT class, id, type, identity FROM unnest('{%s}'::oid[], '{%s}'::oid[]) objects(class, id), pg_identify_object(class, id, 0)`

// identity is how the server names an object, as in "view" and "public.v".
type identity struct{ noun, name string }

// checkDependants finds the objects outside the selection that block a drop, or go with it and do not come back.
func (c *checker) checkDependants() {
	if len(c.drops) == 0 || c.intoNewDatabase() {
		return
	}
	answers := c.prober.Ask(depend.EdgesSQL, depend.NamesSQL(c.in.Server.Major()))
	if answers[0].Err != nil || answers[1].Err != nil {
		return
	}
	drops := slices.DeleteFunc(slices.Clone(c.in.Items), func(it *selection.Item) bool { return !c.drops[it.DumpID] })
	effects := depend.New(answers[0].Rows, answers[1].Rows).Drop(c.in.Generator.Dialect(), drops)
	partial := c.partial()
	var objects []depend.Object
	for i := range effects {
		if !partial {
			effects[i].Belongings = nil // whoever restores all of an archive asks for its indexes and no others
		}
		objects = append(objects, slices.Concat(effects[i].Blockers, effects[i].Partitions, effects[i].Belongings)...)
	}
	identities := c.identify(objects)
	for _, e := range effects {
		if blockers := known(e.Blockers, identities); len(blockers) > 0 {
			c.reportBlocked(e.Item, blockers)
		}
	}
	c.keepSchemasOfBlocked(drops)
	c.reportLosses(drops, effects, identities)
}

func (c *checker) identify(objects []depend.Object) map[depend.Object]identity {
	if len(objects) == 0 {
		return nil
	}
	var classes, oids []string
	for _, o := range objects {
		classes, oids = append(classes, o.Class), append(oids, o.OID)
	}
	identities := map[depend.Object]identity{}
	for _, row := range c.prober.Rows(fmt.Sprintf(identifySQL, strings.Join(classes, ","), strings.Join(oids, ","))) {
		identities[depend.Object{Class: row[0], OID: row[1]}] = identity{strings.Replace(row[2], "table constraint", "constraint", 1), row[3]}
	}
	return identities
}

// known returns the identities of some objects in order, less those that are gone by now.
func known(objects []depend.Object, identities map[depend.Object]identity) (found []identity) {
	for _, o := range objects {
		if id := identities[o]; id.name != "" {
			found = append(found, id)
		}
	}
	slices.SortFunc(found, func(a, b identity) int { return strings.Compare(a.String(), b.String()) })
	return found
}

func (id identity) String() string { return id.noun + " " + id.name }

func texts(identities []identity) []string {
	all := make([]string, len(identities))
	for i, id := range identities {
		all[i] = id.String()
	}
	return all
}

func (c *checker) reportBlocked(it *selection.Item, blockers []identity) {
	c.blocked[it.DumpID] = true
	name := dotted(it.Relation())
	p := Problem{
		Topic: BlockedDrop, Name: name, Fails: []Class{Schema},
		Message: fmt.Sprintf(`%s "%s" cannot be dropped, because it is needed by %s`, strings.ToLower(it.Desc), name, listed(texts(blockers))),
		Cure:    c.unblockCure(blockers),
	}
	if it.Kind == kind.Table && !c.in.exitsOnError() {
		p.Message += "; it keeps its rows and gets no more, and may lose its keys and indexes"
	}
	if it.Kind == kind.Table {
		p.Fails = append(p.Fails, Data)
	}
	c.report(p)
}

// unblockCure gives SQL only where it destroys no data.
func (c *checker) unblockCure(blockers []identity) string {
	var statements []string
	for _, id := range blockers {
		s := c.in.Generator.Dialect().Scan(id.name)
		switch first := s.Text(); id.noun {
		case "view", "materialized view", "function", "procedure", "index", "trigger", "policy", "rule":
			statements = append(statements, "DROP "+strings.ToUpper(id.noun)+" "+id.name)
		case "constraint":
			statements = append(statements, "ALTER TABLE "+strings.TrimPrefix(id.name, first+" on ")+" DROP CONSTRAINT "+first)
		default:
			return ""
		}
	}
	if len(statements) > maxListed {
		return "save the definitions of those objects, drop them, and create them again after the restore"
	}
	return "save what the target would lose, run " + strings.Join(statements, "; ") + ", and create that again after the restore"
}

// keepSchemasOfBlocked notes that a schema stays while anything in it does.
func (c *checker) keepSchemasOfBlocked(drops []*selection.Item) {
	kept := names{}
	for _, it := range drops {
		kept[it.Namespace.String] = kept[it.Namespace.String] || c.blocked[it.DumpID]
	}
	for _, it := range drops {
		if it.Kind == kind.Schema && kept[it.Tag] {
			c.blocked[it.DumpID] = true
		}
	}
}
