package catalog

import "github.com/pgrush/pgrush/restore/internal/sql/sqltext"

// The relkinds that matter here.
const (
	Ordinary    = 'r'
	Partitioned = 'p'
)

// Table is a relation that can hold or receive rows.
type Table struct {
	// Number is below its catalog's Count, so that a slice can hold something for each table.
	Number    int
	Name      sqltext.Name
	OID       string
	Kind      byte
	Unlogged  bool
	Extension bool
	Columns   int // those that COPY can fill
	// Defaults says that some column has a default, or is an identity.
	Defaults bool
	// UserCode says that storing a row calls a function that may read other tables.
	UserCode bool
	// Triggers counts neither foreign keys' own triggers nor disabled ones.
	Triggers    bool
	RowSecurity bool
	// OtherMethod says that its access method is not heap.
	OtherMethod bool
	Unique      bool // it has a unique or exclusion index
	Truncatable bool // by the current user
	Referenced  bool
	References  []*Table
	// QueryReachesOut marks a materialized view whose query may touch more than the tables that it names.
	QueryReachesOut bool
	// QueryIsFixed marks a materialized view whose rows no foreign key and no grant can change.
	QueryIsFixed bool
	IsParent     bool
	Children     []*Table
	// Constraints holds the names in use, if the table is a child.
	Constraints []string
	// Family is every table linked to this one by inheritance or partitioning, itself included.
	Family *Family
}

// Family is one inheritance or partition tree.
type Family struct{ Members []*Table }

// Catalog is the target database at one moment.
type Catalog struct {
	Tables map[sqltext.Name]*Table
	Major  int // the server's version
	// Functions says that the database has functions beyond the built-in ones.
	Functions     bool
	EventTriggers bool
	Publications  bool
	Superuser     bool
	// Count is how many tables have been added.
	Count int
}

// New returns the catalog of an empty database.
func New() *Catalog { return &Catalog{Tables: map[sqltext.Name]*Table{}} }

// Add enters a table as a family of its own.
func (c *Catalog) Add(t *Table) {
	t.Family = &Family{Members: []*Table{t}}
	t.Number, c.Tables[t.Name] = c.Count, t
	c.Count++
}

// Inherit joins the families of two tables.
func Inherit(child, parent *Table) {
	parent.IsParent, parent.Children = true, append(parent.Children, child)
	large, small := parent.Family, child.Family
	if large == small {
		return
	}
	if len(large.Members) < len(small.Members) {
		large, small = small, large
	}
	for _, t := range small.Members {
		t.Family = large
	}
	large.Members = append(large.Members, small.Members...)
}
