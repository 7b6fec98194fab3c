package graph

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// expandRefresh lets a materialized view fill while foreign keys validate. Its
// own place is after the grants, which wait for everything. If the early refresh
// fails for want of one, the archive's statement still runs there.
func expandRefresh(it *selection.Item) *Expansion {
	return &Expansion{Method: MethodSQL, Substeps: []Substep{{SQL: it.Defn, Doing: "starting early on"}}}
}

// addEarlyRefreshes ends the main pass. It goes through the items that follow,
// up to the first that could change what a later refresh sees or may read.
func (b *builder) addEarlyRefreshes(rest []*selection.Item) {
	// ANALYZE is meant to come first, and policies may call any function.
	if len(b.keyedRows) == 0 || !slices.ContainsFunc(rest, isRefresh) || b.lateViews() || b.in.Load.Analyze || b.in.Generator.Options().EnableRowSecurity {
		return
	}
	var prerequisites *Step
	for _, it := range rest {
		if it.IsACL() && !b.mayRevokeReading(it) || it.Kind == kind.StatisticsData {
			continue
		}
		view := b.in.Catalog.Tables[it.Relation()]
		if it.Kind != kind.MaterializedViewData || view == nil || !view.QueryIsFixed || !b.in.Created[view.Name] {
			return
		}
		refresh := &Step{Item: it, Table: view, Expansion: expandRefresh(it), Shape: &noShape}
		build := b.newBuild(refresh, 0, b.keyedRows...)
		if build == nil || b.done(IDOf(Define, it)) {
			continue
		}
		if prerequisites == nil {
			prerequisites = b.graph.join(slices.DeleteFunc(slices.Clone(b.graph.Steps), cannotMatterToAQuery))
		}
		b.addAfter(build, []*Step{prerequisites})
	}
}

// cannotMatterToAQuery leaves out no index, since a query may take far longer without one.
func cannotMatterToAQuery(step *Step) bool {
	return step.Action == Join || slices.Contains([]kind.Kind{kind.FKConstraint, kind.Trigger, kind.Comment, kind.SecurityLabel}, step.Item.Kind)
}

// mayRevokeReading reports an ACL entry after which a refresh might fail that would have worked before.
func (b *builder) mayRevokeReading(it *selection.Item) bool {
	onWhatIsRead := strings.HasPrefix(it.Tag, "TABLE ") || strings.HasPrefix(it.Tag, "COLUMN ") || it.Namespace.String == "pg_catalog"
	if !onWhatIsRead && b.in.Catalog.Superuser {
		return false
	}
	return stmt.Revokes(b.in.Generator.Dialect(), it.Defn)
}

func isRefresh(it *selection.Item) bool { return it.Kind == kind.MaterializedViewData }
