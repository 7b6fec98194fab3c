package selection

import "github.com/pgrush/pgrush/restore/internal/sql/kind"

// NameKind tells the options that name objects apart.
type NameKind uint8

// The kinds, in the order that --strict-names checks them.
const (
	SchemaName NameKind = iota
	TableName
	IndexName
	FunctionName
	TriggerName
	nameKinds
)

func (k NameKind) String() string {
	return [...]string{"schema", "table", "index", "function", "trigger"}[k]
}

// Flag returns the option that takes names of this kind.
func (k NameKind) Flag() string { return [...]string{"-n", "-t", "-I", "-P", "-T"}[k] }

// Name is the argument of one of -n, -t, -I, -P and -T.
type Name struct {
	Kind NameKind
	Text string
}

// NotFoundError is the failure of --strict-names.
type NotFoundError struct{ Name }

func (e *NotFoundError) Error() string { return e.Kind.String() + ` "` + e.Text + `" not found` }

// nameKindOf returns the option that picks entries of a type by their tag, if there is one.
func nameKindOf(k kind.Kind) (NameKind, bool) {
	switch k {
	case kind.Table, kind.TableData, kind.View, kind.ForeignTable, kind.MaterializedView, kind.MaterializedViewData, kind.Sequence, kind.SequenceSet:
		return TableName, true
	case kind.Index:
		return IndexName, true
	case kind.Function, kind.Aggregate, kind.Procedure:
		return FunctionName, true
	case kind.Trigger:
		return TriggerName, true
	}
	return 0, false
}
