// Package kind gives the entry types of an archive a Go type, so that a
// misspelt one fails to compile.
package kind

import "strings"

// Kind is what an entry holds.
type Kind uint8

// The kinds, named after the descriptions that pg_dump writes.
const (
	// Unknown is a description that this release has not heard of.
	Unknown Kind = iota
	AccessMethod
	ACL
	ACLLanguage
	Aggregate
	Blob
	BlobComments
	BlobMetadata
	Blobs
	Cast
	CheckConstraint
	Collation
	Comment
	Constraint
	Conversion
	Database
	DatabaseProperties
	Default
	DefaultACL
	Domain
	Encoding
	EventTrigger
	ExtendedStatisticsData
	Extension
	FKConstraint
	ForeignDataWrapper
	ForeignTable
	Function
	Index
	IndexAttach
	MaterializedView
	MaterializedViewData
	Operator
	OperatorClass
	OperatorFamily
	Policy
	ProceduralLanguage
	Procedure
	Publication
	PublicationTable
	PublicationTablesInSchema
	RowSecurity
	Rule
	Schema
	SearchPath
	SecurityLabel
	Sequence
	SequenceOwnedBy
	SequenceSet
	Server
	ShellType
	Statistics
	StatisticsData
	StdStrings
	Subscription
	SubscriptionTable
	Table
	TableAttach
	TableData
	TextSearchConfiguration
	TextSearchDictionary
	TextSearchParser
	TextSearchTemplate
	Transform
	Trigger
	Type
	UserMapping
	View
	Warning
)

var descriptions = [...]string{
	AccessMethod:              "ACCESS METHOD",
	ACL:                       "ACL",
	ACLLanguage:               "ACL LANGUAGE",
	Aggregate:                 "AGGREGATE",
	Blob:                      "BLOB",
	BlobComments:              "BLOB COMMENTS",
	BlobMetadata:              "BLOB METADATA",
	Blobs:                     "BLOBS",
	Cast:                      "CAST",
	CheckConstraint:           "CHECK CONSTRAINT",
	Collation:                 "COLLATION",
	Comment:                   "COMMENT",
	Constraint:                "CONSTRAINT",
	Conversion:                "CONVERSION",
	Database:                  "DATABASE",
	DatabaseProperties:        "DATABASE PROPERTIES",
	Default:                   "DEFAULT",
	DefaultACL:                "DEFAULT ACL",
	Domain:                    "DOMAIN",
	Encoding:                  "ENCODING",
	EventTrigger:              "EVENT TRIGGER",
	ExtendedStatisticsData:    "EXTENDED STATISTICS DATA",
	Extension:                 "EXTENSION",
	FKConstraint:              "FK CONSTRAINT",
	ForeignDataWrapper:        "FOREIGN DATA WRAPPER",
	ForeignTable:              "FOREIGN TABLE",
	Function:                  "FUNCTION",
	Index:                     "INDEX",
	IndexAttach:               "INDEX ATTACH",
	MaterializedView:          "MATERIALIZED VIEW",
	MaterializedViewData:      "MATERIALIZED VIEW DATA",
	Operator:                  "OPERATOR",
	OperatorClass:             "OPERATOR CLASS",
	OperatorFamily:            "OPERATOR FAMILY",
	Policy:                    "POLICY",
	ProceduralLanguage:        "PROCEDURAL LANGUAGE",
	Procedure:                 "PROCEDURE",
	Publication:               "PUBLICATION",
	PublicationTable:          "PUBLICATION TABLE",
	PublicationTablesInSchema: "PUBLICATION TABLES IN SCHEMA",
	RowSecurity:               "ROW SECURITY",
	Rule:                      "RULE",
	Schema:                    "SCHEMA",
	SearchPath:                "SEARCHPATH",
	SecurityLabel:             "SECURITY LABEL",
	Sequence:                  "SEQUENCE",
	SequenceOwnedBy:           "SEQUENCE OWNED BY",
	SequenceSet:               "SEQUENCE SET",
	Server:                    "SERVER",
	ShellType:                 "SHELL TYPE",
	Statistics:                "STATISTICS",
	StatisticsData:            "STATISTICS DATA",
	StdStrings:                "STDSTRINGS",
	Subscription:              "SUBSCRIPTION",
	SubscriptionTable:         "SUBSCRIPTION TABLE",
	Table:                     "TABLE",
	TableAttach:               "TABLE ATTACH",
	TableData:                 "TABLE DATA",
	TextSearchConfiguration:   "TEXT SEARCH CONFIGURATION",
	TextSearchDictionary:      "TEXT SEARCH DICTIONARY",
	TextSearchParser:          "TEXT SEARCH PARSER",
	TextSearchTemplate:        "TEXT SEARCH TEMPLATE",
	Transform:                 "TRANSFORM",
	Trigger:                   "TRIGGER",
	Type:                      "TYPE",
	UserMapping:               "USER MAPPING",
	View:                      "VIEW",
	Warning:                   "WARNING",
}

var byDescription = func() map[string]Kind {
	kinds := make(map[string]Kind, len(descriptions))
	for k, description := range descriptions {
		kinds[description] = Kind(k)
	}
	return kinds
}()

// Of classifies an entry by its Desc.
func Of(description string) Kind { return byDescription[description] }

// String returns the description that pg_dump writes, or "" for Unknown.
func (k Kind) String() string { return descriptions[k] }

// General merges the kinds that SQL does not always tell apart: it calls a view a table in places.
func (k Kind) General() Kind {
	switch k {
	case View, MaterializedView, ForeignTable, Sequence:
		return Table
	case FKConstraint, CheckConstraint:
		return Constraint
	case Aggregate, Procedure:
		return Function
	case Domain:
		return Type
	}
	return k
}

// IsOutsideSchemas reports whether the objects of a kind belong to no schema.
func (k Kind) IsOutsideSchemas() bool {
	switch k {
	case Schema, Database, Extension, EventTrigger, Publication, Subscription, Server,
		ForeignDataWrapper, Cast, Transform, UserMapping, AccessMethod, ProceduralLanguage:
		return true
	}
	return false
}

// OfStatement classifies a description that starts with a verb, such as "DROP TABLE".
// Plain SQL has those for the statements that pg_dump and pg_dumpall write under no header.
func OfStatement(description string) (subject Kind, drops bool) {
	verb, rest, _ := strings.Cut(description, " ")
	return Of(rest), verb == "DROP"
}
