package preflight

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// CheckRestoringMode warns if TimescaleDB would act on its own catalog's rows as they
// arrive. It stands apart from Check, because the user's SQL may set the mode just ahead of the data.
func CheckRestoringMode(q catalog.Querier, items []*selection.Item, sink diag.Sink) error {
	if !HoldsTimescale(items) {
		return nil
	}
	// Where the library is not loaded, the setting is still as it was spelled.
	answers, err := q.Inspect("SELECT lower(current_setting('timescaledb.restoring', true)) IN ('on', 'true', 'yes', '1')")
	if err == nil && answers[0][0][0] != "t" {
		sink.Warn("the archive holds TimescaleDB, and the target is not in restoring mode",
			"create the extension and call timescaledb_pre_restore() in --sql-before, and call timescaledb_post_restore() in --sql-after")
	}
	return err
}

// HoldsTimescale reports whether the items have TimescaleDB's extension or catalog.
func HoldsTimescale(items []*selection.Item) bool {
	return slices.ContainsFunc(items, func(it *selection.Item) bool {
		return it.Kind == kind.Extension && it.Tag == "timescaledb" || it.Namespace.String == "_timescaledb_catalog"
	})
}
