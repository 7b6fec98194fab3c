package plainselect

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Replacement is a dump that drops what it then creates, in the shape of an archive under --clean.
type Replacement struct {
	// Items are copies of the wanted entries. Those whose object is dropped first have a DropStmt.
	Items     []*selection.Item
	Selection *selection.Selection
	Generator *sqlgen.Generator
	// Alone says that the script runs nothing but this dump, as pg_dump wrote it.
	Alone bool
}

// dropped names an object that a statement removes.
type dropped struct {
	dump        int // 0 for a database, which pg_dumpall drops ahead of its dump
	kind        kind.Kind
	schema, tag string
}

func droppedBy(e *plain.Entry) dropped {
	if e.Subject == kind.Database {
		return dropped{kind: kind.Database, tag: e.TOC.Tag}
	}
	return dropped{e.Dump, e.Subject, e.TOC.Namespace.String, e.TOC.Tag}
}

// Replacements returns those of the dumps read so far that replace a database, or objects in the one that the user names.
func (o Outlook) Replacements() (all []Replacement) {
	drops, cleans := map[dropped]string{}, map[int]bool{}
	var dumps [][]step
	alone := !o.cluster
	for _, st := range o.seen {
		switch e := st.entry; {
		case !st.item.Wanted():
		case e.Origin == plain.Drop:
			drops[droppedBy(e)] = st.item.Defn
			cleans[droppedBy(e).dump] = true
			alone = alone && !clearsTheWay(e)
		case e.Origin != plain.Headed:
			alone = false
		case len(dumps) == 0 || dumps[len(dumps)-1][0].entry.Dump != e.Dump:
			dumps = append(dumps, []step{st})
		default:
			dumps[len(dumps)-1] = append(dumps[len(dumps)-1], st)
		}
	}
	for _, steps := range dumps {
		first := steps[0].entry
		replacesDatabase := first.Subject == kind.Database && drops[droppedBy(first)] != ""
		replacesObjects := first.Dump != 0 && cleans[first.Dump] && (first.Connection.Database == "" || !o.opts.FollowsScript())
		if replacesDatabase || replacesObjects {
			all = append(all, Replacement{
				Items: withDrops(steps, drops, replacesObjects), Selection: o.Selection, Alone: alone && len(dumps) == 1,
				Generator: sqlgen.ForScript(&first.Connection.Session, o.Selection, o.opts.Statements),
			})
		}
	}
	return all
}

// clearsTheWay reports whether a drop removes what would block it, or another drop.
func clearsTheWay(e *plain.Entry) bool {
	drop, isDrop := stmt.ParseDrop(e.Connection.Session.Dialect, e.TOC.Defn)
	if e.Subject == kind.Database {
		return !isDrop || drop.Force
	}
	return drop.Cascade
}

// withDrops matches by name the drops that lose rows. The rest are spelled in too many ways, and pg_dump leaves none out.
func withDrops(steps []step, drops map[dropped]string, replacesObjects bool) []*selection.Item {
	items := make([]*selection.Item, len(steps))
	for i, st := range steps {
		it, toc := *st.item, *st.item.Entry
		it.Entry, it.Kind = &toc, st.entry.Subject
		toc.TableOID, toc.Dependencies = it.Kind.CatalogOID(), slices.Clone(toc.Dependencies)
		// What a selected table needs is never dropped. A foreign key is conditional too, but goes ahead of its table.
		stays := it.Conditional && it.Kind != kind.FKConstraint
		switch {
		case it.Kind == kind.Database || it.Kind == kind.Table || it.Kind == kind.Schema:
			toc.DropStmt = drops[droppedBy(st.entry)]
		case replacesObjects && toc.TableOID != 0 && !stays:
			toc.DropStmt = "DROP " + toc.Desc
		}
		items[i] = &it
	}
	return items
}
