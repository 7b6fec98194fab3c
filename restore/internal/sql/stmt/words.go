package stmt

import (
	"iter"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// maxQuotingDepth bounds the strings within strings that Words looks into.
const maxQuotingDepth = 8

// Words finds the keywords, names and operators in some SQL, each without its schema. Unlike Mentions it looks
// into strings, which may hold a function's body or a query. It suits a question that may err towards yes.
func Words(d sqltext.Dialect, sql string) iter.Seq[string] {
	return func(yield func(string) bool) { words(d, sql, maxQuotingDepth, yield) }
}

func words(d sqltext.Dialect, sql string, depth int, yield func(string) bool) bool {
	for s := d.Scan(sql); !s.Done(); {
		word, isName := s.Identifier()
		if !isName {
			word = OperatorName(s)
		}
		if isName || word != "" {
			if !yield(word) {
				return false
			}
		} else if text, isString := quotedText(s); isString && depth > 0 && !words(d, text, depth-1, yield) {
			return false
		}
	}
	return true
}

// quotedText consumes one token, and returns what is between its quotes if it is a string.
func quotedText(s *sqltext.Scanner) (string, bool) {
	if value, ok := s.Literal(); ok {
		return value, true
	}
	token, text := s.Token(), s.Text()
	s.Advance()
	switch token.Kind {
	case sqltext.DollarString:
		tag, body, _ := strings.Cut(text[1:], "$")
		return strings.TrimSuffix(body, "$"+tag+"$"), true
	case sqltext.String: // with escapes, of which only white space parts words
		_, body, _ := strings.Cut(text, "'")
		return unescaper.Replace(strings.TrimSuffix(body, "'")), true
	}
	return "", false
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `''`, `'`, `\n`, "\n", `\r`, "\r", `\t`, "\t")

// OperatorName consumes the symbols of an operator.
func OperatorName(s *sqltext.Scanner) string {
	var name strings.Builder
	for ; s.Token().Kind == sqltext.Symbol && strings.Contains("+-*/<>=~!@#%^&|`?", s.Text()); s.Advance() {
		name.WriteString(s.Text())
	}
	return name.String()
}
