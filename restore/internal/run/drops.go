package run

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// droppedDatabases returns the databases that some items of a connection drop.
func droppedDatabases(c *dump.Database, items ...*selection.Item) (names []string) {
	for _, it := range items {
		if drop, _ := stmt.ParseDrop(c.Generator.Dialect(), it.Defn); drop.Type == "DATABASE" && len(drop.Names) == 1 {
			names = append(names, drop.Names[0].Name)
		}
	}
	return names
}

// noteKeptDatabases remembers the databases that a run failed to drop.
func (r *Restore) noteKeptDatabases(c *dump.Database, results journal.Results) {
	for _, o := range results.Failed {
		if failure, refused := journal.RefusalToDrop(o.Failures); refused && o.Item != nil {
			for _, name := range droppedDatabases(c, o.Item) {
				r.kept[name] = failure.Message
			}
		}
	}
}

// avoidKept keeps a dump's entries out of the database that it was to replace.
func (r *Restore) avoidKept(c *dump.Database, reason string) error {
	message := fmt.Sprintf(`database "%s" could not be dropped`, c.Generator.Encoding().ToUTF8(c.Name))
	if !r.cfg.Dump.About().Cluster {
		return diag.Refusef("line %d: %s, so nothing was restored into it: %s", c.Line, message, reason)
	}
	return r.leaveOut(c, message, reason)
}
