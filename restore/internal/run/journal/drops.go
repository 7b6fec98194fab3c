package journal

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// nothingToDrop holds the SQLSTATEs of a table, schema or database that is not there.
var nothingToDrop = []string{"42P01", "3F000", "3D000"}

// DropFailure returns why the server kept a table or a database that --clean was to drop.
func (j *Journal) DropFailure(dumpID int) (diag.Failure, bool) {
	drop, _ := j.Find(KeyOf(graph.ID{Action: graph.Drop, DumpID: dumpID}))
	return RefusalToDrop(drop.Failures)
}

// RefusalToDrop returns the first failure of a drop that leaves its object there.
func RefusalToDrop(failures []diag.Failure) (diag.Failure, bool) {
	for _, f := range failures {
		if !slices.Contains(nothingToDrop, f.SQLState) {
			return f, true
		}
	}
	return diag.Failure{}, false
}

// OldTableStayed reports whether a data entry's rows would go into a table that --clean failed to drop.
func (j *Journal) OldTableStayed(data *selection.Item) bool {
	if data.Kind != kind.TableData || len(data.Dependencies) == 0 {
		return false
	}
	// A later drop may have taken the table along, and then it was created anew.
	table, _ := j.Find(KeyOf(graph.ID{Action: graph.Define, DumpID: data.Dependencies[0]}))
	_, failed := j.DropFailure(data.Dependencies[0])
	return table.Undefined && (failed || j.ScriptFailedToDrop(data.Relation()))
}

// ScriptFailedToDrop reports whether the server refused the statement with which a plain dump drops a table.
func (j *Journal) ScriptFailedToDrop(table sqltext.Name) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.undropped[table] || j.undropped[sqltext.Name{Name: table.Name}]
}

// noteScriptDrop goes by name, since in a plain dump a drop is an entry apart from its table's.
func (j *Journal) noteScriptDrop(o *Outcome) {
	if _, refused := RefusalToDrop(o.Failures); !refused || o.Item == nil || o.Item.Text == nil {
		return
	}
	var tables []sqltext.Name
	if o.Item.Desc == "DROP TABLE" {
		tables = append(tables, o.Item.Relation())
	} else if drop, _ := stmt.ParseDrop(psql.DefaultDialect(), o.Item.Defn); drop.Type == "TABLE" && o.Item.Kind == kind.Unknown {
		tables = drop.Names
	}
	for _, table := range tables {
		if j.undropped == nil {
			j.undropped = map[sqltext.Name]bool{}
		}
		j.undropped[table] = true
	}
}

// OldTableFailure reports the data of a table for which OldTableStayed holds.
func OldTableFailure(table string) diag.Failure {
	return diag.Failure{
		Message:  "table " + table + " could not be dropped, so it keeps its old rows and its data was not loaded",
		Hint:     "Remove what kept --clean from dropping it, and restore it again.",
		DataLost: true,
	}
}
