package pages

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Outlook is what a dry run knows of the cluster that would be made.
type Outlook struct {
	Major int
	// Bytewise says that the default collation sorts by bytes.
	Bytewise, EvenSmall bool
}

// Forecast tells from a dump's statements which way its entries would go. A run goes by the server's catalog, and by the rows.
type Forecast struct {
	Outlook
	dialect sqltext.Dialect
	tables  map[sqltext.Name]stmt.Table
	domains map[sqltext.Name]stmt.TableColumn
	enums   map[sqltext.Name]bool
	// The keys of a table that is written, or small, can be read.
	written, small map[sqltext.Name]bool
}

// maxDepth ends the search through domains that an edited dump has made into a ring.
const maxDepth = 32

// NewForecast takes all entries of one database.
func (o Outlook) NewForecast(d sqltext.Dialect, items []*selection.Item) *Forecast {
	f := &Forecast{o, d, map[sqltext.Name]stmt.Table{}, map[sqltext.Name]stmt.TableColumn{}, map[sqltext.Name]bool{}, map[sqltext.Name]bool{}, map[sqltext.Name]bool{}}
	for _, it := range items {
		if it.Kind != kind.Table && it.Kind != kind.Type && it.Kind != kind.Domain {
			continue
		}
		if base, isDomain := stmt.ParseDomain(d, it.Defn); isDomain {
			f.domains[nameOf(it)] = base
		} else if stmt.ParseType(d, it.Defn, it.Namespace.String).IsEnum {
			f.enums[nameOf(it)] = true
		} else if table, ok := stmt.ParseTable(d, it.Defn, it.Namespace.String); ok {
			f.tables[table.Name] = table
		}
	}
	return f
}

func nameOf(it *selection.Item) sqltext.Name {
	return sqltext.Name{Schema: it.Namespace.String, Name: it.Tag}
}

func (f *Forecast) verdict(reason string) Verdict {
	return Verdict{Written: reason == "", Reason: f.dialect.Encoding.ToUTF8(reason)}
}

// OfRows is asked about each table's data before OfIndex is about its indexes.
func (f *Forecast) OfRows(it *selection.Item, plan graph.LoadPlan, isSmall bool) Verdict {
	table, reason := nameOf(it), whyNotRows(plan)
	switch {
	case !knowsVersion(f.Major):
		reason = reasonVersion
	case reason != "":
	case isSmall && !f.EvenSmall:
		reason = reasonSmall
	case f.tables[table].Unlogged:
		reason = reasonUnlogged
	}
	for _, c := range f.columns(table) {
		if c.Generated != "" {
			reason = cmp.Or(reason, reasonComputed(c.Name))
		} else if !f.hasEncoder(f.underlying(c)) {
			reason = cmp.Or(reason, reasonType(c.Name, c.Type))
		}
	}
	f.written[table], f.small[table] = reason == "", isSmall
	return f.verdict(reason)
}

func (f *Forecast) columns(name sqltext.Name) (columns []stmt.TableColumn) {
	table := f.tables[name]
	delete(f.tables, name) // so that a ring of parents ends here
	for _, parent := range table.Parents {
		columns = append(columns, f.columns(parent)...)
	}
	f.tables[name] = table
	return append(columns, slices.DeleteFunc(slices.Clone(table.Columns), func(c stmt.TableColumn) bool { return c.Type == "" })...)
}

// underlying looks through domains.
func (f *Forecast) underlying(c stmt.TableColumn) stmt.TableColumn {
	for range maxDepth {
		if base, isDomain := f.domains[c.TypeName]; isDomain {
			base.IsArray, base.Collation = base.IsArray || c.IsArray, cmp.Or(c.Collation, base.Collation)
			c = base
		}
	}
	return c
}

// builtinOf returns the name that pg_type has for a column's type, or "" if that is not enough to tell its encoder.
func (f *Forecast) builtinOf(c stmt.TableColumn) string {
	t := stmt.ParseDataType(f.dialect, c.Type)
	if t.Name.Schema != "" || t.Name.Name == "interval" && t.Modifiers != "" {
		return ""
	}
	return t.Name.Name
}

func (f *Forecast) hasEncoder(c stmt.TableColumn) bool {
	_, known := value.Builtin(f.builtinOf(c), -1, value.Server{Major: f.Major})
	return known || f.enums[c.TypeName]
}

// OfIndex returns the zero Verdict for an entry that is no index or key.
func (f *Forecast) OfIndex(it *selection.Item) Verdict {
	reason := whyNeverAsked(f.dialect, it)
	if reason == "" || it.Kind == kind.TableData {
		return Verdict{}
	}
	switch shape := stmt.ParseShape(f.dialect, it.Defn, it.Namespace.String); {
	case reason == reasonServersRows && shape.Kind == stmt.ForeignKey && f.tables[shape.Table].Partitioned:
		return f.verdict("its table is partitioned, and only the run can tell for which partitions pgrush checks it")
	case reason != reasonServersRows || !f.written[shape.Table]:
		return f.verdict(reason)
	case shape.Kind == stmt.ForeignKey && !f.written[shape.Other] && !f.small[shape.Other]:
		return f.verdict(reasonReferred)
	case shape.Kind == stmt.ForeignKey:
		var keys []stmt.IndexKey
		own, _ := stmt.ForeignKeyColumns(f.dialect, it.Defn)
		for _, name := range own {
			keys = append(keys, stmt.IndexKey{Name: name, Collation: "C"}) // equal text has equal bytes
		}
		return f.verdict(f.whyNotKeys(shape.Table, keys))
	case shape.Computed:
		return f.verdict(reasonNotPlain)
	default:
		return f.verdict(f.whyNotKeys(shape.Table, stmt.BTreeKeys(f.dialect, it.Defn)))
	}
}

func (f *Forecast) whyNotKeys(table sqltext.Name, keys []stmt.IndexKey) string {
	if len(keys) == 0 {
		return reasonNotPlain
	}
	columns := f.columns(table)
	for _, key := range keys {
		i := slices.IndexFunc(columns, func(c stmt.TableColumn) bool { return c.Name == key.Name })
		if i < 0 {
			return reasonNotPlain
		}
		if !f.knowsOrder(f.underlying(columns[i]), key) {
			return reasonKeyType(key.Name, columns[i].Type)
		}
	}
	return ""
}

func (f *Forecast) knowsOrder(c stmt.TableColumn, key stmt.IndexKey) bool {
	name := f.builtinOf(c)
	if _, known := orders[name]; c.IsArray || !known && !f.enums[c.TypeName] {
		return false
	}
	if name != "text" && name != "varchar" && name != "bpchar" || key.Class != "" {
		return key.Class == "" || strings.HasSuffix(key.Class, "_pattern_ops")
	}
	collation := cmp.Or(key.Collation, c.Collation)
	return collation == "" && f.Bytewise || slices.Contains([]string{"C", "POSIX", "ucs_basic", "pg_c_utf8", "pg_unicode_fast"}, collation)
}
