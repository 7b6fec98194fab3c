package subset

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Request says which tables to pick with their dependents.
type Request struct {
	Select    selection.Options
	Generator *sqlgen.Generator
	Excluded  objects.Set
	// Copy says that the tables will be moved to another schema, where nothing may tie them to the originals.
	Copy bool
	// WithoutNeeds says that no table will be created, so Children need nothing.
	WithoutNeeds bool
}

// Picked is the result of WithDependents.
type Picked struct {
	// Own holds the entries that belong to the tables, wanted or not.
	Own []*objects.Object
	// Ties holds the triggers, rules, foreign keys and publications that a copy goes without.
	Ties []*objects.Object
	// Detached holds the partitions that come without their parent.
	Detached []*objects.Object
	// Parents holds the tables that come only because a picked one inherits from them.
	Parents []*objects.Object
	// Tables holds the picked relations.
	Tables objects.Set

	conditional []conditional
	needs       needs
}

// conditional is an entry whose creation depends on what the target has.
type conditional struct {
	object          *objects.Object
	riders          []*objects.Object
	condition, drop string
}

type picker struct {
	Request
	ix     *objects.Index
	admit  selection.Admitter
	tables objects.Set
	picked Picked
}

// WithDependents adds to the selected tables what belongs to them and what they
// need. The index must hold the whole database. Picked.Guard must follow.
func WithDependents(ix *objects.Index, request Request) (*Picked, error) {
	p := &picker{Request: request, ix: ix, admit: selection.NewAdmitter(request.Select)}
	p.tables = namedRelations(ix, request.Select, request.Copy)
	maps.DeleteFunc(p.tables, func(name sqltext.Name, _ bool) bool { return p.excludes(name) })
	if p.Copy {
		p.addSharedSequences()
	}
	var wanted []*objects.Object
	for _, o := range ix.Objects {
		if p.judge(o) && o.Item.Schema && !o.Drop {
			wanted = append(wanted, o)
		}
	}
	p.addNeeds(wanted)
	p.picked.Tables = p.tables
	return &p.picked, cmp.Or(p.detachPartitions(), p.checkRouted(ix.Objects))
}

// excludes reports whether the user has left out a relation, although it may be the child of one that is picked.
func (r *Request) excludes(name sqltext.Name) bool {
	return r.Excluded[name] || slices.Contains(r.Select.ExcludeSchemas, name.Schema)
}

// namedRelations returns what -t, -n and -N pick, with all children. Without -t, it is the tables if all is set.
func namedRelations(ix *objects.Index, opts selection.Options, all bool) objects.Set {
	named, candidates := NamedBy(opts, all), ix.Objects
	if len(opts.Tables) == 0 {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(o *objects.Object) bool { return o.Item.Kind != kind.Table && o.Item.Kind != kind.TableData })
	}
	families := objects.NewFamilies(ix, named)
	families.Extend(candidates)
	return families.Set
}

// NamedBy returns the test of -t, -n and -N. Without -t, any name passes if all is set.
func NamedBy(opts selection.Options, all bool) func(sqltext.Name) bool {
	tables := map[string]bool{}
	for _, name := range opts.Tables {
		tables[name] = true
	}
	return func(name sqltext.Name) bool {
		inSchema := (len(opts.Schemas) == 0 || slices.Contains(opts.Schemas, name.Schema)) && !slices.Contains(opts.ExcludeSchemas, name.Schema)
		return (tables[name.Name] || all && len(tables) == 0) && inSchema && name.Schema != selection.LedgerSchema
	}
}

// addSharedSequences gives a copy its own of each sequence that its defaults draw from.
func (p *picker) addSharedSequences() {
	for _, o := range p.ix.Objects {
		if o.Item.Kind != kind.Table && o.Item.Kind != kind.Default || !p.ix.Within(o, p.tables) {
			continue
		}
		for m := range stmt.Mentions(p.ix.Dialect, o.Item.Defn) {
			if used := p.ix.Creator(objects.Relation(m.Name)); m.Quoted == "regclass" && used != nil && p.standsAlone(used) {
				p.tables[m.Name] = true
			}
		}
	}
}

