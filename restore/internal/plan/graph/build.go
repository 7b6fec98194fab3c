package graph

import (
	"slices"
	"sync"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
	"github.com/pgrush/pgrush/restore/option"
)

// Input is what New plans from.
type Input struct {
	Items     []*selection.Item // what follows pre-data, in serial order
	Selection *selection.Selection
	Generator *sqlgen.Generator
	Catalog   *catalog.Catalog // as pre-data left it
	// Created holds the relations that this run, or one that it continues, created.
	Created map[sqltext.Name]bool
	// Done reports work that an earlier run finished. It is nil in a first run.
	Done func(ID) bool
	// LaterPart says that other items came before these, and may have filled the tables in Created.
	LaterPart bool

	Policy Policy
	Pipe   bool // data can only be read in order
	// ExitsOnError says that the first failure ends the run, so nothing is tried again.
	ExitsOnError bool
	Load         option.Load
	LockSlots    int
}

// CreatesRelation reports whether an item makes a relation that holds rows.
func CreatesRelation(it *selection.Item) bool {
	return it.Schema && (it.Kind == kind.Table || it.Kind == kind.MaterializedView)
}

// Defines reports whether an item has SQL of its own to run.
func Defines(it *selection.Item) bool { return it.Schema || it.Statistics || it.Data && !it.HadDumper }

// PreData returns how many leading items make up the schema that the rest builds on.
func PreData(items []*selection.Item) int {
	for i, it := range items {
		if it.Pass != selection.MainPass || it.HasStream() || it.Section == archive.Data || it.Section == archive.PostData {
			return i
		}
	}
	return len(items)
}

type tableState struct {
	order  resource
	volume Volume
	// uniques orders the unique indexes on each set of columns, since a foreign key binds to the oldest.
	uniques []*uniqueOrder
	// lock stands for the server's locks that keep out other DDL. readLock stands
	// for the one that keeps out even a key's validation against this table.
	lock, readLock lockNumber

	// These are what the stage is going to add.
	indexes     int
	constraints []string
	references  []*catalog.Table
	referenced  bool
}

type uniqueOrder struct {
	columns string
	order   resource
}

func (s *tableState) unique(columns string) *resource {
	i := slices.IndexFunc(s.uniques, func(u *uniqueOrder) bool { return u.columns == columns })
	if i < 0 {
		i, s.uniques = len(s.uniques), append(s.uniques, &uniqueOrder{columns: columns})
	}
	return &s.uniques[i].order
}

// lockNumber is a Claim's Lock plus one, or 0 until a step claims it.
type lockNumber int

type familyState struct {
	order  resource
	volume Volume
	// altered says that the catalog no longer describes the family.
	altered bool
	routed  bool // rows arrive through its root
	sized   bool
	all     *receivers
}

type builder struct {
	in      Input
	graph   *Graph
	dialect sqltext.Dialect

	database       resource
	allRows        resource // which user code may read
	generatedNames resource // of constraints that the server adds to partitions
	largeObjects   resource
	sequences      resource      // which rows may draw from
	tables         []tableState  // by the table's number
	families       []familyState // by the number of the first member

	facts      *itemFacts   // of the item at hand
	indexed    []*itemFacts // of those that make an index
	indexes    map[sqltext.Name]*catalog.Table
	placed     map[int]placement // by dump id, for each that some item depends on
	early      map[int][]*Step   // steps that -L put before the entry they depend on
	pure       map[int]bool      // see readsOnlyWhatItNames
	lastStream *Step
	keyedRows  []*Volume // that foreign keys check
	// reloads are the loads that get a second chance after lastTableData.
	reloads       []*Step
	lastTableData *selection.Item

	serial        bool // every step is a barrier
	stale         bool // unknown SQL has run since the catalog was read
	eventTriggers bool
	// lateViews goes through all databases of a script, and most never ask.
	lateViews func() bool
}

type placement struct {
	step *Step
	uses uses
}

// New plans everything after pre-data.
func New(in Input) *Graph {
	in.Items = referencedFirst(in)
	b := &builder{
		in: in, serial: in.Policy.Jobs == 1, dialect: in.Generator.Dialect(), eventTriggers: in.Catalog.EventTriggers,
		graph:  &Graph{Unsized: map[*catalog.Table][]*Volume{}, LockCount: largeObjectLanes(in.LockSlots)},
		tables: make([]tableState, in.Catalog.Count), families: make([]familyState, in.Catalog.Count),
		placed: map[int]placement{}, early: map[int][]*Step{}, pure: map[int]bool{},
	}
	b.lateViews = sync.OnceValue(func() bool { return slices.ContainsFunc(in.Selection.Items, isLateView) })
	for _, it := range in.Items {
		if it.Kind == kind.TableData && it.HasStream() {
			b.lastTableData = it
		}
		for _, id := range it.Dependencies {
			b.placed[id] = placement{}
		}
	}
	facts := readItems(&in)
	for i := range facts {
		b.foresee(&facts[i])
	}
	analyzed := !in.Load.Analyze
	for i, it := range in.Items {
		if i > 0 && it.Pass != selection.MainPass && in.Items[i-1].Pass == selection.MainPass {
			b.addEarlyRefreshes(in.Items[i:])
		}
		if it.Pass != selection.MainPass && !analyzed {
			b.addAnalyzes()
			analyzed = true
		}
		b.facts = &facts[i]
		if Defines(it) && !b.done(IDOf(Define, it)) {
			b.addDefinition(it)
		}
		if it.HasStream() && !b.done(IDOf(Load, it)) {
			b.addLoad(it)
		}
		if it == b.lastTableData {
			b.addReloads()
		}
	}
	if !analyzed {
		b.addAnalyzes()
	}
	if in.Load.Analyze {
		b.addViewAnalyzes()
	}
	return b.graph
}

