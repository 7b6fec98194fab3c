package load

import (
	"errors"
	"fmt"
	"io"

	"github.com/pgrush/pgrush/restore/internal/copytext"
	"github.com/pgrush/pgrush/restore/internal/selection"
	"github.com/pgrush/pgrush/restore/internal/sqltext"
)

// checkedRows passes COPY data on unchanged, and warns at its end of the rows
// that are invalid in the database's encoding. Some servers store those from a
// SQL_ASCII client without a look, and queries fail on them later.
type checkedRows struct {
	source copytext.Source
	lines  sqltext.LineChecker
	cfg    *Config
	item   *selection.Item
}

// checkEncoding returns the data itself if the server can be left to check it.
func (l *Loader) checkEncoding(it *selection.Item, data copytext.Source) copytext.Source {
	if l.cfg.Unchecked == nil {
		return data
	}
	return &checkedRows{source: data, lines: sqltext.LineChecker{Encoding: *l.cfg.Unchecked}, cfg: l.cfg, item: it}
}

func (c *checkedRows) Next() ([]byte, error) {
	piece, err := c.source.Next()
	c.lines.Feed(piece)
	if errors.Is(err, io.EOF) && c.lines.Invalid > 0 {
		rows := fmt.Sprintf("row %d of table %s is", c.lines.First, c.cfg.Generator.Describe(c.item))
		if c.lines.Invalid > 1 {
			rows = fmt.Sprintf("%d rows of table %s, from row %d on, are", c.lines.Invalid, c.cfg.Generator.Describe(c.item), c.lines.First)
		}
		c.cfg.Notify.Warn(rows+" not valid "+c.lines.Encoding.Name(), "if the server stores such text, queries that work on it fail")
	}
	return piece, err
}
