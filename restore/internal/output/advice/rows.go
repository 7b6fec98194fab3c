package advice

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// holdsOnlyTheDump reports whether a table has all of the archive's rows for it, and no others.
func (r *Run) holdsOnlyTheDump(table sqltext.Name) bool {
	if whole, hasData := r.whole[table]; hasData {
		return whole && r.created[table]
	}
	// Its rows, if any, are in partitions, and those could be any of the tables.
	for other, whole := range r.whole {
		if !whole || !r.created[other] {
			return false
		}
	}
	return r.created[table]
}

// duplicateRows explains a unique index or key that could not be built.
func duplicateRows(r *Run, f *failure) (string, []cure) {
	table := stmt.ParseShape(r.in.Dialect, f.item.Defn, f.item.Namespace.String).Table
	cause := "the table holds rows with duplicate keys"
	switch {
	case r.in.Given["--mask"]:
		cause += ", perhaps because of a mask"
	case r.holdsOnlyTheDump(table):
		cause = "the dump itself holds rows with duplicate keys"
	case r.in.Findings.Occupied[table]:
		cause = "the table's old rows and the dump's have duplicate keys"
	}
	// The detail spells the key without its ordering and operator classes: Key (a, lower(b))=(1, x) is duplicated.
	_, key, _ := strings.Cut(f.Detail, "(")
	key, _, found := strings.Cut(key, ")=(")
	if !found || table.Name == "" {
		return cause, nil
	}
	var conditions []string
	if !r.in.Dialect.Scan(f.item.Defn).Seek("NULLS", "NOT", "DISTINCT") {
		conditions = append(conditions, "("+key+") IS NOT NULL")
	}
	if s := r.in.Dialect.Scan(f.item.Defn); s.Seek("WHERE") {
		start := s.Consumed()
		s.Seek(";")
		conditions = append(conditions, r.utf8(strings.Trim(f.item.Defn[start:s.Consumed()], " ;")))
	}
	where := when(len(conditions) > 0, " WHERE "+strings.Join(conditions, " AND "))
	return cause, []cure{suggest(fmt.Sprintf("list them with SELECT %s, count(*) FROM %s%s GROUP BY %[1]s HAVING count(*) > 1", key, r.relation(table), where))}
}

// orphanRows explains a foreign key that could not be added.
func orphanRows(r *Run, f *failure) (string, []cure) {
	shape := stmt.ParseShape(r.in.Dialect, f.item.Defn, f.item.Namespace.String)
	if whole, hasData := r.whole[shape.Other]; hasData && !whole && r.created[shape.Other] {
		return "the rows of " + r.relation(shape.Other) + ", which foreign keys refer to, were not restored", nil
	}
	cause := "the table holds rows that break a foreign key"
	if r.in.Given["--mask"] {
		cause += ", perhaps because of a mask"
	} else if r.holdsOnlyTheDump(shape.Table) && r.holdsOnlyTheDump(shape.Other) && !r.in.Given["--where"] {
		cause = "the dump itself holds rows that break a foreign key"
	}
	own, referenced := stmt.ForeignKeyColumns(r.in.Dialect, f.item.Defn)
	if len(own) == 0 || len(own) != len(referenced) {
		return cause, nil
	}
	query := fmt.Sprintf("SELECT * FROM %s c WHERE (%s) IS NOT NULL AND NOT EXISTS (SELECT FROM %s p WHERE (%s) = (%[2]s))",
		r.relation(shape.Table), r.columnsOf("c", own), r.relation(shape.Other), r.columnsOf("p", referenced))
	add := strings.TrimSuffix(strings.ReplaceAll(strings.TrimSpace(f.item.Defn), "\n    ", " "), ";")
	// Before 18, a partitioned table takes no key that is NOT VALID. pg_dump writes ONLY for all others.
	key, whole := stmt.ParseForeignKey(r.in.Dialect, f.item.Defn)
	plain := whole && key.Only
	return cause, []cure{suggest("list them with " + query), when(plain, suggest("keep them and add the key unchecked: "+r.utf8(add)+" NOT VALID"))}
}

func (r *Run) columnsOf(alias string, columns []string) string {
	qualified := make([]string, len(columns))
	for i, column := range columns {
		qualified[i] = alias + "." + ident(r.utf8(column))
	}
	return strings.Join(qualified, ", ")
}
