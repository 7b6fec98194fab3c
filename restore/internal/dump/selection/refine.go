package selection

import (
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// What follows is for the packages that change a Selection before it is planned.

// RowFilter says which of a table's rows are loaded, and where. The zero value loads all as they are dumped.
type RowFilter struct {
	// Where is a condition in SQL, in the archive's encoding.
	Where string
	// Alias, if set, is the name under which Where sees the rows.
	Alias string
	// OnlyMissing leaves alone the rows, or the large objects, that the target has.
	OnlyMissing bool
	// Moved says that the data is INSERT statements that name another schema than the entry does.
	Moved bool
}

// RowMask replaces values in an entry's COPY text.
type RowMask interface {
	Apply(copytext.Source) copytext.Source
	// Check reads all rows, and fails where Apply would.
	Check(copytext.Source) error
}

// Masked returns an item's data as it may be sent.
func (it *Item) Masked(data copytext.Source) copytext.Source {
	if it.Mask == nil {
		return data
	}
	return it.Mask.Apply(data)
}

// Admitter selects entries that no option names, as far as the other options allow.
type Admitter struct{ rules *rules }

// NewAdmitter returns an Admitter for the options that a Selection was made with.
func NewAdmitter(opts Options) Admitter {
	opts.Schemas, opts.ExcludeSchemas, opts.Tables, opts.Indexes, opts.Functions, opts.Triggers = nil, nil, nil, nil, nil, nil
	return Admitter{NewSelector(opts).rules}
}

// Admit sets the wanted parts of an item that stands in the given section.
func (a Admitter) Admit(it *Item, section archive.Section) { a.rules.judge(it, section) }

// Allows reports whether Admit would make an item wanted.
func (a Admitter) Allows(it *Item, section archive.Section) bool {
	trial := *it
	a.Admit(&trial, section)
	return trial.Wanted()
}

// LeaveOut makes an item unwanted.
func (it *Item) LeaveOut() { it.Schema, it.Data, it.Statistics = false, false, false }

// EditSQL changes all of an item's SQL but its data. A statement that becomes empty is removed.
func (it *Item) EditSQL(edit func(sql string) string) {
	for _, sql := range []*string{&it.Defn, &it.DropStmt, &it.CopyStmt} {
		// An entry with data may be shared with its reader, so nothing is written in vain.
		if edited := edit(*sql); edited != *sql {
			*sql = edited
		}
	}
	if it.Text == nil {
		return
	}
	for _, statements := range []*[]psql.Statement{&it.Text.Statements, &it.Text.After} {
		for i := range *statements {
			(*statements)[i].SQL = edit((*statements)[i].SQL)
		}
		*statements = slices.DeleteFunc(*statements, func(s psql.Statement) bool { return s.SQL == "" })
	}
}

// Clone returns a copy whose entry and statements can be changed without changing the item's.
func (it *Item) Clone() *Item {
	item, entry := *it, *it.Entry
	item.Entry = &entry
	if it.Text != nil {
		text := *it.Text
		item.Text, text.Statements = &text, slices.Clone(text.Statements)
	}
	return &item
}

// CreateSchemaFirst puts a statement that creates an item's schema before those that create its object.
func (it *Item) CreateSchemaFirst(sql string) {
	it.CreatesSchema = true
	it.Defn = sql + "\n" + it.Defn
	if it.Text != nil {
		first := it.Text.Statements[0]
		first.SQL = sql
		it.Text.Statements = slices.Insert(it.Text.Statements, 0, first)
	}
}

// MakeConditional lets one statement take the place of all that create an item's
// object, the change of owner included. drop is what --clean sends, if anything.
func (it *Item) MakeConditional(sql, drop string) {
	it.Conditional = true
	it.Defn, it.DropStmt, it.HasDropStmt = sql+"\n", drop, drop != ""
	if it.Text != nil {
		it.Text.Statements = it.Text.Statements[:1]
		it.Text.Statements[0].SQL = sql
	}
}

// Recount brings Schemaless up to date after items have changed.
func (s *Selection) Recount() {
	s.Schemaless = !slices.ContainsFunc(s.Items, (*Item).wantsDefinition)
}
