package selection

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// ViaRootMark starts the defn of table data that is loaded through its partition root.
const ViaRootMark = "-- load via partition root "

// rules applies the options to one entry after another. The order of its tests
// matters: a name counts as matched only by an entry that passed the earlier ones.
type rules struct {
	*Options
	sel    *Selection
	listed map[int]bool // the dump ids in List
	// names holds, per kind, each name given and whether it has matched.
	names    [nameKinds]map[string]bool
	excluded map[string]bool
	byType   bool // any of -t, -I, -P and -T
}

func newRules(opts *Options, sel *Selection) *rules {
	r := &rules{Options: opts, sel: sel, listed: map[int]bool{}, excluded: map[string]bool{}}
	for nameKind, given := range opts.given() {
		r.names[nameKind] = make(map[string]bool, len(given))
		for _, name := range given {
			r.names[nameKind][name] = false
		}
		if NameKind(nameKind) != SchemaName && len(given) > 0 {
			r.byType = true
		}
	}
	for _, id := range opts.List {
		r.listed[id] = true
	}
	for _, name := range opts.ExcludeSchemas {
		r.excluded[name] = true
	}
	return r
}

func (o *Options) given() [nameKinds][]string {
	return [...][]string{o.Schemas, o.Tables, o.Indexes, o.Functions, o.Triggers}
}

func (r *rules) judge(it *Item, section archive.Section) {
	switch {
	case it.IsDatabase():
		it.Schema = r.Create
	case isSetting(it), inLedger(it), r.classExcluded(it):
	case len(r.Sections) > 0 && !slices.Contains(r.Sections, section):
	case r.UseList && !r.listed[it.DumpID]:
	case r.picked(it):
		r.assignWanted(it)
	}
}

func isSetting(it *Item) bool {
	return it.Kind == kind.Encoding || it.Kind == kind.StdStrings || it.Kind == kind.SearchPath
}

// isAnnotation reports whether the entry only describes another one.
func isAnnotation(it *Item) bool {
	return it.Kind == kind.ACL || it.Kind == kind.Comment || it.Kind == kind.SecurityLabel || it.Kind == kind.StatisticsData
}

// IsAboutDatabase reports whether an archive's entry is one that only --create restores.
func (it *Item) IsAboutDatabase() bool {
	return it.IsDatabase() || isAnnotation(it) && it.Kind != kind.StatisticsData && strings.HasPrefix(it.Tag, "DATABASE ")
}

func inLedger(it *Item) bool {
	return it.Namespace.String == LedgerSchema ||
		it.Kind == kind.Schema && it.Tag == LedgerSchema ||
		isAnnotation(it) && (it.Tag == "SCHEMA "+LedgerSchema || it.Tag == `SCHEMA "`+LedgerSchema+`"`)
}

func (r *rules) classExcluded(it *Item) bool {
	onExcluded := func() bool {
		return r.NoPublications && strings.HasPrefix(it.Tag, "PUBLICATION") ||
			r.NoSubscriptions && strings.HasPrefix(it.Tag, "SUBSCRIPTION")
	}
	switch it.Kind {
	case kind.StatisticsData, kind.ExtendedStatisticsData:
		return r.NoStatistics
	case kind.Comment:
		return r.NoComments || r.NoPolicies && strings.HasPrefix(it.Tag, "POLICY") || onExcluded()
	case kind.SecurityLabel:
		return r.NoSecurityLabels || onExcluded()
	case kind.Policy, kind.RowSecurity:
		return r.NoPolicies
	case kind.Publication, kind.PublicationTable, kind.PublicationTablesInSchema:
		return r.NoPublications
	case kind.Subscription:
		return r.NoSubscriptions
	}
	return r.NoPrivileges && it.IsACL()
}

// picked applies the options that name objects.
func (r *rules) picked(it *Item) bool {
	statistics := it.Kind == kind.StatisticsData
	if isAnnotation(it) && !statistics {
		if it.IsAboutDatabase() {
			return r.Create
		}
		if it.Standalone { // as an object outside all schemas would be
			return !r.byType && len(r.Schemas) == 0
		}
		selective := r.byType || len(r.Schemas) > 0 || len(r.ExcludeSchemas) > 0
		return !selective || r.parentWanted(it)
	}
	ns := it.Namespace
	if len(r.Schemas) > 0 && (!ns.Valid || !r.match(SchemaName, ns.String)) {
		return false
	}
	if ns.Valid && r.excluded[ns.String] {
		return false
	}
	if !r.byType {
		return true
	}
	if statistics {
		// The relation's name counts even when its own entry is left out, as under --statistics-only.
		return slices.ContainsFunc(it.Dependencies, func(id int) bool {
			relation := r.sel.ByID(id)
			return relation != nil && r.named(relation)
		})
	}
	return r.named(it)
}

func (r *rules) named(it *Item) bool {
	nameKind, named := nameKindOf(it.Kind)
	return named && r.match(nameKind, it.Tag)
}

func (r *rules) parentWanted(it *Item) bool {
	return slices.ContainsFunc(it.Dependencies, func(id int) bool {
		parent := r.sel.ByID(id)
		return parent != nil && parent.Kind != kind.ACL && parent.Wanted()
	})
}

func (r *rules) match(nameKind NameKind, name string) bool {
	_, given := r.names[nameKind][name]
	if given {
		r.names[nameKind][name] = true
	}
	return given
}

func (r *rules) assignWanted(it *Item) {
	if it.Kind == kind.StatisticsData || it.Kind == kind.ExtendedStatisticsData {
		it.Statistics = true
		return
	}
	sqlIsData := !it.HadDumper && defnIsData(it)
	hasDefn := it.Defn != "" && !strings.HasPrefix(it.Defn, ViaRootMark)
	it.Data = !r.NoData && (it.HadDumper || sqlIsData)
	it.Schema = !r.NoSchema && hasDefn && !sqlIsData
}

func defnIsData(it *Item) bool {
	switch it.Kind {
	case kind.SequenceSet, kind.Blob, kind.BlobMetadata:
		return true
	}
	return isAnnotation(it) && strings.HasPrefix(it.Tag, "LARGE OBJECT")
}

// finish follows the last entry.
func (r *rules) finish() error {
	r.sel.Unmatched = r.unmatched()
	if r.StrictNames && len(r.sel.Unmatched) > 0 {
		return &NotFoundError{r.sel.Unmatched[0]}
	}
	return nil
}

func (r *rules) unmatched() []Name {
	var names []Name
	for nameKind, given := range r.given() {
		for _, name := range given {
			if !r.names[nameKind][name] {
				r.names[nameKind][name] = true // report a repeated name once
				names = append(names, Name{NameKind(nameKind), name})
			}
		}
	}
	return names
}
