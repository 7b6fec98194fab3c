package sqltext

import (
	"fmt"
	"strings"
)

// Literal returns s as a string constant.
func (d Dialect) Literal(s string) string { return d.Encoding.quote(s, '\'', !d.StandardStrings) }

// Qualified returns a name as SQL, with its schema if it has one.
func (e Encoding) Qualified(schema, name string) string {
	if schema == "" {
		return e.Ident(name)
	}
	return e.Ident(schema) + "." + e.Ident(name)
}

// Ident returns a name as an SQL identifier, quoted only if it must be.
func (e Encoding) Ident(name string) string {
	if isPlainIdent(name) && !keywords[name] {
		return name
	}
	return e.quote(name, '"', false)
}

func isPlainIdent(name string) bool {
	for i := range len(name) {
		c := name[i]
		if c != '_' && (c < 'a' || c > 'z') && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}

// quote encloses s, doubling the mark inside it. It walks whole characters
// because a later byte of one may look like a backslash. A broken character
// could swallow the closing mark, so it becomes bytes that every server rejects.
func (e Encoding) quote(s string, mark byte, doubleBackslash bool) string {
	var b strings.Builder
	b.Grow(len(s) + 2)
	b.WriteByte(mark)
	for s != "" {
		n, valid := e.firstChar(s)
		switch {
		case !valid:
			b.WriteString(e.invalidChar())
		case s[0] == mark || s[0] == '\\' && doubleBackslash:
			b.WriteByte(s[0])
			b.WriteByte(s[0])
		default:
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	b.WriteByte(mark)
	return b.String()
}

// ByteLiteral means the same bytes in any client encoding.
func ByteLiteral(text string) string {
	var literal strings.Builder
	for _, b := range []byte(text) {
		fmt.Fprintf(&literal, `\x%02x`, b)
	}
	return "E'" + literal.String() + "'"
}

var escapeConnectionValue = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// ConnectionValue returns text as the value of a keyword in a connection string.
func ConnectionValue(text string) string { return "'" + escapeConnectionValue.Replace(text) + "'" }