// standsAlone reports whether an entry creates a sequence that is not an identity column's.
func (p *picker) standsAlone(o *objects.Object) bool {
	return o.Item.Kind == kind.Sequence && stmt.Verb(p.ix.Dialect, o.Item.Defn) == "create"
}

// judge decides on an entry by the table that it belongs to, and reports whether it has picked it.
func (p *picker) judge(o *objects.Object) bool {
	object := o
	if o.Rider && p.ix.Subject(o) != nil {
		object = p.ix.Subject(o)
	}
	own, k := p.ix.Within(o, p.tables), object.Item.Kind
	crosses := k == kind.FKConstraint && p.tables[object.Table] != p.tables[object.Other]
	published := k == kind.PublicationTable || o.ID.Kind == kind.PublicationTable
	if p.Copy {
		o.Item.LeaveOut()
	}
	switch {
	case p.Copy && (crosses || published || k == kind.Trigger || k == kind.Rule):
		if own && !o.Rider && p.admit.Allows(o.Item, o.Section) {
			p.picked.Ties = append(p.picked.Ties, o)
		}
	case crosses:
		return p.addCrossingKey(o)
	case published, (k == kind.TableAttach || k == kind.IndexAttach) && !p.tables[object.Other]:
	case own:
		p.admit.Admit(o.Item, o.Section)
		p.picked.Own = append(p.picked.Own, o)
		return true
	}
	return false
}

// addCrossingKey picks a foreign key of which only one table is selected, or an entry that is about one.
func (p *picker) addCrossingKey(o *objects.Object) bool {
	if o.Drop {
		p.admit.Admit(o.Item, o.Section)
		o.Item.EditSQL(func(sql string) string { return tolerantDrop(p.ix.Dialect, sql) })
	}
	if o.Rider {
		return false
	}
	p.addConditional(o, canLink(p.ix.Dialect, o), tolerantDrop(p.ix.Dialect, o.Item.DropStmt))
	return true
}

// addConditional picks an entry, if the options allow. It returns the riders that come with it.
func (p *picker) addConditional(o *objects.Object, condition, drop string) []*objects.Object {
	p.admit.Admit(o.Item, o.Section)
	riders := slices.DeleteFunc(p.ix.Riders(o), func(rider *objects.Object) bool {
		// Without its policies, a grant on a parent would open its children's rows.
		return rider.Drop || isTable(o) || !p.admit.Allows(rider.Item, rider.Section)
	})
	p.picked.conditional = append(p.picked.conditional, conditional{o, riders, condition, drop})
	return riders
}

// addNeeds picks what some entries need, and what that needs in turn.
func (p *picker) addNeeds(queue []*objects.Object) {
	needs, seen := newNeeds(p.ix), map[*objects.Object]bool{}
	p.picked.needs = needs
	for ; len(queue) > 0; queue = queue[1:] {
		o := queue[0]
		found := append(needs.of(o), p.missingParents(o)...)
		if !p.Copy || !p.ix.Within(o, p.tables) {
			found = append(found, p.ix.Creators(objects.ID{Kind: kind.Schema, Name: sqltext.Name{Name: o.ID.Name.Schema}})...)
		}
		for _, need := range found {
			stays := p.Copy && need.ID.Kind == kind.Schema && p.ix.Within(o, p.tables)
			ownedElsewhere := need.Item.Kind == kind.Sequence && !p.standsAlone(need)
			judged := need.Item.Kind != kind.Sequence && p.ix.Within(need, p.tables)
			if stays || ownedElsewhere || judged || seen[need] || need.Item.Wanted() {
				continue
			}
			seen[need] = true
			riders := p.addConditional(need, lacks(p.ix.Dialect, need), "")
			queue = append(append(queue, need), riders...)
			if isTable(need) {
				p.picked.Parents = append(p.picked.Parents, need)
			}
		}
	}
}

