// Package validatelater leaves the validation of foreign keys until the database is back in use.
//
// Checking the restored rows against their keys can be a fifth of a restore, and
// the application need not wait for it. A key that is added NOT VALID holds for
// new writes at once, and VALIDATE CONSTRAINT checks the old rows without
// blocking any. So Keys amends each key's statement, and writes the VALIDATEs to a file.
//
// The file is written before the first key is added, so that no key is ever left
// without its line. Afterwards the target's catalog says which lines stay. That
// needs no record of its own, and so is right after a resumed run too.
package validatelater

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// key is a foreign key that the archive would validate.
type key struct {
	item         *selection.Item
	table, other *catalog.Table
	notValid     string
	// literalName and validate are spelled for the server.
	literalName, validate string
}

// Keys is an engine.Amendment for one run, in one database.
type Keys struct {
	path   string
	notify diag.Sink

	gen      *sqlgen.Generator
	settings string
	keys     []key
	// unconfirmed says that some keys have not been looked for in the target.
	unconfirmed bool
	warned      map[string]bool
}

// New checks that the file can be written, and leaves it as it is.
func New(path string, sink diag.Sink) (*Keys, error) {
	return &Keys{path: path, notify: sink, warned: map[string]bool{}}, checkFile(path)
}

// Before returns the items with their foreign keys made NOT VALID.
func (k *Keys) Before(q catalog.Querier, in graph.Input) ([]*selection.Item, error) {
	if in.Catalog.Major == 0 {
		return nil, errors.New("--validate-later needs to read the target's catalog; restore without it")
	}
	found := findKeys(in)
	if len(found) == 0 {
		return in.Items, nil
	}
	obstacles, err := readObstacles(q, in)
	if err != nil {
		return nil, err
	}
	amended := map[int]*selection.Item{}
	for _, key := range found {
		if reason := obstacles.against(key); reason != "" {
			k.warnOnce(reason)
		} else {
			amended[key.item.DumpID] = withDefinition(key.item, key.notValid)
		}
	}
	items := slices.Clone(in.Items)
	for i, it := range items {
		if other := amended[it.DumpID]; other != nil {
			items[i] = other
		}
	}
	k.gen, k.settings = in.Generator, settings(in)
	k.add(found)
	return items, k.Write()
}

func findKeys(in graph.Input) (found []key) {
	gen, dialect := in.Generator, in.Generator.Dialect()
	for _, it := range in.Items {
		if it.Kind != kind.FKConstraint || !it.Schema {
			continue
		}
		shape := stmt.ParseShape(dialect, it.Defn, it.Namespace.String)
		table, other := in.Catalog.Tables[shape.Table], in.Catalog.Tables[shape.Other]
		parsed, validates := stmt.ParseForeignKey(dialect, it.Defn)
		if shape.Kind == stmt.ForeignKey && validates && table != nil && other != nil {
			found = append(found, key{
				item: it, table: table, other: other, notValid: parsed.NotValid, literalName: dialect.Literal(shape.Name),
				validate: "ALTER TABLE " + gen.Relation(table.Name) + " VALIDATE CONSTRAINT " + gen.Ident(shape.Name) + ";\n",
			})
		}
	}
	return found
}

func withDefinition(it *selection.Item, sql string) *selection.Item {
	item := it.Clone()
	item.Defn = sql
	if item.Text != nil {
		item.Text.Statements[0].SQL = sql
	}
	return item
}

// add replaces what an earlier attempt found of the same entries.
func (k *Keys) add(found []key) {
	again := map[int]bool{}
	for _, key := range found {
		again[key.item.DumpID] = true
	}
	k.keys = append(slices.DeleteFunc(k.keys, func(old key) bool { return again[old.item.DumpID] }), found...)
	k.unconfirmed = true
}

func (k *Keys) warnOnce(reason string) {
	if !k.warned[reason] {
		k.warned[reason] = true
		k.notify.Warn("some foreign keys are validated now, in spite of --validate-later: "+reason, "")
	}
}

// After keeps the keys that the target has as NOT VALID. The others failed, or were validated.
func (k *Keys) After(q catalog.Querier) error {
	if !k.unconfirmed {
		return nil
	}
	// The cast shortens a name just as creating the key did. A table goes by its name, since Citus may have put another in its place.
	rows, literal := make([]string, len(k.keys)), k.gen.Dialect().Literal
	for i, key := range k.keys {
		rows[i] = fmt.Sprintf("(%d, %s::name, %s::name, %s::name)", i, literal(key.table.Name.Schema), literal(key.table.Name.Name), key.literalName)
	}
	answers, err := q.Inspect(`SELECT (schema, relation, name) IN (SELECT nspname, relname, conname
	FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE contype = 'f' AND NOT convalidated)
FROM (VALUES ` + strings.Join(rows, ", ") + `) AS k(place, schema, relation, name) ORDER BY place`)
	if err != nil {
		return fmt.Errorf("could not look for the foreign keys that are left to validate: %w", err)
	}
	var left []key
	for i, row := range answers[0] {
		if row[0] == "t" {
			left = append(left, k.keys[i])
		}
	}
	k.keys, k.unconfirmed = left, false
	return k.Write()
}

// Left gives the entry of each key in the file, with the function that converts its names.
func (k *Keys) Left(each func(entry *archive.Entry, toUTF8 func(string) string)) {
	for _, key := range k.keys {
		each(key.item.Entry, k.gen.Encoding().ToUTF8)
	}
}
