package plain

import (
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// outline works out what one dump's headers leave unsaid: each entry's section,
// and the object that a comment, a grant or data belongs to.
type outline struct {
	section  archive.Section // that the dump has reached
	objects  map[object]*Entry
	previous *Entry // the latest that is an object itself
	headers  int
	// flattened holds the tables that have a line break in their name, by the way that a header spells it.
	flattened map[object][]sqltext.Name
}

func newOutline() *outline {
	return &outline{section: archive.PreData, objects: map[object]*Entry{}, flattened: map[object][]sqltext.Name{}}
}

func (e *Entry) object() object { return object{e.Subject, e.TOC.Namespace.String, e.TOC.Tag} }

// place completes a headed entry. Dumps from before PostgreSQL 9.5 state no version.
func (o *outline) place(c *headedEntry, statesVersion bool) {
	e := c.entry
	section := usualSection(e.Subject)
	if owner := o.ownerOf(c); owner != nil {
		e.TOC.Dependencies = []int{owner.TOC.DumpID}
	}
	switch {
	case section == archive.SectionNone:
		e.TOC.Section = o.sectionOfAnnotation(c)
		if c.about.kind == kind.Database && !strings.HasPrefix(e.TOC.Tag, "DATABASE ") {
			e.TOC.Tag = "DATABASE " + e.TOC.Tag // as selection knows it from later releases
		}
		return
	case e.Subject == kind.SequenceSet && !statesVersion && o.section == archive.PreData:
		section = archive.PreData // old releases set each sequence as they create it
	case section == archive.PreData && o.section > archive.PreData:
		section = archive.PostData
	}
	e.TOC.Section, o.section, o.previous = section, max(o.section, section), e
	for _, name := range []object{e.object().key(), e.object().withoutArguments(), c.about.key()} {
		o.objects[name] = e
	}
	o.noteSpellings(c)
	if e.Subject == kind.Constraint {
		o.objects[object{kind.Index, c.shape.Table.Schema, c.shape.Name}] = e
	}
	if e.Subject == kind.BlobMetadata {
		first, _, _ := strings.Cut(e.TOC.Tag, "..")
		o.objects[object{kind: kind.Blob, tag: first}] = e
	}
	delete(o.objects, object{})
}

func (o *outline) sectionOfAnnotation(c *headedEntry) archive.Section {
	owner := o.ownerOf(c)
	switch {
	case c.entry.Subject == kind.StatisticsData:
		return max(o.section, archive.Data)
	case owner != nil:
		return owner.TOC.Section
	case c.about.kind == kind.Blob:
		return archive.Data
	}
	return archive.PreData
}

// ownerOf returns the entry of the object that an entry describes or fills, or nil.
func (o *outline) ownerOf(c *headedEntry) *Entry {
	own := c.entry.object()
	switch own.kind {
	case kind.TableData:
		return o.objects[object{kind.Table, own.schema, own.tag}]
	case kind.Blobs:
		return o.objects[object{kind.BlobMetadata, "", own.tag}]
	case kind.StatisticsData:
		return o.find(object{kind.Table, own.schema, own.tag}, object{kind.Index, own.schema, own.tag})
	case kind.ACL, kind.ACLLanguage:
		return o.find(c.about.bySignature(), c.about.key(), c.about.withoutArguments())
	case kind.Comment, kind.SecurityLabel:
		if owner := o.find(c.about.bySignature(), c.about.key()); owner != nil {
			return owner
		}
		// These follow their object. Only in pre-data, which runs in order, can a wrong guess do no harm.
		if o.previous != nil && o.section == archive.PreData && o.previous.TOC.Namespace == c.entry.TOC.Namespace {
			return o.previous
		}
	}
	return nil
}

func (o *outline) find(names ...object) *Entry {
	for _, name := range names {
		if e := o.objects[name]; e != nil {
			return e
		}
	}
	return nil
}

// tagOfLine names an entry that has no header. Its SQL may hold a password.
func tagOfLine(line int64) string { return "line " + strconv.FormatInt(line, 10) }