// missingParents returns the tables that an entry's own inherits from, and cannot be created without.
func (p *picker) missingParents(o *objects.Object) (parents []*objects.Object) {
	if _, isPartition := p.ix.PartitionOf(o.ID.Name); !isTable(o) || isPartition || p.Copy {
		return nil
	}
	for _, name := range p.ix.Parents(o.ID.Name) {
		if !p.excludes(name) {
			parents = append(parents, p.ix.Creators(objects.Relation(name))...)
		}
	}
	return parents
}

func isTable(o *objects.Object) bool {
	return !o.Rider && (o.Item.Kind == kind.Table || o.Item.Kind == kind.ForeignTable)
}

// detachPartitions makes a table of its own of each partition whose parent is not selected.
func (p *picker) detachPartitions() error {
	for _, o := range p.picked.Own {
		parent, isPartition := p.ix.PartitionOf(o.ID.Name)
		if !o.IsRelation() || !isPartition || p.tables[parent] || !o.Item.Wanted() {
			continue
		}
		if o.Item.Schema {
			o.Item.EditSQL(p.withoutAttach)
			p.picked.Detached = append(p.picked.Detached, o)
		}
		table := p.ix.Creator(o.ID)
		if o.Item.HasStream() && (p.Copy || table != nil && table.Item.Schema) && p.Generator.LoadsViaRoot(o.Item.Entry) {
			return diag.Refusef("the rows of partition %s are dumped as those of its parent; select %s instead, and pick the rows with --where",
				p.ix.Quote(o.ID.Name), p.ix.Quote(parent))
		}
	}
	return nil
}

// checkRouted refuses rows that are bound for a partitioned table, if only some of its partitions are picked.
func (p *picker) checkRouted(batch []*objects.Object) error {
	for _, o := range batch {
		if o.Item.Kind != kind.TableData || !p.ix.IsPartitioned(o.ID.Name) || !p.admit.Allows(o.Item, o.Section) {
			continue
		}
		differs := func(leaf sqltext.Name) bool { return p.tables[leaf] != p.tables[o.ID.Name] }
		if slices.ContainsFunc(p.ix.Leaves(o.ID.Name), differs) {
			return diag.Refusef("the dump has rows for table %s and does not say in which partition; select all of that table, and pick the rows with --where",
				p.ix.Quote(o.ID.Name))
		}
	}
	return nil
}

// withoutAttach removes the statement by which a partition's own entry attaches it.
func (p *picker) withoutAttach(sql string) string {
	editor := objects.Edit(sql)
	for s := p.ix.Dialect.Scan(sql); !s.Done(); {
		start := s.Consumed()
		attaches := s.Seek("ATTACH", "PARTITION")
		if s.Seek(";") && attaches {
			editor.Replace(sqltext.Span{Start: start, End: s.Consumed()}, "")
		}
	}
	return editor.String()
}

// Guard rewrites the entries that depend on what the target has. It follows every pass that reads their SQL.
func (p *Picked) Guard(gen *sqlgen.Generator) error {
	for _, c := range p.conditional {
		if !c.object.Item.Wanted() {
			continue
		}
		statements, err := statementsOf(gen, c.object, c.riders)
		if err != nil {
			return err
		}
		sql := onlyIf(c.condition, statements...)
		if sought := p.needs.guessed[c.object]; len(sought) > 0 && !p.needs.certain[c.object] {
			sql, c.object.Item.Tentative = tryExtension(gen.Dialect(), c.condition, sought, statements), true
		}
		c.object.Item.MakeConditional(sql, c.drop)
		for _, rider := range c.riders {
			rider.Item.LeaveOut()
		}
	}
	return nil
}

// LeftOut returns the entries that belong to the tables of -t, and that only WithDependents would pick.
func LeftOut(ix *objects.Index, opts selection.Options) (left []*objects.Object) {
	tables, admit := namedRelations(ix, opts, false), selection.NewAdmitter(opts)
	for _, o := range ix.Objects {
		if !o.Item.Wanted() && ix.Within(o, tables) && admit.Allows(o.Item, o.Section) {
			left = append(left, o)
		}
	}
	return left
}
