package restore

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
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

// maxNameWarnings bounds the names that get advice, each of which costs a pass over the archive.
const maxNameWarnings = 20

// selectEntries applies the selection options and warns of those that look
// mistaken. If StrictNames fails, the selection comes with the error.
func (o *Options) selectEntries(a *input.Archive) (*selection.Selection, *sqlgen.Generator, error) {
	if o.Select.FromDatabase != "" {
		return nil, nil, diag.Refusef("an archive holds one database, so --from-database applies only to plain SQL; leave it out")
	}
	opts := o.selectOptions()
	if opts.UseList {
		var err error
		if opts.List, err = o.readUseList(highestID(a.TOC)); err != nil {
			return nil, nil, err
		}
	}
	sel, notFound := selection.Select(a.TOC, opts)
	if sel == nil {
		return nil, nil, notFound
	}
	gen, err := sqlgen.New(a.TOC, sel, o.Statements)
	if err != nil {
		return nil, nil, err
	}
	toUTF8 := gen.Encoding().ToUTF8
	if notFound != nil {
		return sel, gen, fmt.Errorf("%w; %s", notFound, sel.Suggest(sel.Unmatched[0], toUTF8))
	}
	if err := o.refineArchive(a.TOC, sel, gen, opts); err != nil {
		return nil, nil, err
	}
	o.warnOfUnmatched(sel, toUTF8)
	return sel, gen, nil
}

func (o *Options) warnOfUnmatched(sel *selection.Selection, toUTF8 func(string) string) {
	for i, name := range sel.Unmatched {
		if i == maxNameWarnings {
			o.warn(fmt.Sprintf("%d more names match nothing", len(sel.Unmatched)-i), "")
			break
		}
		o.warn(fmt.Sprintf(`%s "%s" matches nothing`, name.Kind, name.Text), sel.Suggest(name, toUTF8))
	}
}

func highestID(toc *archive.TOC) (id int) {
	for _, e := range toc.Entries {
		id = max(id, e.DumpID)
	}
	return id
}

func (o *Options) readUseList(maxID int) ([]int, error) {
	path := o.Select.UseList
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("could not open TOC file: %w", err)
	}
	defer func() { _ = f.Close() }()
	ids, err := selection.ReadList(f, maxID, func(line string) { o.warn(fmt.Sprintf("line ignored: %.200s", line), "") })
	if err != nil {
		return nil, fmt.Errorf(`could not read TOC file "%s": %w`, path, err)
	}
	if len(ids) == 0 {
		o.warn(`TOC file "`+path+`" lists no entry`, "make one with -l, and keep the lines that you want")
	}
	return ids, nil
}

// warnOfEntry passes on the warnings that old releases of pg_dump stored as entries.
func (o *Options) warnOfEntry(it *selection.Item, sel *selection.Selection) {
	if it.Kind != kind.Warning {
		return
	}
	text := it.Defn
	if text == "" || sel.Schemaless {
		text = it.CopyStmt
	}
	if text != "" {
		o.warn("warning from original dump file: "+text, "")
	}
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
