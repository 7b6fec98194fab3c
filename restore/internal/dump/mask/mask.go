package mask

import (
	"errors"
	"regexp"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

type action string

const (
	toNull  action = "null"
	toValue action = "value"
	toHash  action = "hash"
	toEmail action = "email"
)

// rule is what becomes of a value. The zero rule keeps it.
type rule struct {
	action action
	text   string // of toValue
}

func (r rule) isKeyed() bool { return r.action == toHash || r.action == toEmail }

func (r rule) String() string {
	if r.action == toValue {
		return "value:" + r.text
	}
	return string(r.action)
}

// Mask is a rule for a column. Its text is in UTF-8.
type Mask struct {
	// schema is empty for any.
	schema, table, column string
	rule                  rule
}

// A name is as it is, or in SQL's double quotes.
const namePattern = `("(?:[^"]|"")+"|[^".=][^.=]*)`

var maskPattern = regexp.MustCompile(`(?s)^(?:` + namePattern + `\.)?` + namePattern + `\.` + namePattern + `=(.*)$`)

// Parse reads [SCHEMA.]TABLE.COLUMN=RULE. Its errors do not quote the text, which may be a line of the wrong file.
func Parse(text string) (Mask, error) {
	parts := maskPattern.FindStringSubmatch(text)
	if parts == nil || strings.ContainsRune(text, 0) {
		return Mask{}, errors.New("write a mask as [SCHEMA.]TABLE.COLUMN=RULE, with double quotes around a name that holds . or =")
	}
	m := Mask{schema: unquoted(parts[1]), table: unquoted(parts[2]), column: unquoted(parts[3]), rule: rule{action: action(strings.TrimSpace(parts[4]))}}
	if value, isValue := strings.CutPrefix(strings.TrimLeft(parts[4], " \t"), "value:"); isValue {
		m.rule = rule{toValue, value}
	} else if m.rule.action != toNull && !m.rule.isKeyed() {
		return Mask{}, errors.New("the rule must be null, value:TEXT, hash or email")
	}
	return m, nil
}

func unquoted(name string) string {
	if !strings.HasPrefix(name, `"`) {
		return strings.TrimSpace(name)
	}
	return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
}

// IsKeyed reports whether the result depends on the key.
func (m Mask) IsKeyed() bool { return m.rule.isKeyed() }

// String is the same for all spellings. Its form is part of the ledger's format.
func (m Mask) String() string {
	names := []string{m.schema, m.table, m.column}
	if m.schema == "" {
		names = names[1:]
	}
	for i, name := range names {
		if strings.ContainsAny(name, `".= `) {
			names[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
	}
	return strings.Join(names, ".") + "=" + m.rule.String()
}

// Set is the masks of one dump, which may be read more than once.
type Set struct {
	all     []Mask
	key     []byte
	byTable map[string][]Mask
	columns map[string]bool
	matched map[Mask]bool
}

// NewSet returns a Set that has matched nothing.
func NewSet(masks []Mask, key []byte) *Set {
	s := &Set{all: masks, key: key, byTable: map[string][]Mask{}, columns: map[string]bool{}, matched: map[Mask]bool{}}
	for _, m := range masks {
		s.byTable[m.table], s.columns[m.column] = append(s.byTable[m.table], m), true
	}
	return s
}

// CheckMatched refuses a mask that has matched no column so far. The rows that it was meant for could be any.
func (s *Set) CheckMatched() error {
	for _, m := range s.all {
		if !s.matched[m] {
			return diag.Refusef("mask %q matches no column of a table in the dump; names are case-sensitive, and -s -f - prints the definitions", m)
		}
	}
	return nil
}
