package load

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
)

const (
	enterReplica = "SET session_replication_role = replica;"
	leaveReplica = "RESET session_replication_role;"
)

// asReplica puts a change of session_replication_role in the place of the
// statement that switches a table's triggers, if the role may not run that.
func (l *Loader) asReplica(it *selection.Item, statements []sqlgen.Statement, change string) []sqlgen.Statement {
	for i := range statements {
		if statements[i].Kind == sqlgen.Trigger && l.cfg.AsReplica[it.Relation()] {
			statements[i].SQL = change
		}
	}
	return statements
}
