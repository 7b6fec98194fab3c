package rewrite

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/mask"
	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Options are the user's, in UTF-8.
type Options struct {
	Select         selection.Options
	Roles          map[string]string
	Exclude        subset.Patterns
	WithDependents bool
	IntoSchema     string
	Rows           selection.RowFilter
	// Masks is nil without any.
	Masks *mask.Set
	// NoteLeftOut asks for a warning about what -t leaves out.
	NoteLeftOut bool

	// AskTarget, if set, describes the tables of a database. The one that the user names has no name here.
	AskTarget func(database string) (Target, error)
	// Ask is set with it, and runs any query there.
	Ask func(database, sql string) ([][]string, error)
	// OnlyReads says that nothing will be restored or scripted, and Scripts that the result is a script.
	OnlyReads, Scripts bool
	// Compares says that -t brings the children of a table, and nothing that they need, and that an exclusion takes nothing else with it.
	Compares bool

	Warn func(message, hint string)
}

// PicksDependents reports whether tables come with their dependents, which takes all entries of a database at once.
func (o *Options) PicksDependents() bool { return o.WithDependents || o.IntoSchema != "" }

// AddsToTarget reports whether the user wants rows or a copy beside what the target has.
func (o *Options) AddsToTarget() bool { return o.IntoSchema != "" || o.Rows != selection.RowFilter{} }

// Excludes reports whether there is any pattern.
func (o *Options) Excludes() bool { return len(o.patterns()) > 0 }

func (o *Options) excludesTables() bool { return len(o.Exclude.Tables)+len(o.Exclude.Data) > 0 }

// hidesValues reports whether some tables' values must not reach the target, not even in statistics.
func (o *Options) hidesValues() bool { return o.excludesTables() || o.Masks != nil }

// narrowsStatistics reports whether those that quote rows which -t or -n pass over are left out.
// pg_restore keeps them, and so does pgrush while it is given none of its own options.
func (o *Options) narrowsStatistics() bool {
	return len(o.Select.Tables)+len(o.Select.Schemas) > 0 && (o.Excludes() || o.PicksDependents() || o.AddsToTarget() || len(o.Roles) > 0 || o.Masks != nil)
}

func (o *Options) prunesStatistics() bool {
	return o.hidesValues() || len(o.Select.ExcludeSchemas) > 0 || o.narrowsStatistics()
}

func (o *Options) patterns() []*subset.Pattern {
	return slices.Concat(o.Exclude.Tables, o.Exclude.Data, o.Exclude.Extensions)
}

// Refiner refines the entries of one dump.
type Refiner struct {
	Options
	databases []*Database
}

// Database refines the entries of one of a dump's databases.
type Database struct {
	opts       *Options
	gen        *sqlgen.Generator
	ix         *objects.Index
	roles      *Roles
	exclusion  *subset.Exclusion
	children   *subset.Children
	statistics *subset.Statistics
	masks      *mask.Database // nil without any
	kinship    kinship
	named      func(sqltext.Name) bool // by -t, -n and -N
	picked     objects.Set             // nil unless an option picks children
	name       string
	rows       selection.RowFilter
	schema     string
	sequences  subset.Sequences
}

// Database starts on a database, whose statements gen makes. Its name is empty for the one that the user names.
func (r *Refiner) Database(name string, gen *sqlgen.Generator) (*Database, error) {
	db := &Database{name: name, opts: &r.Options, gen: gen, ix: objects.NewIndex(gen.Dialect()), rows: r.Rows}
	db.exclusion = subset.NewExclusion(db.ix, r.Exclude)
	db.exclusion.SparesOthers = r.Compares
	db.named = subset.NamedBy(r.Select, true)
	db.statistics = subset.NewStatistics(db.ix, db.hidesValuesOf, db.isUnselected, r.hidesValues() || r.narrowsStatistics())
	db.children = subset.NewChildren(db.ix, db.request())
	db.startMasks()
	var err error
	if db.roles, err = NewRoles(gen.Dialect(), r.Roles); err != nil {
		return nil, err
	}
	if db.schema, err = db.spell("--into-schema", r.IntoSchema); err != nil {
		return nil, err
	}
	if db.rows.Where, err = db.spell("--where", r.Rows.Where); err != nil {
		return nil, err
	}
	r.databases = append(r.databases, db)
	return db, nil
}

