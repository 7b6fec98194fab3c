// Package selection decides which entries of an archive are restored, and in what
// order. It does no I/O.
package selection

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// LedgerSchema holds the resume ledger. A dump taken during a resumable
// restore contains it, and Select never wants any part of it.
const LedgerSchema = "pgrush_ledger"

// Options are pg_restore's selection options. The zero value selects all but the database itself.
type Options struct {
	NoSchema, NoData, NoStatistics bool
	Sections                       []archive.Section // empty means all

	Schemas, ExcludeSchemas              []string
	Tables, Indexes, Functions, Triggers []string
	StrictNames                          bool

	NoPrivileges, NoComments, NoSecurityLabels  bool
	NoPolicies, NoPublications, NoSubscriptions bool

	Create bool // want the DATABASE entries

	// With UseList, only the dump ids in List are wanted, in that order.
	UseList bool
	List    []int
}

// WantsRows reports whether the options let any table's data through.
func (o *Options) WantsRows() bool {
	return !o.NoData && (len(o.Sections) == 0 || slices.Contains(o.Sections, archive.Data))
}

// Pass is one of the three sweeps that a restore makes over the list.
type Pass uint8

// The passes, in order.
const (
	MainPass Pass = iota
	ACLPass
	PostACLPass
)

// Item is an entry and the parts of it that are wanted.
type Item struct {
	*archive.Entry
	Kind                     kind.Kind
	Schema, Data, Statistics bool
	Pass                     Pass
	// OnlyDropped says that --clean drops the object although it is not wanted.
	OnlyDropped bool
	// Conditional says that its SQL does nothing if the target has the object, or cannot take it.
	Conditional bool
	// Tentative marks a Conditional extension that may not be needed, and whose SQL cannot fail.
	Tentative bool
	// CreatesSchema says that its SQL first creates its schema, if the target lacks that.
	CreatesSchema bool
	Rows          RowFilter
	// Mask is set if some values must not leave as they are. Whoever sends rows reads them through Masked.
	Mask RowMask
	// Text is set for an entry of plain SQL, and Database once the script has connected to one of its own.
	Text     *psql.Text
	Database string
	// Implied is set for plain SQL that lacks its header. It is the item that the header would have made.
	Implied *Item
	// Amends says that such an item only changes its object.
	Amends bool
	// Standalone marks a comment or a grant in plain SQL that is judged by itself, since its object has no entry.
	Standalone bool
}

// Wanted reports whether any part of the entry is restored.
func (it *Item) Wanted() bool { return it.Schema || it.Data || it.Statistics }

// wantsDefinition is Schema, but for rows and sequence values that lack their header.
func (it *Item) wantsDefinition() bool { return it.Schema && (it.Implied == nil || it.Implied.Schema) }

// IsScriptDrop reports whether the item is one of the drops that open a plain dump.
func (it *Item) IsScriptDrop() bool {
	_, drops := kind.OfStatement(it.Desc)
	return drops && it.Text != nil
}

// Relation returns the name of the relation that the entry creates or fills.
func (it *Item) Relation() sqltext.Name {
	return sqltext.Name{Schema: it.Namespace.String, Name: it.Tag}
}

// HasStream reports whether a data stream is to be loaded for the entry.
func (it *Item) HasStream() bool { return it.Data && it.HadDumper }

// Streams returns the entries of the items that have a stream.
func Streams(items []*Item) []*archive.Entry {
	var entries []*archive.Entry
	for _, it := range items {
		if it.HasStream() {
			entries = append(entries, it.Entry)
		}
	}
	return entries
}

// IsDatabase reports whether the entry runs outside transactions and is followed by a reconnect.
func (it *Item) IsDatabase() bool {
	return it.Kind == kind.Database || it.Kind == kind.DatabaseProperties
}

// IsACL reports whether the entry grants privileges.
func (it *Item) IsACL() bool {
	return it.Kind == kind.ACL || it.Kind == kind.ACLLanguage || it.Kind == kind.DefaultACL
}

// Selection is the verdict on every entry of an archive.
type Selection struct {
	Items []*Item // in list order, unwanted ones too
	// Schemaless is true when no wanted entry has a schema part.
	Schemaless bool
	// MoreRows says that the rest of a script, which is yet to be read, may have wanted rows.
	MoreRows bool
	// Unmatched holds the names that picked no entry, in the order that --strict-names checks them.
	Unmatched []Name

	byID map[int]*Item
}

// ByID returns the item with a dump id, or nil if the archive lacks it.
func (s *Selection) ByID(id int) *Item { return s.byID[id] }

// Ordered returns the wanted items in the order of a serial restore: pass by pass.
func (s *Selection) Ordered() []*Item {
	ordered := make([]*Item, 0, len(s.Items))
	for pass := MainPass; pass <= PostACLPass; pass++ {
		for _, it := range s.Items {
			if it.Pass == pass && it.Wanted() {
				ordered = append(ordered, it)
			}
		}
	}
	return ordered
}

// Select judges every entry. If StrictNames fails, the error is a
// *NotFoundError and the Selection is returned with it, complete.
func Select(toc *archive.TOC, opts Options) (*Selection, error) {
	sel := &Selection{
		Items:      make([]*Item, len(toc.Entries)),
		Schemaless: true,
		byID:       make(map[int]*Item, len(toc.Entries)),
	}
	items := make([]Item, len(toc.Entries))
	for i, e := range toc.Entries {
		it := &items[i]
		it.Entry, it.Kind = e, kind.Of(e.Desc)
		it.Pass = passOf(it)
		sel.Items[i], sel.byID[e.DumpID] = it, it
	}
	r := newRules(&opts, sel)
	if opts.UseList {
		if err := sel.reorder(opts.List); err != nil {
			return nil, err
		}
	}
	section := archive.PreData
	for _, it := range sel.Items {
		if it.Section != archive.SectionNone {
			section = it.Section
		}
		r.judge(it, section)
		if it.Schema {
			sel.Schemaless = false
		}
	}
	return sel, r.finish()
}

// reorder moves the listed items to the end, in the order given.
func (s *Selection) reorder(ids []int) error {
	listed := make(map[*Item]bool, len(ids))
	tail := make([]*Item, 0, len(ids))
	for _, id := range ids {
		it := s.byID[id]
		if it == nil {
			return fmt.Errorf("could not find entry for ID %d: the list may come from another archive", id)
		}
		if !listed[it] {
			listed[it] = true
			tail = append(tail, it)
		}
	}
	head := s.Items[:0]
	for _, it := range s.Items {
		if !listed[it] {
			head = append(head, it)
		}
	}
	s.Items = append(head, tail...)
	return nil
}

func passOf(it *Item) Pass {
	switch it.Kind {
	case kind.EventTrigger, kind.MaterializedViewData:
		return PostACLPass
	case kind.Comment, kind.SecurityLabel:
		if strings.HasPrefix(it.Tag, "EVENT TRIGGER ") {
			return PostACLPass
		}
	case kind.StatisticsData:
		if it.Section == archive.PostData {
			return PostACLPass
		}
	}
	if it.IsACL() {
		return ACLPass
	}
	return MainPass
}
