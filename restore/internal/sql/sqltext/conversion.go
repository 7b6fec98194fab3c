package sqltext

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Conversion is how a server takes in text: it is sent in one encoding, and stored in another. The zero value takes any bytes.
type Conversion struct{ From, To Encoding }

// Unstorable is a character that a server refuses.
type Unstorable struct {
	// Line counts from 0.
	Line        int64
	Cause, Cure string
}

// A TextChecker finds the first character that is sure to fail a conversion.
type TextChecker struct {
	Conversion
	// Found is nil while all is well.
	Found *Unstorable

	line int64
	held []byte // the start of a character that the last piece may have cut
}

// firstAfterControls is where Go's tables for single bytes start to agree with the server's.
const firstAfterControls = 0xa0

// Feed takes the next piece, cut anywhere. The text must end in ASCII, as rows and statements do.
func (c *TextChecker) Feed(text []byte) {
	claimed := c.From
	if claimed.name == "" {
		claimed = c.To
	}
	if c.Found != nil || claimed.layout == singleByte || claimed.embedsASCII() {
		return
	}
	if len(c.held) > 0 {
		text, c.held = append(c.held, text...), nil
	}
	table, narrows := c.To.charset.(*charmap.Charmap)
	narrows = narrows && claimed.layout == utf8Layout
	i := 0
	if claimed.layout == utf8Layout && !narrows && utf8.Valid(text) {
		i = len(text)
	}
	for i < len(text) && c.Found == nil {
		if text[i] < utf8.RuneSelf {
			i++
			continue
		}
		if i+claimed.leadLen(text[i]) > len(text) && text[len(text)-1] >= utf8.RuneSelf {
			c.held = bytes.Clone(text[i:])
			break
		}
		size, valid := claimed.firstChar(string(text[i:min(i+utf8.UTFMax, len(text))]))
		if char, _ := utf8.DecodeRune(text[i:]); !valid {
			c.Found = c.invalid(claimed, text[i])
		} else if narrows && char >= firstAfterControls {
			if _, has := table.EncodeRune(char); !has {
				c.Found = c.lacking(char)
			}
		}
		i += size
	}
	if c.line += int64(bytes.Count(text[:i], []byte{'\n'})); c.Found != nil {
		c.Found.Line = c.line
	}
}

const otherDatabase = "restore into a database made with TEMPLATE template0 ENCODING "

func (c Conversion) invalid(claimed Encoding, lead byte) *Unstorable {
	u := &Unstorable{Cause: fmt.Sprintf("byte %#x is not valid %s", lead, claimed.name), Cure: "name the dump's true encoding, as in --encoding=LATIN1"}
	if c.From.name == "" {
		u.Cure += ", or " + otherDatabase + "'SQL_ASCII'"
	}
	return u
}

func (c Conversion) lacking(char rune) *Unstorable {
	return &Unstorable{Cause: fmt.Sprintf("%s, the database's encoding, has no character %U", c.To.name, char), Cure: otherDatabase + "'UTF8'"}
}
