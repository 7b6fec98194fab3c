package ddl

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/run/task"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// condense returns fewer statements that have the same effect if all succeed,
// or nil. ownsIt says that the session's user is the entry's owner.
func condense(it *selection.Item, statements []task.Statement, ownsIt bool) []task.Statement {
	if it.Kind != kind.Table && it.Kind != kind.Blob && it.Kind != kind.BlobMetadata {
		return nil
	}
	var fewer []task.Statement
	for _, st := range statements {
		switch {
		case st.Kind == sqlgen.Owner && ownsIt:
		case it.Kind != kind.BlobMetadata || !isDefinition(st):
			fewer = append(fewer, st)
		case !slices.ContainsFunc(fewer, isDefinition):
			sql, ok := createObjects(it.Defn)
			if !ok {
				return nil
			}
			fewer = append(fewer, task.SQL(sql, sqlgen.Definition))
		}
	}
	return fewer
}

// createObjects returns one statement that creates the large objects in a list of OIDs.
func createObjects(list string) (sql string, ok bool) {
	oids := strings.Fields(list)
	for _, oid := range oids {
		if _, err := strconv.ParseUint(oid, 10, 32); err != nil {
			return "", false
		}
	}
	return "SELECT pg_catalog.count(pg_catalog.lo_create(o)) FROM pg_catalog.unnest('{" + strings.Join(oids, ",") + "}'::pg_catalog.oid[]) o", true
}
