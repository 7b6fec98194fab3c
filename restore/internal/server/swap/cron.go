package swap

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// RefuseTiedExtension stops a dump that could never be restored under the new database's name.
func RefuseTiedExtension(dump Dump) error {
	if !slices.ContainsFunc(dump.Items, func(it *selection.Item) bool { return it.Kind == kind.Extension && it.Schema && it.Tag == "pg_cron" }) {
		return nil
	}
	return diag.Refusef("pg_cron can be created only in the database that cron.database_name names, and --swap restores under another name; " +
		"leave out --swap, or pass --exclude-extension=pg_cron -N cron, and create the extension and its jobs after the swap")
}
