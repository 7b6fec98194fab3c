package ddl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// spareLargeObjects is for rows that are put back. It takes out of a task whatever would create
// a large object that the target has, or change its owner, its grants, its comment or its label.
func (d *Definer) spareLargeObjects(r *task.Runner, t *task.Task) error {
	switch it := t.Step.Item; it.Kind {
	case kind.Blob, kind.BlobMetadata:
		if !it.Rows.OnlyMissing {
			return nil
		}
		if err := d.findExistingObjects(r, t); err != nil {
			return err
		}
	case kind.ACL, kind.Comment, kind.SecurityLabel:
	default:
		return nil
	}
	if !d.Journal.KeepsAnyObject() {
		return nil
	}
	t.Condensed = nil
	t.Statements = slices.DeleteFunc(t.Statements, func(st task.Statement) bool {
		return d.Journal.KeepsObject(stmt.LargeObjectOf(d.Generator.Dialect(), st.Request.SQL))
	})
	return nil
}

// findExistingObjects tells the journal which of a task's large objects are there already. A ledger
// learns it first, since a later run could not tell those from the ones that this run has made.
func (d *Definer) findExistingObjects(r *task.Runner, t *task.Task) error {
	var oids []string
	for _, st := range t.Statements {
		if call := stmt.Summarize(d.Generator.Dialect(), st.Request.SQL, "").Call; call.Function == "lo_create" {
			oids = append(oids, strconv.FormatUint(uint64(call.OID()), 10))
		}
	}
	rows, err := r.Session.Query("SELECT oid FROM pg_catalog.pg_largeobject_metadata WHERE oid = ANY ('{" + strings.Join(oids, ",") + "}')")
	if err != nil {
		return fmt.Errorf("could not find out which large objects the target has: %w", err)
	}
	records := make([]ledger.Record, len(rows))
	for i, row := range rows {
		records[i].Key = ledger.KeptObject(t.Step.Item.DumpID, row[0])
		d.Journal.Add(journal.Outcome{Key: records[i].Key, Item: t.Step.Item, Complete: true})
	}
	if len(records) == 0 || !r.Records() {
		return nil
	}
	r.Session.Begin()
	return r.Commit(records...)
}
