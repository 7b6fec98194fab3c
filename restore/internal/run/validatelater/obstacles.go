package validatelater

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// obstacles is what keeps a later VALIDATE from giving the key that the archive describes.
type obstacles struct {
	oldServer bool
	// keyedFamilies have a key on a partitioned table. On an old server, that adopts only partitions' keys that are valid.
	keyedFamilies map[*catalog.Family]bool
	// forced holds the OIDs of the tables whose policies would hide rows from this user's VALIDATE.
	forced map[string]bool
	// hypertables holds those of TimescaleDB, with their chunks.
	hypertables map[*catalog.Family]bool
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
	o.hypertables = findHypertables(in.Catalog)
	var err error
	o.forced, err = catalog.Names(q, forcedSQL)
	return o, err
}

// findHypertables goes by inheritance, since TimescaleDB's own catalog is among the data that is yet to be loaded.
// Chunks may be in any schema, so in such a database every family that is not partitioned counts.
func findHypertables(cat *catalog.Catalog) map[*catalog.Family]bool {
	if cat.Tables[sqltext.Name{Schema: "_timescaledb_catalog", Name: "hypertable"}] == nil {
		return nil
	}
	found := map[*catalog.Family]bool{}
	for _, t := range cat.Tables {
		if t.IsParent && t.Kind == catalog.Ordinary {
			found[t.Family] = true
		}
	}
	return found
}

// against returns why a key must be validated now, or "".
func (o obstacles) against(k key) string {
	if o.oldServer && (o.keyedFamilies[k.table.Family] || k.other.Kind == catalog.Partitioned) {
		return fmt.Sprintf("before PostgreSQL %d, a key from or to a partitioned table cannot be validated later", graph.NotValidOnPartitionsSince)
	}
	if o.hypertables[k.table.Family] || o.hypertables[k.other.Family] {
		return "TimescaleDB cannot validate a key from or to a hypertable later"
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
