package stmt

import (
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Constraint is one that has a name, or that forbids NULL.
type Constraint struct {
	Name string
	// NotNull holds the columns of a NOT NULL or a primary key. That of a domain is "value".
	NotNull      []string
	IsPrimaryKey bool
}

// Constraints returns those that some statements give to tables or domains.
func Constraints(d sqltext.Dialect, sql string) (all []Constraint) {
	for statement := range Split(d, sql) {
		s := d.Scan(statement)
		if s.Accept("ALTER") {
			for more := isTable(readObject(s, "").Kind); more; more = s.Accept(",") {
				all = append(all, readAction(s)...)
			}
			continue
		}
		switch sum := summarize(s, ""); {
		case sum.Verb != "create":
		case sum.Kind == kind.Domain:
			all = append(all, readConstraints(s, "value")...)
		case isTable(sum.Kind):
			if s.Accept("PARTITION", "OF") || s.Accept("OF") {
				s.Name("")
			}
			for more := s.Accept("("); more; more = s.Accept(",") {
				all = append(all, readElement(s)...)
			}
		}
	}
	return all
}

// readAction consumes one of those of an ALTER TABLE.
func readAction(s *sqltext.Scanner) []Constraint {
	defer s.SkipTo(",")
	if s.Accept("ADD") {
		s.Accept("COLUMN")
		return readElement(s)
	}
	if s.Accept("ALTER") {
		s.Accept("COLUMN")
		if column, _ := s.Identifier(); s.Accept("SET", "NOT", "NULL") {
			return []Constraint{{NotNull: []string{column}}}
		}
	}
	return nil
}

// readElement consumes a column, or a constraint of a table.
func readElement(s *sqltext.Scanner) []Constraint {
	var column string
	if !s.AtAny(constraintWords...) {
		column, _ = s.Identifier()
	}
	return readConstraints(s, column)
}

func readConstraints(s *sqltext.Scanner, column string) (all []Constraint) {
	for {
		var c Constraint
		if s.SkipTo(",", ")", "CONSTRAINT", "NOT", "PRIMARY"); s.Accept("CONSTRAINT") {
			c.Name, _ = s.Identifier()
		}
		switch c.IsPrimaryKey = s.Accept("PRIMARY", "KEY"); {
		case c.IsPrimaryKey && column == "":
			group, _ := s.Group()
			c.NotNull = keyNames(s.Dialect(), group)
		case c.IsPrimaryKey, column != "" && s.Accept("NOT", "NULL"):
			c.NotNull = []string{column}
		case s.Accept("NOT", "NULL"):
			c.NotNull = []string{s.Value()}
		case c.Name != "":
		case s.Accept("NOT"):
			continue
		default:
			return all
		}
		all = append(all, c)
	}
}

// keyNames returns the first word of each element in a parenthesis.
func keyNames(d sqltext.Dialect, group string) (names []string) {
	for _, key := range indexKeys(*d.Scan(group)) {
		names = append(names, key.Name)
	}
	return names
}

// PartitionKey returns the strategy, such as "hash", and the parenthesis by which a CREATE TABLE is partitioned.
func PartitionKey(d sqltext.Dialect, sql string) (strategy, key string) {
	s := d.Scan(sql)
	s.Seek("PARTITION", "BY")
	strategy, _ = s.Identifier()
	key, _ = s.Group()
	return strategy, key
}
