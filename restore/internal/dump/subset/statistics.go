package subset

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Statistics leaves out the planner statistics that may quote rows which are left out.
//
// Those are the statistics of the table, of its parents, and of every materialized view that reaches
// one of them through views, functions and operators. A function's body may name a table without its
// schema, so that search goes by bare names. It errs towards too much, which costs only an ANALYZE.
type Statistics struct {
	ix        *objects.Index
	losesRows func(sqltext.Name) bool
	// unselected holds for the tables and views that -t and -n pass over.
	unselected func(sqltext.Name) bool
	// wary says that relations which the dump does not describe count as tainted.
	wary    bool
	anyLost bool

	tainted objects.Set
	words   map[string]bool // the bare names of all that is tainted
	// readers holds the definitions that are not tainted, by each word in them.
	readers map[string][]*objects.Object
	filled  objects.Set // the tables that the dump has data for
	ties    int         // that it has seen
}

// NewStatistics returns Statistics that have seen no entry. wary says that losesRows may hold for a table that the dump lacks.
func NewStatistics(ix *objects.Index, losesRows, unselected func(sqltext.Name) bool, wary bool) *Statistics {
	s := &Statistics{
		ix: ix, wary: wary, anyLost: wary, losesRows: losesRows, unselected: unselected,
		tainted: objects.Set{}, words: map[string]bool{}, readers: map[string][]*objects.Object{}, filled: objects.Set{},
	}
	// Through these, SQL reads tables that it does not name.
	for _, word := range []string{"execute", "query_to_xml", "query_to_xml_and_xmlschema", "table_to_xml", "table_to_xml_and_xmlschema", "cursor_to_xml",
		"schema_to_xml", "schema_to_xml_and_xmlschema", "database_to_xml", "database_to_xml_and_xmlschema", "ts_stat", "dblink", "pg_stats", "pg_statistic"} {
		s.words[word] = true
	}
	return s
}

// Apply judges the Index's latest entries.
func (s *Statistics) Apply(batch []*objects.Object) {
	for _, tie := range s.ix.Ties()[s.ties:] {
		if s.tainted[tie.Child] || s.losesRows(tie.Child) || s.unselected(tie.Child) {
			s.taint(objects.Relation(tie.Parent))
		}
	}
	s.ties = len(s.ix.Ties())
	for _, o := range batch {
		s.read(o)
	}
	for _, o := range batch {
		if s.anyLost && isStatistics(o.Item.Kind) && (s.ix.Within(o, s.tainted) || s.losesRows(o.ID.Name) || s.isOfUnknownOrigin(o)) {
			o.Item.LeaveOut()
		}
	}
}

func isStatistics(k kind.Kind) bool {
	return k == kind.StatisticsData || k == kind.ExtendedStatisticsData
}

// isOfUnknownOrigin is for a dump without the schema, which does not say what an index is on or what a view reads.
func (s *Statistics) isOfUnknownOrigin(o *objects.Object) bool {
	return s.wary && s.ix.Subject(o) == nil && (o.ID.Kind != kind.Table || !s.filled[o.ID.Name])
}

func (s *Statistics) read(o *objects.Object) {
	k := o.Item.Kind
	if k == kind.TableData {
		s.filled[o.ID.Name] = true
	}
	switch {
	case o.Drop:
	case o.IsRelation() && (s.losesRows(o.ID.Name) || s.unselected(o.ID.Name) && k != kind.Sequence && k != kind.SequenceSet):
		s.anyLost = true
		s.taint(o.ID)
	case k == kind.ForeignTable, k == kind.Function && !s.hasReadableBody(o):
		s.taint(objects.ID{Name: o.ID.Name}) // only its readers
	case slices.Contains([]kind.Kind{kind.View, kind.MaterializedView, kind.Function, kind.Procedure, kind.Aggregate, kind.Operator}, k), k == kind.Rule && o.Rider:
		for word := range stmt.Words(s.ix.Dialect, o.Item.Defn) {
			if s.words[word] {
				s.taint(o.ID)
				return
			}
			if known := s.readers[word]; len(known) == 0 || known[len(known)-1] != o {
				s.readers[word] = append(known, o)
			}
		}
	}
}

func (s *Statistics) hasReadableBody(function *objects.Object) bool {
	return slices.Contains([]string{"sql", "plpgsql", "internal"}, stmt.Language(s.ix.Dialect, function.Item.Defn))
}

// taint marks an object, and all that reads it.
func (s *Statistics) taint(id objects.ID) {
	for queue := []objects.ID{id}; len(queue) > 0; queue = queue[1:] {
		name := queue[0].Name
		if queue[0].Kind == kind.Table && !s.tainted[name] {
			s.tainted[name] = true
			for _, parent := range s.ix.Parents(name) {
				queue = append(queue, objects.Relation(parent))
			}
		}
		for _, reader := range s.readers[name.Name] {
			queue = append(queue, reader.ID)
		}
		s.words[name.Name] = true
		delete(s.readers, name.Name)
	}
}