// AddPromises tells the check of a script's own SQL what is excluded or masked.
func (db *Database) AddPromises(p *subset.Promises) {
	if db.opts.Excludes() {
		p.Exclusion = db.exclusion
	}
	if db.masks != nil {
		p.IsMasked = db.masks.Reaches
	}
}

func (db *Database) request() subset.Request {
	return subset.Request{Select: db.opts.Select, Generator: db.gen, Excluded: db.exclusion.Tables, Copy: db.opts.IntoSchema != "", WithoutNeeds: db.opts.Compares}
}

func (db *Database) losesRows(name sqltext.Name) bool {
	return db.exclusion.LosesRows(name) || slices.Contains(db.opts.Select.ExcludeSchemas, name.Schema)
}

func (db *Database) isUnselected(name sqltext.Name) bool {
	return db.opts.narrowsStatistics() && !db.named(name) && !db.picked[name]
}

func (db *Database) spell(option, text string) (string, error) {
	spelled, ok := db.gen.Encoding().FromUTF8(text)
	if !ok {
		return "", diag.Refusef("the dump's encoding, %s, cannot spell the value of %s; use ASCII", db.gen.Encoding().Name(), option)
	}
	return spelled, nil
}

// Refine changes the next entries. The first call must bring all of pre-data.
func (db *Database) Refine(items []*selection.Item) error {
	db.noteDataOnly(items)
	for _, role := range db.roles.SparePasswords(items) {
		db.opts.Warn(fmt.Sprintf("role %q does not get the dump's password, whose MD5 hash works only under the old name", role), `set one with psql's \password`)
	}
	for _, it := range items {
		if err := db.refineAlone(it); err != nil {
			return err
		}
	}
	if db.opts.Excludes() || db.opts.FollowsFamilies() || db.opts.NoteLeftOut || db.opts.prunesStatistics() {
		if err := db.refineTogether(db.ix.Add(items)); err != nil {
			return err
		}
	}
	// Statistics describe all of the dump's rows. A table that the run does not create has its own.
	if db.rows.Where != "" || db.rows.OnlyMissing && db.opts.Select.NoSchema {
		for _, it := range items {
			it.Statistics = false
		}
	}
	return nil
}

// refineTogether does what depends on the tables that entries belong to.
func (db *Database) refineTogether(batch []*objects.Object) (err error) {
	if err := db.learnFamilies(batch); err != nil {
		return err
	}
	db.aliasRows(batch)
	db.exclusion.Match(batch)
	var picked *subset.Picked
	switch {
	case db.opts.PicksDependents():
		picked, err = subset.WithDependents(db.ix, db.request())
	case db.opts.picksChildren():
		picked, err = db.children.Pick(batch)
	}
	if err != nil {
		return err
	}
	if picked != nil {
		db.picked = picked.Tables
	}
	if err := cmp.Or(db.exclude(batch), db.checkHypertables(batch), db.mask(batch)); err != nil || picked == nil {
		return err
	}
	db.spareSequences(picked.Own)
	if db.schema != "" {
		err = db.move(picked)
	} else {
		err = db.checkScriptable(picked.Own)
	}
	if err != nil {
		return err
	}
	db.warnOf(picked.Detached, "comes without its parent, so it is not attached")
	db.warnOf(picked.Parents, "is created without its rows if the target lacks it, because a selected table inherits from it")
	return picked.Guard(db.gen)
}

// refineAlone does what needs no other entry.
func (db *Database) refineAlone(it *selection.Item) error {
	if err := db.filterRows(it); err != nil {
		return err
	}
	if len(db.opts.Roles) == 0 {
		return nil
	}
	return db.roles.Map(it)
}

