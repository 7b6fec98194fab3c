package sqltext

import "unicode/utf8"

// LineChecker finds the lines of a stream that are not valid in a server's encoding.
type LineChecker struct {
	Encoding Encoding
	// Invalid counts those lines, and First is the number of the first, from 1.
	Invalid, First int64

	line, lastInvalid int64 // from 0 and from 1
	// held is the start of a character that the last piece may have cut.
	held []byte
}

// Feed takes the next piece, cut anywhere. The stream must end in ASCII, as COPY data does.
func (c *LineChecker) Feed(piece []byte) {
	for len(c.held) > 0 && len(piece) > 0 {
		c.held, piece = c.check(append(c.held, piece[0])), piece[1:]
	}
	c.held = append(c.held, c.check(piece)...)
}

// check returns the end of a text that only more bytes can judge.
func (c *LineChecker) check(text []byte) []byte {
	for i := 0; i < len(text); {
		if text[i] < utf8.RuneSelf {
			if text[i] == '\n' {
				c.line++
			}
			i++
			continue
		}
		if i+c.Encoding.leadLen(text[i]) > len(text) && text[len(text)-1] >= utf8.RuneSelf {
			return text[i:]
		}
		n, valid := c.Encoding.firstChar(string(text[i:min(i+utf8.UTFMax, len(text))]))
		if !valid && c.lastInvalid <= c.line {
			c.lastInvalid = c.line + 1
			if c.Invalid == 0 {
				c.First = c.lastInvalid
			}
			c.Invalid++
		}
		i += n
	}
	return nil
}
