package wrapper

import (
	"bytes"
	"context"
	"io"
	"slices"

	"filippo.io/age/armor"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

var table = []*Wrapper{
	compression(stream.Gzip, "\x1f\x8b\x08"),
	compression(stream.Zstd, "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"), // pzstd starts with a skippable frame
	compression(stream.LZ4, "\x04\x22\x4d\x18", "\x02\x21\x4c\x18"),
	compression(stream.Bzip2, bzip2Magics()...),
	compression(stream.XZ, "\xfd7zXZ\x00"),
	{Name: "age", Command: ageCommand, Checksummed: true, Encrypts: true, Open: openAge, OpenFile: openAgeFile, matches: startsWith("age-encryption.org/")},
	{Name: "age", Command: ageCommand, Checksummed: true, Encrypts: true, Open: openArmoredAge, matches: isArmored(armor.Header)},
	{Name: "GnuPG", Command: gpgCommand, Checksummed: true, ChecksLate: true, Encrypts: true, Open: openGPG, matches: isOpenPGP},
	{Name: "GnuPG", Command: gpgCommand, Checksummed: true, ChecksLate: true, Encrypts: true, Open: openArmoredGPG, matches: isArmored(gpgArmor)},
}

func compression(codec stream.Codec, magics ...string) *Wrapper {
	open := func(ctx context.Context, tools Tools, packed io.Reader) Content {
		return tools.Decode(ctx, codec, packed)
	}
	return &Wrapper{
		Name: codec.String(), Command: codec.String() + " -dc", Checksummed: codec.Checksummed(), ChecksLate: true, Open: open, matches: startsWith(magics...),
	}
}

func startsWith(magics ...string) func([]byte) bool {
	return func(start []byte) bool {
		return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) })
	}
}

// bzip2Magics go on past the level, to a block or the end, because text can start with "BZh".
func bzip2Magics() (magics []string) {
	for level := '1'; level <= '9'; level++ {
		magics = append(magics, "BZh"+string(level)+"1", "BZh"+string(level)+"\x17")
	}
	return magics
}

// Armor is text, so an editor or PowerShell may have given it a byte order mark.
func isArmored(firstLine string) func([]byte) bool {
	return func(start []byte) bool {
		text, _ := io.ReadAll(psql.Decode(bytes.NewReader(start))) // memory cannot fail
		return bytes.HasPrefix(bytes.TrimSpace(text), []byte(firstLine))
	}
}
