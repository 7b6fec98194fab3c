package verify

import (
	"bytes"
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// insertChecker checks that INSERT statements are whole. It keeps no text, so a lost quote costs no memory.
type insertChecker struct {
	lexer            sqltext.Lexer
	statements, rows int64

	// The current statement.
	begun  bool
	depth  int
	commas int64 // outside parentheses, where they separate rows
}

func newInsertChecker(dialect sqltext.Dialect) *insertChecker {
	return &insertChecker{lexer: sqltext.Lexer{Dialect: dialect}}
}

func (c *insertChecker) Rows() int64 { return c.rows }

func (c *insertChecker) Feed(piece []byte) (int, error) {
	text, _, hasZero := bytes.Cut(piece, []byte{0})
	start := c.lexer.Offset()
	c.lexer.Feed(text)
	for token := c.lexer.Next(); token.Kind != sqltext.End; token = c.lexer.Next() {
		c.begun = c.begun || !token.IsComment()
		switch {
		case token.Is('('):
			c.depth++
		case token.Is(')'):
			c.depth--
		case token.Is(',') && c.depth == 0:
			c.commas++
		case token.Is(';') && c.depth != 0:
			return int(token.Start - start), fmt.Errorf("statement %d has unbalanced parentheses", c.statements+1)
		case token.Is(';'):
			c.statements++
			c.rows += c.commas + 1
			c.begun, c.commas = false, 0
		}
	}
	if hasZero {
		return len(text), fmt.Errorf("statement %d holds a zero byte", c.statements+1)
	}
	return 0, nil
}

func (c *insertChecker) End() error {
	if c.begun || c.lexer.Finish().Kind != sqltext.End {
		return fmt.Errorf("the data ends in the middle of statement %d", c.statements+1)
	}
	return nil
}
