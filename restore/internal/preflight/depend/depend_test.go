package depend

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func rowsOf(text string) (rows catalog.Rows) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		rows = append(rows, strings.Split(strings.TrimSpace(line), "|"))
	}
	return rows
}

// Words stand in for OIDs. The classes are relations (1259), functions (1255),
// defaults (2604), casts (2605), constraints (2606) and rules (2618).
const (
	objects = `
		1259|t|s||t|p
		1259|part|s||part|r
		1259|key_index|s||key|i
		1259|extra|s||extra|i
		1259|v|s||v|v
		1259|other|s||other|r
		2606|key|s|t|key|
		2606|check|s|t|positive|
		2606|fk|s|other|fk|
		2618|rule|s|v|_RETURN|
		1255|f|s||f(text)|`
	dependencies = `
		1259|part|1259|t|a
		1259|extra|1259|t|a
		2606|key|1259|t|a
		2606|check|1259|t|a
		2604|default|1259|t|a
		1259|key_index|2606|key|i
		2606|fk|1259|other|a
		2606|fk|1259|t|n
		2606|fk|1259|key_index|n
		2618|rule|1259|v|i
		2618|rule|1259|t|n
		2605|cast|1255|f|n
		2604|default|1255|f|n`
)

func entry(k kind.Kind, class uint32, tag string) *selection.Item {
	return &selection.Item{Kind: k, Entry: &archive.Entry{
		TableOID: class, Tag: tag, Namespace: archive.NullString{String: "s", Valid: true},
		DropStmt: "DROP", Defn: "CREATE TABLE s.t (n int, CONSTRAINT positive CHECK (n > 0))",
	}}
}

func TestEffects(t *testing.T) {
	table, key, function := entry(kind.Table, 1259, "t"), entry(kind.Constraint, 2606, "t key"), entry(kind.Function, 1255, `f("text")`)
	for name, c := range map[string]struct {
		drops []*selection.Item
		want  string // each effect's blockers, partitions and parts
	}{
		"a table alone":     {[]*selection.Item{table}, "t [{2606 fk} {1259 v}] [{1259 part}] [{1259 extra} {2606 key}];"},
		"a key alone":       {[]*selection.Item{key}, "t key [{2606 fk}] [] [];"},
		"a function alone":  {[]*selection.Item{function}, `f("text") [{2605 cast} {2604 default}] [] [];`},
		"an absent table":   {[]*selection.Item{entry(kind.Table, 1259, "absent")}, ""},
		"an old key's tag":  {[]*selection.Item{entry(kind.Constraint, 2606, "key")}, "key [{2606 fk}] [] [];"},
		"a key and a table": {[]*selection.Item{key, table, entry(kind.View, 1259, "v")}, "t [{2606 fk}] [{1259 part}] [{1259 extra}];"},
		"everything": {[]*selection.Item{
			function, entry(kind.Cast, 2605, "CAST (a AS b)"), table, entry(kind.Table, 1259, "part"), entry(kind.Table, 1259, "other"),
			entry(kind.View, 1259, "v"), key, entry(kind.Index, 1259, "extra"), entry(kind.FKConstraint, 2606, "other fk"),
		}, ""},
	} {
		got := ""
		for _, e := range New(rowsOf(dependencies), rowsOf(objects)).Drop(sqltext.Dialect{}, c.drops) {
			got += fmt.Sprintf("%s %v %v %v;", e.Item.Tag, e.Blockers, e.Partitions, e.Belongings)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