func (db *Database) exclude(batch []*objects.Object) error {
	db.warnOf(db.exclusion.Apply(batch), "is left out, because it refers to excluded tables or data")
	if db.opts.prunesStatistics() {
		db.statistics.Apply(batch)
	}
	statements := db.gen.Options()
	return cmp.Or(db.exclusion.CheckDrops(batch, statements.Clean && !statements.Create), subset.CheckRouted(db.ix, batch, db.losesRows))
}

func (db *Database) move(picked *subset.Picked) error {
	if err := Move(db.ix, picked.Own, db.schema); err != nil {
		return err
	}
	db.warnOf(picked.Ties, "is left out of the copy")
	first := slices.IndexFunc(picked.Own, func(o *objects.Object) bool { return o.IsRelation() && o.Item.Schema })
	if first >= 0 {
		picked.Own[first].Item.CreateSchemaFirst(subset.CreateSchema(db.ix.Dialect, db.schema))
	}
	return nil
}

func (db *Database) warnOf(entries []*objects.Object, what string) {
	for _, o := range entries {
		db.opts.Warn(db.ix.Describe(o)+" "+what, "")
	}
}

// Finish follows the last entry. It warns of names that were of no use; under StrictNames a pattern is an error.
func (r *Refiner) Finish() error {
	if r.Masks != nil {
		if err := r.Masks.CheckMatched(); err != nil {
			return err
		}
	}
	for _, db := range r.databases {
		if err := db.checkStrangers(); err != nil {
			return err
		}
	}
	for _, p := range r.patterns() {
		switch {
		case p.Matched:
		case r.Select.StrictNames:
			return fmt.Errorf("pattern %q matches nothing; -l lists the names in the archive", p.Text)
		default:
			r.Warn(fmt.Sprintf("pattern %q matches nothing", p.Text), "outside double quotes, a pattern counts as lower case; -l lists the names in the archive")
		}
	}
	for _, role := range slices.Sorted(maps.Keys(r.Roles)) {
		if !slices.ContainsFunc(r.databases, func(db *Database) bool { return db.roles.Met[role] }) {
			r.Warn(fmt.Sprintf("the dump does not name role %q", role), "--map-role takes the dump's name first, and compares byte for byte")
		}
	}
	if r.NoteLeftOut {
		r.noteLeftOut()
	}
	return nil
}

// parts names, in the order of the note, what -t leaves out.
var parts = []struct {
	kinds     []kind.Kind
	one, many string
}{
	{[]kind.Kind{kind.Table}, "child table", "child tables"},
	{[]kind.Kind{kind.Sequence}, "sequence", "sequences"},
	{[]kind.Kind{kind.Default}, "default", "defaults"},
	{[]kind.Kind{kind.Constraint, kind.CheckConstraint, kind.FKConstraint}, "constraint", "constraints"},
	{[]kind.Kind{kind.Index}, "index", "indexes"},
	{[]kind.Kind{kind.Trigger}, "trigger", "triggers"},
	{[]kind.Kind{kind.Rule}, "rule", "rules"},
	{[]kind.Kind{kind.RowSecurity}, "row security setting", "row security settings"},
	{[]kind.Kind{kind.Policy}, "policy", "policies"},
	{[]kind.Kind{kind.TableData}, "child table's rows", "child tables' rows"},
	{[]kind.Kind{kind.SequenceSet}, "sequence value", "sequence values"},
}

func (r *Refiner) noteLeftOut() {
	counts := map[kind.Kind]int{}
	for _, db := range r.databases {
		for _, o := range subset.LeftOut(db.ix, r.Select) {
			counts[o.Item.Kind]++
		}
	}
	// Naming a child or a sequence says enough.
	if counts[kind.Table] > 0 {
		delete(counts, kind.TableData)
	}
	if counts[kind.Sequence] > 0 {
		delete(counts, kind.SequenceSet)
	}
	var list []string
	for _, part := range parts {
		n := 0
		for _, k := range part.kinds {
			n += counts[k]
		}
		if n == 1 {
			list = append(list, "1 "+part.one)
		} else if n > 1 {
			list = append(list, fmt.Sprintf("%d %s", n, part.many))
		}
	}
	if len(list) > 0 {
		r.Warn("-t leaves out "+strings.Join(list, ", "), "add --with-dependents to restore them too")
	}
}
