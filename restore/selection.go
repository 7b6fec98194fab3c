package restore

import (
	"errors"
	"fmt"
	"io"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
)

// Selection picks entries as pg_restore's options of the same names do.
// Names compare byte for byte.
type Selection struct {
	NoSchema, NoData, NoStatistics bool
	Sections                       []archive.Section // empty means all

	Schemas, ExcludeSchemas              []string
	Tables, Indexes, Functions, Triggers []string
	StrictNames                          bool

	NoPrivileges, NoComments, NoSecurityLabels  bool
	NoPolicies, NoPublications, NoSubscriptions bool

	// WithDependents adds what belongs to the Tables, and what they need where the target lacks it.
	WithDependents bool
	// WarnOfDependents asks for a warning that sums up what Tables leaves out without WithDependents.
	WarnOfDependents bool
	// These hold patterns as pg_dump takes them, in UTF-8. A table's partitions go with it, and so do the tables that inherit from it.
	ExcludeTables, ExcludeTableData, ExcludeExtensions []string

	// UseList is the path of an edited listing that picks and orders entries.
	UseList string
	// FromDatabase picks one database of plain SQL that connects to its own, as pg_dumpall's output does.
	FromDatabase string
}

// AddFilter adds the names in a --filter file. Errors call the file name.
func (s *Selection) AddFilter(name string, r io.Reader) error {
	f, err := selection.ReadFilter(r)
	if syntax, ok := errors.AsType[*selection.FilterError](err); ok {
		return fmt.Errorf(`invalid format in filter read from "%s" on %w`, name, syntax)
	} else if err != nil {
		return fmt.Errorf(`could not read filter file "%s": %w`, name, err)
	}
	s.Schemas = append(s.Schemas, f.Schemas...)
	s.ExcludeSchemas = append(s.ExcludeSchemas, f.ExcludeSchemas...)
	s.Tables = append(s.Tables, f.Tables...)
	s.ExcludeTables = append(s.ExcludeTables, f.ExcludeTables...)
	s.ExcludeTableData = append(s.ExcludeTableData, f.ExcludeTableData...)
	s.ExcludeExtensions = append(s.ExcludeExtensions, f.ExcludeExtensions...)
	s.Indexes = append(s.Indexes, f.Indexes...)
	s.Functions = append(s.Functions, f.Functions...)
	s.Triggers = append(s.Triggers, f.Triggers...)
	return nil
}

func (o *Options) selectOptions() selection.Options {
	s := &o.Select
	return selection.Options{
		NoSchema: s.NoSchema, NoData: s.NoData, NoStatistics: s.NoStatistics, Sections: s.Sections,
		Schemas: s.Schemas, ExcludeSchemas: s.ExcludeSchemas,
		Tables: s.Tables, Indexes: s.Indexes, Functions: s.Functions, Triggers: s.Triggers,
		StrictNames:  s.StrictNames,
		NoPrivileges: s.NoPrivileges, NoComments: s.NoComments, NoSecurityLabels: s.NoSecurityLabels,
		NoPolicies: s.NoPolicies, NoPublications: s.NoPublications, NoSubscriptions: s.NoSubscriptions,
		Create:  o.Statements.Create,
		UseList: s.UseList != "",
	}
}
