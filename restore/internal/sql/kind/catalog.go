package kind

// CatalogOID returns the OID of the system catalog that holds the objects of a kind, or 0
// for a kind that no statement drops. An archive states it for each entry, and plain SQL does not.
func (k Kind) CatalogOID() uint32 { return catalogOIDs[k] }

var catalogOIDs = map[Kind]uint32{
	Table: 1259, View: 1259, MaterializedView: 1259, ForeignTable: 1259, Sequence: 1259, Index: 1259,
	Type: 1247, Domain: 1247, Function: 1255, Procedure: 1255, Aggregate: 1255,
	Constraint: 2606, FKConstraint: 2606, CheckConstraint: 2606, Default: 2604,
	Trigger: 2620, Rule: 2618, Policy: 3256, Statistics: 3381, EventTrigger: 3466,
	Schema: 2615, Extension: 3079, Database: 1262, Collation: 3456, Conversion: 2607,
	Operator: 2617, OperatorClass: 2616, OperatorFamily: 2753, AccessMethod: 2601,
	Cast: 2605, Transform: 3576, ProceduralLanguage: 2612,
	TextSearchConfiguration: 3602, TextSearchDictionary: 3600, TextSearchParser: 3601, TextSearchTemplate: 3764,
	ForeignDataWrapper: 2328, Server: 1417, UserMapping: 1418,
	Publication: 6104, PublicationTable: 6106, PublicationTablesInSchema: 6237, Subscription: 6100,
}
