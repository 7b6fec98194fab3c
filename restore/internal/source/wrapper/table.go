package wrapper

import (
	"context"
	"io"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
)

var table = []*Wrapper{
	compression(stream.Gzip, "\x1f\x8b\x08"),
	compression(stream.Zstd, "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"), // pzstd starts with a skippable frame
	compression(stream.LZ4, "\x04\x22\x4d\x18", "\x02\x21\x4c\x18"),
	compression(stream.Bzip2, bzip2Magics()...),
	compression(stream.XZ, "\xfd7zXZ\x00"),
}

func compression(codec stream.Codec, magics ...string) *Wrapper {
	open := func(ctx context.Context, tools Tools, packed io.Reader) Content {
		// A wrapper keeps its zstd window to the end. In the budget that entries'
		// decoders share, it would keep them waiting for ever.
		decoders := stream.NewDecoders(0)
		decoders.Inflate = tools.Inflate
		return decoders.Open(ctx, codec, packed)
	}
	return &Wrapper{Name: codec.String(), Command: codec.String() + " -dc", Checksummed: codec.Checksummed(), Open: open, magics: magics}
}

// bzip2Magics go on past the level, to a block or the end, because text can start with "BZh".
func bzip2Magics() (magics []string) {
	for level := '1'; level <= '9'; level++ {
		magics = append(magics, "BZh"+string(level)+"1", "BZh"+string(level)+"\x17")
	}
	return magics
}
