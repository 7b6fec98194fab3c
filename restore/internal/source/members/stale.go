package members

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
)

// pg_dump refuses a directory that is not empty, but a copy or an upload does not.
// So an earlier dump's files outlast a later one if that has another compression.

// dataFile splits the name of a file that holds rows or a large object.
func dataFile(name string) (base string, s suffix, ok bool) {
	for _, s := range suffixes {
		if base, found := strings.CutSuffix(name, s.text); found && strings.HasSuffix(base, ".dat") {
			return base, s, base != tocName
		}
	}
	return "", suffix{}, false
}

// forgetStale passes over each listed file that also exists with the suffix that the dump wrote.
// An unpacked copy on a disk wins as in pg_restore, unless it is too old to be one.
func (d *Directory) forgetStale(dumped suffix) {
	for name := range d.listed {
		base, s, ok := dataFile(name)
		if !ok || s == dumped {
			continue
		}
		own := base + dumped.text
		isUnpackedCopy := s.codec == stream.Raw && d.modified != nil && d.modified[name] >= d.modified[own]
		if _, hasOwn := d.listed[own]; hasOwn && !isUnpackedCopy {
			delete(d.listed, name)
		}
	}
}

// codecWatch keeps an earlier dump's file from standing in for one that an upload lacks.
// A directory that has been packed or unpacked as a whole is let through. A nil codecWatch admits all.
type codecWatch struct {
	dumped                 suffix
	sawDumped, openedOther atomic.Bool
}

func (w *codecWatch) see(name string) {
	if _, s, ok := dataFile(name); w != nil && ok && s == w.dumped {
		w.sawDumped.Store(true)
	}
}

func (w *codecWatch) admit(m member) error {
	base, s, ok := dataFile(m.name)
	const cure = "finish the upload, or download the directory to restore it as it is"
	switch {
	case w == nil || !ok:
	case s == w.dumped && w.openedOther.Load():
		return fmt.Errorf("other files of the directory have another compression, so they may be left from another dump; %s", cure)
	case s == w.dumped:
	case w.sawDumped.Load() || s.codec != stream.Raw && w.dumped.codec != stream.Raw:
		return fmt.Errorf(`the dump wrote "%s", which is missing, so this file may be left from another dump; %s`, base+w.dumped.text, cure)
	default:
		w.openedOther.Store(true)
	}
	return nil
}
