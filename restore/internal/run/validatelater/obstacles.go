package validatelater

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// obstacles is what keeps a later VALIDATE from giving the key that the archive describes.
type obstacles struct {
	oldServer bool
	// keyedFamilies have a key on a partitioned table. On an old server, that adopts only partitions' keys that are valid.
	keyedFamilies map[*catalog.Family]bool
	// forced holds the OIDs of the tables whose policies would hide rows from this user's VALIDATE.
	forced map[string]bool
}

const forcedSQL = `SELECT oid FROM pg_catalog.pg_class WHERE relforcerowsecurity
AND NOT (SELECT rolsuper OR rolbypassrls FROM pg_catalog.pg_roles WHERE rolname = current_user)`

func readObstacles(q catalog.Querier, in graph.Input) (obstacles, error) {
	o := obstacles{oldServer: in.Catalog.Major < graph.NotValidOnPartitionsSince, keyedFamilies: map[*catalog.Family]bool{}}
	for _, it := range in.Items {
		if it.Kind != kind.FKConstraint {
			continue
		}
		t := in.Catalog.Tables[stmt.ParseShape(in.Generator.Dialect(), it.Defn, it.Namespace.String).Table]
		if t != nil && t.Kind == catalog.Partitioned {
			o.keyedFamilies[t.Family] = true
		}
	}
	var err error
	o.forced, err = catalog.Names(q, forcedSQL)
	return o, err
}

// against returns why a key must be validated now, or "".
func (o obstacles) against(k key) string {
	if o.oldServer && (o.keyedFamilies[k.table.Family] || k.other.Kind == catalog.Partitioned) {
		return fmt.Sprintf("before PostgreSQL %d, a key from or to a partitioned table cannot be validated later", graph.NotValidOnPartitionsSince)
	}
	for _, t := range []*catalog.Table{k.table, k.other} {
		for _, checked := range graph.WithPartitions(t) {
			if o.forced[checked.OID] {
				return "FORCE ROW LEVEL SECURITY would hide rows from a later check by this user"
			}
		}
	}
	return ""
}
