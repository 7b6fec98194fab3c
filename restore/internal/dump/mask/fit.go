package mask

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

func (db *Database) misfit(table sqltext.Name, m Mask, cause, wayOut string) error {
	return diag.Refusef("mask %q does not fit that column of table %s: %s; %s", m, db.ix.Quote(table), cause, wayOut)
}

// checkFit refuses a rule whose results a column would not take.
func (db *Database) checkFit(table sqltext.Name, c column, m Mask) error {
	switch action := m.rule.action; {
	case c.isGenerated:
		return db.misfit(table, m, "it is generated", "mask the columns that it is computed from")
	case action == toNull && c.notNull:
		return db.misfit(table, m, "it is NOT NULL", "use another rule")
	case m.rule.isKeyed() && !c.isText():
		return db.misfit(table, m, "its type is "+c.typeSQL+", and the rule makes text", "use null or value:TEXT")
	case action == toEmail && c.limit() < shortestEmail:
		return db.misfit(table, m, fmt.Sprintf("its type is %s, and an address takes %d characters", c.typeSQL, shortestEmail), "use hash")
	case action != toValue:
		return nil
	case c.isText() && utf8.RuneCountInString(m.rule.text) > c.limit():
		return db.misfit(table, m, "its type is "+c.typeSQL, "use a shorter text")
	case c.isText(), db.isUsualValue(table, c, m.rule.text):
		return nil
	}
	switch err := db.target.read(m.rule.text, c); {
	case errors.Is(err, errNoServer):
		return db.misfit(table, m, "only a running server with type "+c.typeSQL+" could tell whether it takes that text",
			"use null, or for a common type write the value as pg_dump does")
	case err != nil:
		return db.misfit(table, m, err.Error(), "write a value of type "+c.typeSQL)
	}
	return nil
}

// isUsualValue reports whether a text is sure to be a value, because the server would write it so.
func (db *Database) isUsualValue(table sqltext.Name, c column, text string) bool {
	name := c.dataType.Name
	var stored value.Type
	if enum := db.typeCreator(sqltext.Name{Schema: cmp.Or(name.Schema, table.Schema), Name: name.Name}); enum != nil && !c.inTarget {
		labels := map[string]uint32{}
		for _, label := range stmt.EnumLabels(db.ix.Dialect, enum.Item.Defn) {
			labels[db.toUTF8(label)] = 0
		}
		stored = value.Enum(labels)
	} else if name.Schema == "" {
		stored, _ = value.Builtin(name.Name, modifierOf(c.dataType), value.Server{UTF8: true})
	}
	switch {
	case text == "" && !c.dataType.IsArray && slices.Contains([]string{"bytea", "tsvector", "xml", "hstore"}, name.Name):
		return true
	case stored.NewEncoder == nil:
		return c.dataType.IsArray && text == "{}"
	}
	if c.dataType.IsArray {
		stored = value.Array(stored, 0)
	}
	_, ok := stored.NewEncoder()(nil, []byte(text))
	return ok
}

// modifierOf returns a type's modifiers as the catalog holds them.
func modifierOf(t stmt.DataType) int {
	first, second, _ := strings.Cut(t.Modifiers, ",")
	length, err := strconv.Atoi(first)
	scale, _ := strconv.Atoi(second)
	switch {
	case err != nil:
		return -1
	case t.Name.Name == "numeric":
		return (length<<16 | scale&0x7ff) + value.LongHeader
	case t.Name == padded, t.Name == varying:
		return length + value.LongHeader
	}
	return length
}
