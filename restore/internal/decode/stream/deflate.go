package stream

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/pgrush/pgrush/restore/internal/decode/inflate"
)

// The gzip and zlib packages cannot be given another inflater, so the few bytes
// around a deflate stream are read here.

// zlibReader reads a stream of RFC 1950.
type zlibReader struct {
	input    *bufio.Reader
	inflater *inflate.Reader
	checksum uint32
}

func (z *zlibReader) start() error {
	const deflateMethod, largestWindow, presetDictionary = 8, 7, 0x20
	header, err := consume(z.input, 2)
	if err != nil {
		return err
	}
	if header[0]&0x0f != deflateMethod || header[0]>>4 > largestWindow ||
		header[1]&presetDictionary != 0 || binary.BigEndian.Uint16(header)%31 != 0 {
		return zlib.ErrHeader
	}
	z.checksum = 1
	return z.inflater.Start(z.add)
}

func (z *zlibReader) add(p []byte) { z.checksum = updateAdler32(z.checksum, p) }

func (z *zlibReader) Read(p []byte) (int, error) {
	n, err := z.inflater.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	trailer, err := consume(z.input, 4)
	if err != nil {
		return n, err
	}
	if binary.BigEndian.Uint32(trailer) != z.checksum {
		return n, zlib.ErrChecksum
	}
	return n, io.EOF
}

// gzipReader reads a file's members in turn (RFC 1952). As gzip itself does, it
// allows zeros after the last: tapes, dd and bsdtar pad to a whole block.
type gzipReader struct {
	input    *bufio.Reader
	inflater *inflate.Reader
	header   gzip.Reader // reads only headers

	checksum, size uint32 // of the current member
}

func (g *gzipReader) start() error {
	if err := g.header.Reset(g.input); err != nil {
		return cutIfEOF(err)
	}
	g.checksum, g.size = 0, 0
	return g.inflater.Start(g.add)
}

func (g *gzipReader) add(p []byte) {
	g.checksum = crc32.Update(g.checksum, crc32.IEEETable, p)
	g.size += uint32(len(p))
}

func (g *gzipReader) Read(p []byte) (int, error) {
	n, err := g.inflater.Read(p)
	if errors.Is(err, io.EOF) {
		err = g.endMember()
	}
	return n, err
}

// endMember checks the trailer, and starts the next member or returns io.EOF.
func (g *gzipReader) endMember() error {
	trailer, err := consume(g.input, 8)
	if err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(trailer) != g.checksum || binary.LittleEndian.Uint32(trailer[4:]) != g.size {
		return gzip.ErrChecksum
	}
	next, err := g.input.Peek(1)
	switch {
	case err != nil:
		return err
	case next[0] != 0:
		return g.start()
	}
	return g.skipPadding()
}

// skipPadding leaves the first byte that is not zero, if there is one, unread.
func (g *gzipReader) skipPadding() error {
	for {
		b, err := g.input.ReadByte()
		if err != nil {
			return err
		}
		if b != 0 {
			_ = g.input.UnreadByte() // cannot fail after ReadByte
			return io.EOF
		}
	}
}

// consume reads the next size bytes, and lends them until the next read.
func consume(input *bufio.Reader, size int) ([]byte, error) {
	data, err := input.Peek(size)
	if err != nil {
		return nil, cutIfEOF(err)
	}
	_, _ = input.Discard(size) // cannot fail: they are buffered
	return data, nil
}
