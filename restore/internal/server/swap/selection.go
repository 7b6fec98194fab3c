package swap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/subset"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Request is what the user has asked to restore, in UTF-8.
type Request struct {
	Select  selection.Options
	Exclude subset.Patterns
	Where   string
	// MakesTables says that a file of the user's runs before the data, and may create the tables.
	MakesTables bool
}

// IsPartial reports whether the request picks a part of the dump. An exclusion
// does not count: it names what is to go, so nothing vanishes by oversight.
func (r *Request) IsPartial() bool {
	s := &r.Select
	return s.NoSchema || s.NoData || s.UseList || r.Where != "" ||
		len(s.Sections)+len(s.Schemas)+len(s.Tables)+len(s.Indexes)+len(s.Functions)+len(s.Triggers) > 0
}

// Dump is all entries of the database that is restored, wanted or not.
type Dump struct {
	Items  []*selection.Item
	ToUTF8 func(string) string
}

// table is one of the target's tables or materialized views.
type table struct {
	name sqltext.Name
	// created and filled are the kinds of its entries. filled is Unknown if it stores no rows.
	created, filled kind.Kind
	extension       string
	parents         []*table
}

const (
	// ownSchemaSQL holds for the schemas that a dump can have.
	ownSchemaSQL = `nspname !~ '^pg_' AND nspname NOT IN ('information_schema', '` + selection.LedgerSchema + `')`

	tablesSQL = `SELECT c.oid, nspname, relname, relkind, relispopulated, (SELECT extname FROM pg_depend, pg_extension e
	WHERE (classid, objid, deptype, refobjid) = ('pg_class'::regclass, c.oid, 'e', e.oid))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'f', 'm') AND ` + ownSchemaSQL + ` ORDER BY 2, 3`

	// maxNamed bounds the tables in a message.
	maxNamed = 10
)

var kindsOfRelation = map[string][2]kind.Kind{
	"r": {kind.Table, kind.TableData}, "p": {kind.Table}, "f": {kind.ForeignTable}, "m": {kind.MaterializedView, kind.MaterializedViewData},
}

// inspect reads a database in UTF-8. It neither writes nor waits long for the database's users.
func inspect(s *session.Session, queries ...string) ([]catalog.Rows, error) {
	const settings = `SET LOCAL transaction_read_only = on; SET LOCAL lock_timeout = '1s'; SET LOCAL row_security = off; SET LOCAL standard_conforming_strings = on;
SELECT set_config('client_encoding', 'UTF8', true) WHERE getdatabaseencoding() <> 'SQL_ASCII'`
	answers, err := s.Inspect(append([]string{settings}, queries...)...)
	if err != nil {
		return nil, err
	}
	return answers[1:], nil
}

func readTables(s *session.Session) ([]*table, error) {
	answers, err := inspect(s, tablesSQL, "SELECT inhrelid, inhparent FROM pg_inherits")
	if err != nil {
		return nil, refusal(err, "--swap could not list the target's tables: %w", err)
	}
	var tables []*table
	byOID := map[string]*table{}
	for _, row := range answers[0] {
		kinds := kindsOfRelation[row[3]]
		t := &table{name: sqltext.Name{Schema: row[1], Name: row[2]}, created: kinds[0], filled: kinds[1], extension: row[5]}
		if row[4] != "t" {
			t.filled = kind.Unknown
		}
		tables, byOID[row[0]] = append(tables, t), t
	}
	for _, row := range answers[1] {
		if child, parent := byOID[row[0]], byOID[row[1]]; child != nil && parent != nil {
			child.parents = append(child.parents, parent)
		}
	}
	return tables, nil
}

func (t *table) String() string { return `"` + t.name.Schema + "." + t.name.Name + `"` }

func (t *table) matches(patterns []*subset.Pattern) bool {
	return slices.ContainsFunc(patterns, func(p *subset.Pattern) bool { return p.Match(t.name.Schema, t.name.Name) }) ||
		slices.ContainsFunc(t.parents, func(parent *table) bool { return parent.matches(patterns) })
}

func (r *Request) excludes(t *table) bool {
	return slices.Contains(r.Select.ExcludeSchemas, t.name.Schema) || t.matches(r.Exclude.Tables) || t.extension != "" && r.excludesExtension(t.extension)
}

func (r *Request) excludesExtension(name string) bool {
	return slices.ContainsFunc(r.Exclude.Extensions, func(p *subset.Pattern) bool { return p.Match("", name) })
}

