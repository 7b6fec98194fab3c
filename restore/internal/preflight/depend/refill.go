package depend

import (
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Refill is a statement that puts rows into one of the target's tables, after another has emptied it.
type Refill struct {
	Table   sqltext.Name
	OID     string
	Columns []string
	Line    int64
}

// targetTable returns the table that a name stands for, if it is the target's own.
func (r *replay) targetTable(name sqltext.Name) *object {
	found := r.find(stmt.Reference{Class: stmt.Tables, Name: name})
	if len(found) == 0 || !found[0].isTable || r.inMovedSchema(found[0].Reference) || name.Schema == "" && r.unknowns.path {
		return nil
	}
	return found[0]
}

func (r *replay) empty(sql string) {
	for _, name := range stmt.ParseEmptying(r.statement.Dialect, sql) {
		if table := r.targetTable(name); table != nil {
			r.emptied[table] = true
		}
	}
}

// load notes the columns that an emptied table must have, unless the statements may have changed it.
func (r *replay) load(sql string) {
	load, ok := stmt.ParseLoad(r.statement.Dialect, sql)
	table := r.targetTable(load.Table)
	if !ok || !r.emptied[table] || r.provided[load.Table.Name] || r.unknowns.everything {
		return
	}
	refill := Refill{Table: table.Name, OID: table.node.object.OID, Line: r.statement.Line}
	for _, column := range load.Columns {
		if !r.columns[column] && !r.provided[column] && len(column) < maxNameBytes {
			refill.Columns = append(refill.Columns, column)
		}
	}
	r.outcome.Refills = append(r.outcome.Refills, refill)
}
