package subset

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Pattern matches names as pg_dump's patterns do: * and ? are wildcards, a dot
// parts schema from name, letters outside double quotes count as lower case, and
// the rest of a regular expression's notation works too.
type Pattern struct {
	Text         string
	schema, name *regexp.Regexp // schema is nil for any
	// Matched says that Match has said yes.
	Matched bool
}

// ParsePattern reads a pattern. Only that of an object in a schema may have a dot.
func ParsePattern(text string, inSchema bool) (*Pattern, error) {
	parts, err := translate(text)
	switch {
	case err != nil:
	case len(parts) > 2 || len(parts) > 1 && !inSchema:
		err = errors.New("it has too many dots; put a name that holds one in double quotes")
	case parts[len(parts)-1] == "":
		err = errors.New("it names nothing")
	}
	p := &Pattern{Text: text}
	for _, part := range parts {
		if err == nil {
			_, err = regexp.Compile(part) // on its own, so that it cannot close the group below
		}
		if err == nil {
			p.schema = p.name
			p.name, err = regexp.Compile(`^(?s:` + part + `)$`)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("invalid pattern %q: %w", text, err)
	}
	return p, nil
}

// translate returns a regular expression for each part between dots.
func translate(text string) ([]string, error) {
	parts, quoted := []string{""}, false
	for i := 0; i < len(text); i++ {
		piece := text[i : i+1]
		switch c := text[i]; {
		case quoted && strings.HasPrefix(text[i:], `""`):
			i++
		case c == '"':
			quoted, piece = !quoted, ""
		case quoted, c == '$', strings.HasPrefix(text[i:], "[]"):
			piece = regexp.QuoteMeta(piece)
		case 'A' <= c && c <= 'Z':
			piece = strings.ToLower(piece)
		case c == '*':
			piece = ".*"
		case c == '?':
			piece = "."
		case c == '.':
			parts, piece = append(parts, ""), ""
		}
		parts[len(parts)-1] += piece
	}
	if quoted {
		return nil, errors.New("a double quote is not closed")
	}
	return parts, nil
}

// Match takes names in UTF-8.
func (p *Pattern) Match(schema, name string) bool {
	matches := p.name.MatchString(name) && (p.schema == nil || p.schema.MatchString(schema))
	p.Matched = p.Matched || matches
	return matches
}
