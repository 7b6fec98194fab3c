package graph

import (
	"runtime"
	"sync"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// itemFacts is what an item's SQL says, with its names looked up in the catalog.
type itemFacts struct {
	// shape is never nil. table and other are those that it names, or else table is the one that the rows are sent to.
	shape        *stmt.Shape
	table, other *catalog.Table
	// foreignKey is set for one that validates, and is as pg_dump writes it.
	foreignKey *stmt.AddForeignKey
	// columns is as Target returns it.
	columns int
	viaRoot bool
}

// noShape stands for all SQL that is not read. Nothing changes it.
var noShape stmt.Shape

// readItems uses all cores. Reading is the only work of planning in which no item depends on another, and half of all.
func readItems(in *Input) []itemFacts {
	const leastShare = 1000
	facts := make([]itemFacts, len(in.Items))
	share := max(leastShare, len(facts)/runtime.GOMAXPROCS(0)/8)
	var readers sync.WaitGroup
	for start := 0; start < len(facts); start += share {
		readers.Go(func() {
			for i := start; i < min(start+share, len(facts)); i++ {
				facts[i] = readItem(in, in.Items[i])
			}
		})
	}
	readers.Wait()
	return facts
}

func readItem(in *Input, it *selection.Item) itemFacts {
	facts, dialect := itemFacts{shape: &noShape}, in.Generator.Dialect()
	switch {
	case it.Kind == kind.TableData && it.HasStream():
		name, columns := Target(dialect, it)
		facts.table, facts.columns, facts.viaRoot = in.Catalog.Tables[name], columns, in.Generator.LoadsViaRoot(it.Entry)
	case it.Schema && it.Section == archive.PostData:
		shape := stmt.ParseShape(dialect, it.Defn, it.Namespace.String)
		facts.shape, facts.table, facts.other = &shape, in.Catalog.Tables[shape.Table], in.Catalog.Tables[shape.Other]
		if shape.Kind != stmt.ForeignKey {
			break
		}
		if key, ok := stmt.ParseForeignKey(dialect, it.Defn); ok {
			facts.foreignKey = &key
		}
	}
	return facts
}
