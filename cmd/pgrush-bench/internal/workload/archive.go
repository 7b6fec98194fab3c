// Package workload builds the archives that the benchmarks read. Each is written by
// a real pg_dump from a generated database, and kept on disk for the next run.
package workload

import "fmt"

// Codec is a compression method, spelled as pg_dump spells it.
type Codec string

// The codecs of the custom format.
const (
	None Codec = "none"
	Gzip Codec = "gzip"
	Zstd Codec = "zstd"
	LZ4  Codec = "lz4"
)

// Codecs lists every Codec.
var Codecs = []Codec{None, Gzip, Zstd, LZ4}

// Output is how pg_dump's output reaches the disk, which decides what offsets it holds.
type Output string

// The ways to save a dump.
const (
	File     Output = "file"     // pg_dump -f file: offsets in the TOC
	Pipe     Output = "pipe"     // pg_dump | cat > file: no offsets
	Redirect Output = "redirect" // pg_dump > file: from version 16, offsets in a second TOC only
	Reframed Output = "reframed" // Pipe, cut into the equal chunks of PostgreSQL 19
	Plain    Output = "plain"    // pg_dump -Fp: a script, compressed as a whole
	Inserts  Output = "inserts"  // Plain, with an INSERT for each row
)

// reframedChunk is the size of pg_dump 19's output buffer.
const reframedChunk = 128 << 10

// Archive names one dump. It is in the custom format, unless its Output is Plain or Inserts.
type Archive struct {
	Source *Source
	Codec  Codec
	Output Output
}

func (a Archive) String() string {
	return fmt.Sprintf("%s-%s-%s", a.Source.name, a.Codec, a.Output)
}

// dumpArguments are pg_dump's options, apart from the database and the destination.
func (a Archive) dumpArguments() []string {
	arguments := []string{"--format=custom"}
	switch a.Output {
	case Plain:
		arguments = []string{"--format=plain"}
	case Inserts:
		arguments = []string{"--format=plain", "--inserts"}
	}
	if a.Source.dumpArguments != nil {
		return append(arguments, a.Source.dumpArguments(a.Codec)...)
	}
	if a.Codec == Gzip && arguments[0] == "--format=custom" {
		return arguments // the default; versions before 16 do not know it by name
	}
	return append(arguments, "--compress="+string(a.Codec))
}