func (b *builder) done(id ID) bool {
	return b.in.Done != nil && b.in.Done(id)
}

// foresee notes what an entry will add to a table.
func (b *builder) foresee(facts *itemFacts) {
	t, other, shape := facts.table, facts.other, facts.shape
	if t == nil || shape.Kind == stmt.Unknown {
		return
	}
	state := b.table(t)
	if shape.Kind == stmt.Index || shape.Kind == stmt.Key {
		state.indexes++
		b.indexed = append(b.indexed, facts)
	}
	if shape.Kind != stmt.Index {
		state.constraints = append(state.constraints, shape.Name)
	}
	if other != nil && shape.Kind == stmt.ForeignKey {
		state.references, b.table(other).referenced = append(state.references, other), true
	}
}

// tableOfIndex returns nil for an index that no item creates. Many archives never ask.
func (b *builder) tableOfIndex(index sqltext.Name) *catalog.Table {
	if b.indexes == nil {
		b.indexes = make(map[sqltext.Name]*catalog.Table, len(b.indexed))
		for _, facts := range b.indexed {
			b.indexes[sqltext.Name{Schema: facts.table.Name.Schema, Name: facts.shape.Name}] = facts.table
		}
	}
	return b.indexes[index]
}

func (b *builder) table(t *catalog.Table) *tableState { return &b.tables[t.Number] }

func (b *builder) family(t *catalog.Table) *familyState {
	return &b.families[t.Family.Members[0].Number]
}

// add places a step. If known is false, its reach is unknown and it is a barrier.
func (b *builder) add(step *Step, all uses, known bool) {
	step.Barrier = !known || b.serial
	step.UnderEventTriggers = b.eventTriggers
	if step.Barrier {
		all, step.Claims = uses{{&b.database, exclusive}}, nil
	} else if step.Action == Build {
		all.add(&b.database, inPass+mode(selection.MainPass))
	} else {
		all.add(&b.database, inPass+mode(step.Item.Pass))
	}
	b.graph.place(step, all)
	if step.Barrier || step.Action == Analyze {
		return
	}
	for _, id := range step.Item.Dependencies {
		if on := b.placed[id]; on.step != nil {
			link(on.step, step)
		} else if later := b.in.Selection.ByID(id); later != nil && later.Section != archive.PreData {
			b.early[id] = append(b.early[id], step)
		}
	}
	for _, first := range b.early[step.Item.DumpID] {
		if first != step {
			link(first, step)
		}
	}
	if _, needed := b.placed[step.Item.DumpID]; needed {
		b.placed[step.Item.DumpID] = placement{step, all}
	}
}

// useTable records a use of one table. A statement on a parent reaches the whole family.
func (b *builder) useTable(step *Step, all *uses, t *catalog.Table, as mode) {
	if t.IsParent {
		all.add(&b.family(t).order, exclusive)
		step.Locks += entryLocks * len(t.Family.Members)
		return
	}
	b.useOnly(all, t, as)
}

func (b *builder) useOnly(all *uses, t *catalog.Table, as mode) {
	if len(t.Family.Members) > 1 {
		all.add(&b.family(t).order, asMember)
	}
	all.add(&b.table(t).order, as)
}

func (b *builder) claim(step *Step, t *catalog.Table, exclusive bool) {
	b.claimLock(step, &b.table(t).lock, exclusive)
}

// claimReads is shared by the validations against a table, and exclusive for ACCESS EXCLUSIVE.
func (b *builder) claimReads(step *Step, t *catalog.Table, exclusive bool) {
	if state := b.table(t); state.referenced {
		b.claimLock(step, &state.readLock, exclusive)
	}
}

func (b *builder) claimLock(step *Step, lock *lockNumber, exclusive bool) {
	if *lock == 0 {
		b.graph.LockCount++
		*lock = lockNumber(b.graph.LockCount)
	}
	step.Claims = append(step.Claims, Claim{int(*lock) - 1, exclusive})
}
