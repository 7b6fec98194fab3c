package depend

import "github.com/pgrush/pgrush/restore/internal/kind"

// ClassOf returns the OID of the system catalog that holds the objects of a kind, or 0
// for a kind that no statement drops. An archive states it for each entry, and plain SQL does not.
func ClassOf(k kind.Kind) uint32 { return classes[k] }

var classes = map[kind.Kind]uint32{
	kind.Table: 1259, kind.View: 1259, kind.MaterializedView: 1259, kind.ForeignTable: 1259, kind.Sequence: 1259, kind.Index: 1259,
	kind.Type: 1247, kind.Domain: 1247, kind.Function: 1255, kind.Procedure: 1255, kind.Aggregate: 1255,
	kind.Constraint: 2606, kind.FKConstraint: 2606, kind.CheckConstraint: 2606, kind.Default: 2604,
	kind.Trigger: 2620, kind.Rule: 2618, kind.Policy: 3256, kind.Statistics: 3381, kind.EventTrigger: 3466,
	kind.Schema: 2615, kind.Extension: 3079, kind.Database: 1262, kind.Collation: 3456, kind.Conversion: 2607,
	kind.Operator: 2617, kind.OperatorClass: 2616, kind.OperatorFamily: 2753, kind.AccessMethod: 2601,
	kind.Cast: 2605, kind.Transform: 3576, kind.ProceduralLanguage: 2612,
	kind.TextSearchConfiguration: 3602, kind.TextSearchDictionary: 3600, kind.TextSearchParser: 3601, kind.TextSearchTemplate: 3764,
	kind.ForeignDataWrapper: 2328, kind.Server: 1417, kind.UserMapping: 1418,
	kind.Publication: 6104, kind.PublicationTable: 6106, kind.PublicationTablesInSchema: 6237, kind.Subscription: 6100,
}
