package members

import (
	"context"
	"io"

	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/container"
)

// memberPayloads yields one entry's files.
type memberPayloads struct {
	ctx       context.Context
	watch     container.Watcher
	index     index
	files     *prefetcher
	ownsFiles bool
	oids      []uint32 // of the files still to come
	names     []string

	file     *queuedMember
	payload  *container.Payload
	consumed int64 // by the files before this one
}

func (p *memberPayloads) Next() (*container.Payload, error) {
	if len(p.names) == 0 {
		return nil, io.EOF
	}
	p.closeFile()
	oid, name := p.oids[0], p.names[0]
	p.oids, p.names = p.oids[1:], p.names[1:]
	file, err := p.files.take(p.ctx, name)
	if err != nil {
		return nil, err
	}
	in := stream.NewCursor(p.watch(func() ([]byte, error) { return file.cursor.Next(p.ctx) }), file.offset)
	p.file = file
	p.payload = &container.Payload{
		In: in, Body: &stream.Section{In: in, End: file.offset + file.size}, Codec: file.codec,
		OID: oid, Origin: file.offset - p.consumed,
	}
	p.consumed += file.size
	return p.payload, nil
}

func (p *memberPayloads) Position() (string, int64) {
	if p.file == nil {
		return "", -1
	}
	return p.index.label(p.file.member), p.payload.In.Offset()
}

func (p *memberPayloads) closeFile() {
	if p.file != nil {
		p.file.close()
		p.file = nil
	}
}

func (p *memberPayloads) Close() {
	p.closeFile()
	if p.ownsFiles {
		p.files.close()
	}
}
