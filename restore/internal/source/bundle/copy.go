package bundle

import (
	"archive/tar"
	"io"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
)

// copier writes some of a bundle's files to a temporary tar, which can be read anywhere.
type copier struct {
	temp   *forward.TempFile // nil until the first file
	out    *io.OffsetWriter
	packer *tar.Writer
	buffer []byte
}

// add returns the offset of the copy's content.
func (c *copier) add(header *tar.Header, content io.Reader) (offset int64, err error) {
	if c.temp == nil {
		if c.temp, err = forward.NewTempFile(); err != nil {
			return 0, err
		}
		c.out, c.buffer = io.NewOffsetWriter(c.temp, 0), make([]byte, 256<<10)
		c.packer = tar.NewWriter(c.out)
	}
	if err := c.packer.WriteHeader(header); err != nil {
		return 0, err
	}
	offset = c.size()
	_, err = io.CopyBuffer(c.packer, content, c.buffer)
	return offset, err
}

func (c *copier) size() int64 {
	size, _ := c.out.Seek(0, io.SeekCurrent) // asking cannot fail
	return size
}

// finish hands the copy over.
func (c *copier) finish(pool *readahead.Pool) (*forward.Spool, error) {
	if err := c.packer.Close(); err != nil {
		return nil, err
	}
	temp := c.temp
	c.temp = nil
	return temp.Spool(pool, c.size())
}

// discard does nothing after finish.
func (c *copier) discard() {
	if c.temp != nil {
		_ = c.temp.Close() // nothing in it is needed
	}
}
