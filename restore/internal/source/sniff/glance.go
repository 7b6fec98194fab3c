package sniff

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// What follows picks a dump from among other files.

// Sight is what a file's start shows.
type Sight uint8

const (
	// Unknown is anything else, or a file that cannot be read.
	Unknown Sight = iota
	// Dump is what pg_dump writes, or pg_dumpall with databases.
	Dump
	// OtherSQL is a script by hand, or pg_dumpall's roles and tablespaces alone.
	OtherSQL
	// Encrypted and Bundle may hold anything.
	Encrypted
	Bundle
)

const (
	// MaxWrappers is how many layers may surround a dump.
	MaxWrappers = 4
	// glanceReach is how far a script is searched for a database. Only roles and tablespaces come before the first.
	glanceReach = 16 << 20
)

// IsAside reports whether a file of that name only goes with a dump, as its roles do.
func (s Sight) IsAside(name string) bool {
	return s == OtherSQL || s == Encrypted && strings.Contains(BareName(name), "globals")
}

// Glance looks beneath any compression.
func Glance(ctx context.Context, file io.Reader) Sight { return glance(ctx, file, MaxWrappers) }

func glance(ctx context.Context, file io.Reader, layers int) Sight {
	in := stream.NewCursor(stream.ReaderSource(file, sampleSize), 0)
	switch content, outer, _ := Recognise(in, Origin{}); {
	case content == TOC, content == Tar && WrittenByPgDump(in):
		return Dump
	case content == Tar, content == Zip:
		return Bundle
	case content == SQL:
		return glanceAtScript(in)
	case content == Wrapped && outer.Encrypts:
		return Encrypted
	case content == Wrapped && layers > 0:
		inside := outer.Open(ctx, wrapper.Tools{}, in)
		defer inside.Close()
		return glance(ctx, inside, layers-1)
	}
	return Unknown
}

func glanceAtScript(script io.Reader) Sight {
	text := &io.LimitedReader{R: psql.Decode(script), N: sampleSize}
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		switch strings.TrimSpace(lines.Text()) {
		case "-- PostgreSQL database dump":
			return Dump
		case "-- PostgreSQL database cluster dump":
			text.N = glanceReach
		case "-- PostgreSQL database cluster dump complete":
			return OtherSQL
		}
	}
	if text.N > sampleSize || lines.Err() != nil {
		return Unknown // it is cut short, or damaged
	}
	return OtherSQL
}

var (
	dumpSuffixes    = []string{".sql", ".psql", ".pgsql", ".dump", ".pgdump", ".pg_dump", ".dmp", ".backup", ".custom"}
	wrapperSuffixes = []string{".gz", ".zst", ".zstd", ".lz4", ".bz2", ".xz", ".age", ".gpg", ".pgp", ".asc"}
)

// BareName returns the last part of a name, in lower case and without the suffixes of wrappers.
func BareName(name string) string {
	name = strings.ToLower(path.Base(name))
	for slices.Contains(wrapperSuffixes, path.Ext(name)) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// NamesDump reports whether a file is named as dumps are. macOS adds a hidden twin to each file that it packs.
func NamesDump(name string) bool {
	bare := BareName(name)
	return !strings.HasPrefix(bare, "._") && slices.Contains(dumpSuffixes, path.Ext(bare))
}

// Some lists the first few of count names.
func Some(names []string, count int) string {
	const most = 10
	shown := names[:min(len(names), most)]
	list := `"` + strings.Join(shown, `", "`) + `"`
	if count > len(shown) {
		list += fmt.Sprintf(" and %d more", count-len(shown))
	}
	return list
}
