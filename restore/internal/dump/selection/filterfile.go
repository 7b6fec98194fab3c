package selection

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// Filter holds the names in a filter file.
type Filter struct {
	Schemas, ExcludeSchemas              []string
	Tables, Indexes, Functions, Triggers []string
	// These hold pg_dump's patterns.
	ExcludeTables, ExcludeTableData, ExcludeExtensions []string
}

// FilterError is a line of a filter file that cannot be used.
type FilterError struct {
	Line int
	Err  error
}

func (e *FilterError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// ReadFilter parses lines of the form "include|exclude type name".
func ReadFilter(r io.Reader) (*Filter, error) {
	f := &Filter{}
	text := newLines(r)
	for {
		line, ok := text.next()
		if !ok {
			return f, text.err
		}
		line = strings.TrimLeft(line, space)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := f.add(line, text); err != nil && text.err == nil {
			return f, &FilterError{text.number, err}
		}
	}
}

func (f *Filter) add(line string, more *lines) error {
	command, line := cutWord(line)
	objectType, line := cutWord(line)
	list, err := f.listFor(strings.ToLower(command), objectType)
	if err != nil {
		return err
	}
	if line == "" {
		return errors.New("missing object name pattern")
	}
	name, err := readName(line, more)
	if err != nil {
		return err
	}
	*list = append(*list, name)
	return nil
}

func cutWord(s string) (word, rest string) {
	end := strings.IndexAny(s, space)
	if end < 0 {
		return s, ""
	}
	return s[:end], strings.TrimLeft(s[end:], space)
}

func (f *Filter) listFor(command, objectType string) (*[]string, error) {
	const allowed = "a restore can include a table, index, function, trigger or schema, and exclude a schema, table, table_data or extension"
	if command != "include" && command != "exclude" {
		return nil, fmt.Errorf(`invalid filter command (expected "include" or "exclude", found %.30q)`, command)
	}
	switch command + " " + strings.ToLower(objectType) {
	case "include schema":
		return &f.Schemas, nil
	case "exclude schema":
		return &f.ExcludeSchemas, nil
	case "include table":
		return &f.Tables, nil
	case "exclude table", "exclude table_and_children":
		return &f.ExcludeTables, nil
	case "exclude table_data", "exclude table_data_and_children":
		return &f.ExcludeTableData, nil
	case "exclude extension":
		return &f.ExcludeExtensions, nil
	case "include index":
		return &f.Indexes, nil
	case "include function":
		return &f.Functions, nil
	case "include trigger":
		return &f.Triggers, nil
	}
	switch strings.ToLower(objectType) {
	case "":
		return nil, errors.New("missing filter object type")
	case "table", "index", "function", "trigger",
		"table_data", "table_and_children", "table_data_and_children", "database", "extension", "foreign_data":
		return nil, fmt.Errorf("%s filter for %q is not allowed: %s", command, strings.ToLower(objectType), allowed)
	}
	return nil, fmt.Errorf("unsupported filter object type: %.60q: %s", objectType, allowed)
}

// readName spells a name the way an archive's tags do: single spaces between
// words, one after a comma, none around dots and parentheses.
func readName(s string, more *lines) (string, error) {
	var name strings.Builder
	afterWord := false
	for {
		trimmed := strings.TrimLeft(s, space)
		spaced := len(trimmed) < len(s)
		if s = trimmed; s == "" || s[0] == '#' {
			return name.String(), nil
		}
		switch s[0] {
		case ',':
			name.WriteString(", ")
			s, afterWord = s[1:], false
		case '.', '(', ')':
			name.WriteByte(s[0])
			s, afterWord = s[1:], false
		case '"':
			if spaced {
				name.WriteByte(' ')
			}
			var err error
			if s, err = readQuoted(&name, s[1:], more); err != nil {
				return "", err
			}
			afterWord = true
		default:
			if spaced && afterWord {
				name.WriteByte(' ')
			}
			end := strings.IndexAny(s, space+`#,.()"`)
			if end < 0 {
				end = len(s)
			}
			name.WriteString(s[:end])
			s, afterWord = s[end:], true
		}
	}
}

// readQuoted copies text up to its closing quote, which may be on a later line,
// and returns what follows. The quotes stay in the name, as with pg_restore.
func readQuoted(name *strings.Builder, s string, more *lines) (string, error) {
	name.WriteByte('"')
	for {
		end := strings.IndexAny(s, `"\`)
		if end < 0 {
			name.WriteString(s + "\n")
			var ok bool
			if s, ok = more.next(); !ok || name.Len() > maxLineBytes {
				return "", errors.New("a quoted name lacks its closing quote")
			}
			continue
		}
		name.WriteString(s[:end])
		if s = s[end:]; s[0] == '"' {
			name.WriteByte('"')
			return s[1:], nil
		}
		if strings.HasPrefix(s, `\n`) {
			name.WriteByte('\n')
		} else if strings.HasPrefix(s, `\\`) {
			name.WriteByte('\\')
		}
		s = s[min(2, len(s)):]
	}
}