// CheckSelection refuses a partial request that would make tables of the target, or their rows, vanish.
func (sw *Swap) CheckSelection(dump Dump) error {
	request, target := &sw.cfg.Request, sw.guard
	if !request.IsPartial() {
		return nil
	}
	tables, err := readTables(target)
	if err != nil {
		return err
	}
	picks := newPicks(request, dump)
	var losses []string
	for _, t := range tables {
		if len(losses) > maxNamed {
			break
		}
		loss, err := picks.lossOf(target, t)
		if err != nil {
			return err
		}
		if loss != "" {
			losses = append(losses, loss)
		}
	}
	if picks.omitsLargeObjects {
		if held, err := mayHoldRows(target, "pg_largeobject_metadata"); err != nil {
			return err
		} else if held {
			losses = append(losses, "the large objects")
		}
	}
	if len(losses) == 0 {
		return nil
	}
	return diag.Refusef(`--swap replaces all of database "%s", and with this selection it would lose %s: to restore only a part, leave out --swap; `+
		"to lose them on purpose, name them with -N, --exclude-table or --exclude-table-data", sw.Names.Target, abridged(losses))
}

func abridged(names []string) string {
	if len(names) > maxNamed {
		return strings.Join(names[:maxNamed], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

type entryKey struct {
	kind kind.Kind
	name sqltext.Name
}

// picks tells which entries a request passes over.
type picks struct {
	request *Request
	entries map[entryKey]*selection.Item
	// byOptions judges by all options but the list and the exclusions.
	byOptions *selection.Selector
	// omitsUnknownSQL says that a script's statements are left out, and any table could be theirs.
	omitsUnknownSQL   bool
	omitsLargeObjects bool
}

func newPicks(request *Request, dump Dump) *picks {
	options := request.Select
	options.ExcludeSchemas, options.UseList = nil, false
	p := &picks{request: request, entries: map[entryKey]*selection.Item{}, byOptions: selection.NewSelector(options)}
	for _, it := range dump.Items {
		p.entries[entryKey{it.Kind, sqltext.Name{Schema: dump.ToUTF8(it.Namespace.String), Name: dump.ToUTF8(it.Tag)}}] = it
		p.omitsUnknownSQL = p.omitsUnknownSQL || it.Text != nil && it.Desc == "SQL" && !it.Wanted()
		p.omitsLargeObjects = p.omitsLargeObjects || it.Kind == kind.Blobs && !it.Wanted()
	}
	return p
}

// omits reports whether the selection is what keeps an entry out, and not an exclusion or the dump's lack of it.
func (p *picks) omits(k kind.Kind, name sqltext.Name) bool {
	if it := p.entries[entryKey{k, name}]; it != nil {
		trial := *it
		p.byOptions.Judge(&trial)
		return !it.Wanted() && (!trial.Wanted() || p.request.Select.UseList)
	}
	entry := &archive.Entry{Tag: name.Name, Namespace: archive.NullString{String: name.Schema, Valid: name.Schema != ""}}
	switch k {
	case kind.TableData:
		entry.Section, entry.HadDumper = archive.Data, true
	case kind.MaterializedViewData:
		entry.Section, entry.Defn = archive.PostData, "REFRESH"
	default:
		entry.Section, entry.Defn = archive.PreData, "CREATE"
	}
	imagined := &selection.Item{Entry: entry, Kind: k}
	p.byOptions.Judge(imagined)
	return p.omitsUnknownSQL || !imagined.Wanted()
}

func (p *picks) has(k kind.Kind, name sqltext.Name) bool { return p.entries[entryKey{k, name}] != nil }

func (p *picks) omitsTable(t *table) bool {
	switch {
	case p.request.MakesTables && !p.omits(kind.TableData, t.name):
		return false
	case t.extension != "":
		return p.omits(kind.Extension, sqltext.Name{Name: t.extension})
	}
	return p.omits(t.created, t.name)
}

// lossOf names what would vanish of a table, or returns "".
func (p *picks) lossOf(target *session.Session, t *table) (string, error) {
	switch {
	case p.request.excludes(t):
		return "", nil
	case p.omitsTable(t):
		return "table " + t.String(), nil
	case !p.request.MakesTables && p.has(kind.TableAttach, t.name) && p.omits(kind.TableAttach, t.name):
		return "the partition " + t.String(), nil
	case t.filled == kind.Unknown, t.matches(p.request.Exclude.Data), t.extension != "" && !p.has(t.filled, t.name):
		return "", nil
	}
	atRisk := "ONLY " + utf8Names.Qualified(t.name.Schema, t.name.Name)
	switch {
	case p.omits(t.filled, t.name):
	case p.request.Where != "" && t.filled == kind.TableData:
		atRisk += fmt.Sprintf(" WHERE (%s\n) IS NOT TRUE", p.request.Where)
	default:
		return "", nil
	}
	if held, err := mayHoldRows(target, atRisk); !held {
		return "", err
	}
	return "rows of " + t.String(), nil
}

var utf8Names, _ = sqltext.LookupEncoding("UTF8")

// mayHoldRows is true as well for a table that cannot be read.
func mayHoldRows(target *session.Session, from string) (bool, error) {
	answers, err := inspect(target, "SELECT FROM "+from+" LIMIT 1")
	switch {
	case session.IsServerError(err):
		return true, nil
	case err != nil:
		return false, err
	}
	return len(answers[0]) > 0, nil
}
