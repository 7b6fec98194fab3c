package ddl

import (
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
)

// Tablespaces says, by dump id, what becomes of the entries whose tablespace is
// missing. Serially the SET fails once for each run of such entries, and leaves
// the last good tablespace in force. Workers have other histories, so both the
// failure and the tablespace are fixed ahead.
type Tablespaces map[int]substitute

type substitute struct {
	tablespace string
	setFails   bool
}

// PlanTablespaces follows the items as a serial restore would.
func PlanTablespaces(items []*selection.Item, missing map[string]bool) Tablespaces {
	plan := Tablespaces{}
	var lastGood, lastAsked string
	for _, it := range items {
		if !it.Tablespace.Valid || it.Text != nil { // plain SQL has SETs of its own
			continue
		}
		name := it.Tablespace.String
		if missing[name] {
			plan[it.DumpID] = substitute{lastGood, name != lastAsked}
		} else {
			lastGood = name
		}
		lastAsked = name
	}
	return plan
}

// apply returns the item as it will be created, and the SET that fails first, if any.
func (plan Tablespaces) apply(gen *sqlgen.Generator, it *selection.Item) (*selection.Item, []sqlgen.Statement) {
	sub, missing := plan[it.DumpID]
	if !missing {
		return it, nil
	}
	item := it.Clone()
	item.Tablespace = archive.NullString{String: sub.tablespace, Valid: true}
	if !sub.setFails {
		return item, nil
	}
	return item, []sqlgen.Statement{{SQL: "SET default_tablespace = " + gen.Ident(it.Tablespace.String) + ";", Kind: sqlgen.SetState}}
}
