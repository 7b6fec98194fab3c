package workload

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pgrush/pgrush/restore/archive"
)

const (
	tableBlock = 1 // the type byte of a block of table data
	intBytes   = 5 // a sign byte and four of magnitude
)

// reframeArchive copies an archive of table data, cutting each table into chunks of the given size.
func reframeArchive(dst io.Writer, src io.ReadSeeker, chunkSize int) error {
	toc, err := archive.ReadTOC(src)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(toc.Entries, func(e *archive.Entry) bool { return e.Offset != 0 }) {
		return errors.New("the archive records offsets, which re-framing would make wrong")
	}
	if _, err := src.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if _, err := io.CopyN(dst, src, toc.Size); err != nil {
		return err
	}
	return reframeBlocks(dst, src, chunkSize)
}

func reframeBlocks(dst io.Writer, src io.Reader, chunkSize int) error {
	in := bufio.NewReaderSize(src, 1<<20)
	chunk := make([]byte, 0, intBytes+chunkSize)
	for {
		var header [1 + intBytes]byte // the type and the dump id
		if _, err := io.ReadFull(in, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header[0] != tableBlock {
			return fmt.Errorf("cannot re-frame a block of type %d", header[0])
		}
		if _, err := dst.Write(header[:]); err != nil {
			return err
		}
		if err := reframeTable(dst, in, chunk); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
	}
}

// reframeTable copies one table's chunks and terminator. The buffer's capacity is that of a chunk and its length.
func reframeTable(dst io.Writer, in *bufio.Reader, buffer []byte) error {
	chunk := append(buffer, make([]byte, intBytes)...)
	flush := func() error {
		binary.LittleEndian.PutUint32(chunk[1:], uint32(len(chunk)-intBytes))
		_, err := dst.Write(chunk)
		chunk = chunk[:intBytes]
		return err
	}
	var length [intBytes]byte
	for {
		if _, err := io.ReadFull(in, length[:]); err != nil {
			return err
		}
		if length[0] != 0 {
			return errors.New("a chunk has a negative length")
		}
		remaining := int64(binary.LittleEndian.Uint32(length[1:]))
		if remaining == 0 {
			break
		}
		for remaining > 0 {
			filled := len(chunk)
			n := min(remaining, int64(cap(chunk)-filled))
			chunk = chunk[:filled+int(n)]
			if _, err := io.ReadFull(in, chunk[filled:]); err != nil {
				return err
			}
			remaining -= n
			if len(chunk) == cap(chunk) {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	if len(chunk) > intBytes {
		if err := flush(); err != nil {
			return err
		}
	}
	return flush() // an empty chunk is the terminator
}
