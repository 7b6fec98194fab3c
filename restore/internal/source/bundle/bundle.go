// Package bundle finds the dump in a zip or a tar that holds other files too, as the
// backups of Odoo, GitLab and Discourse do.
//
// A bundle may hold millions of uploads, so its dumps are known by their names. Only if
// no real dump has such a name does the content of the first files decide. A name is only ever compared and shown.
package bundle

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
	"github.com/pgrush/pgrush/restore/internal/source/members"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
)

// Dump is what was found. Either File or Stream is set.
type Dump struct {
	// Layer describes the way in. Its Member is the dump's name.
	Layer *wrapper.Wrapper

	// File is the dump. If IsDirectory is set, it is a tar that has the directory archive under that name.
	File        *readahead.File
	IsDirectory bool
	// Spool is set if File was copied. The caller closes it.
	Spool *forward.Spool

	// Stream is the input from the dump's stored bytes on, for Layer to open.
	// It is nil for a tar that was being read front to back, which goes on where it is.
	Stream *readahead.Cursor
}

// ErrSeveral ends the refusal of a bundle with several dumps.
var ErrSeveral = errors.New("pick one with --member=NAME")

// maxGlances bounds the files whose content is looked at.
const maxGlances = 1000

// member is a file of a bundle, or a directory archive in it.
type member struct {
	name        string
	stored      string // the name as a tar spells it
	isDirectory bool
	// isAside marks a file that is named as a dump, and holds only roles or SQL by hand.
	isAside bool
	// place is an offset in a tar, and an index in a zip.
	place, size int64
	sparse      bool
}

// search gathers the dumps among the files that it sees.
type search struct {
	kind   string // zip or tar
	wanted string // "" for the only dump

	match          *member // of wanted
	named, glanced []member
	first          []string // the names of the first files
	count          int
	hasRealDump    bool // among the named
	hasDataFiles   bool // of a directory archive
}

func newSearch(kind, wanted string) *search {
	if wanted != "" {
		wanted = members.CleanName(wanted)
	}
	return &search{kind: kind, wanted: wanted}
}

func isTOC(name string) bool { return sniff.BareName(name) == "toc.dat" }

// see reports whether a file may turn out to be the dump.
func (s *search) see(m member, glance func() sniff.Sight) bool {
	if s.count++; len(s.first) < 10 {
		s.first = append(s.first, m.name)
	}
	file := m.name
	s.hasDataFiles = s.hasDataFiles || members.MayBeInDirectory(file)
	if isTOC(file) {
		m.name, m.isDirectory = path.Dir(file), true
	}
	switch {
	case s.match != nil:
		return false
	case s.wanted == m.name || s.wanted == file:
		s.match = &m
	case m.isDirectory && slices.ContainsFunc(s.named, func(other member) bool { return other.isDirectory && other.name == m.name }):
	case m.isDirectory || sniff.NamesDump(file):
		m.isAside = !m.isDirectory && s.wanted == "" && len(s.named) < maxGlances && glance().IsAside(file)
		s.named, s.hasRealDump = append(s.named, m), s.hasRealDump || !m.isAside
	case s.wanted != "" || s.hasRealDump || s.count > maxGlances || members.MayBeInDirectory(file):
		return false
	default:
		if sight := glance(); sight != sniff.Dump && sight != sniff.Encrypted {
			return false
		}
		s.glanced = append(s.glanced, m)
	}
	return s.wanted == "" || s.match != nil
}

// dumps leaves out pg_dump's restore.sql, and what only goes with a single directory archive.
func (s *search) dumps() []member {
	if !s.hasRealDump {
		return slices.Concat(s.named, s.glanced)
	}
	named := slices.DeleteFunc(slices.Clone(s.named), func(m member) bool { return s.hasDataFiles && path.Base(m.name) == "restore.sql" })
	if proper := slices.DeleteFunc(slices.Clone(named), func(m member) bool { return m.isAside }); len(proper) == 1 && proper[0].isDirectory {
		return proper
	}
	return named
}

// mayNeed reports whether a file may belong to a directory archive that is wanted.
func (s *search) mayNeed(name string) bool {
	folder := path.Dir(name)
	return members.MayBeInDirectory(name) && (s.wanted == "" || s.wanted == folder || isTOC(s.wanted) && path.Dir(s.wanted) == folder)
}

func (s *search) listDumps() string {
	var names []string
	for _, m := range s.dumps() {
		names = append(names, m.name)
	}
	return sniff.Some(names, len(names))
}

// choose follows the last file.
func (s *search) choose() (member, error) {
	dumps := s.dumps()
	switch {
	case s.match != nil:
		return *s.match, nil
	case s.count == 0:
		return member{}, fmt.Errorf("%w: the %s file holds no files", archive.ErrNotArchive, s.kind)
	case s.wanted != "" && len(dumps) > 0:
		return member{}, diag.Refusef(`the %s file has no "%s"; its dumps are %s`, s.kind, s.wanted, s.listDumps())
	case s.wanted != "":
		return member{}, diag.Refusef(`the %s file has no "%s"; it holds %s`, s.kind, s.wanted, sniff.Some(s.first, s.count))
	case len(dumps) == 0:
		return member{}, fmt.Errorf(`%w: the %s file has no "toc.dat" and no other dump; it holds %s; if the dump is one of those, name it with --member=NAME`,
			archive.ErrNotArchive, s.kind, sniff.Some(s.first, s.count))
	case len(dumps) > 1:
		return member{}, diag.Refusef("the %s file holds %d dumps: %s; %w", s.kind, len(dumps), s.listDumps(), ErrSeveral)
	}
	return dumps[0], nil
}
