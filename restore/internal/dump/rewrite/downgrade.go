package rewrite

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Downgrade leaves out what a server is too old to know.
//
// pg_dump writes for a server of its own version. Some of what it writes changes
// nothing that a user stored, and would only fail on an older one: the planner's
// statistics, and options of CREATE DATABASE that spell out a default. It takes
// those out. It does no I/O and changes no entry, so the ledger still knows a
// restore by the archive's own text.

// The first major versions that know each thing.
const (
	localeOptionSince       = 13
	localeProviderSince     = 15
	statisticsSince         = 18
	extendedStatisticsSince = 19
)

// Downgrade returns the items as a server of a major version can take them, and names for what is left out.
func Downgrade(major int, items []*selection.Item, dialect sqltext.Dialect) (fitted []*selection.Item, leftOut []string) {
	fitted = make([]*selection.Item, 0, len(items))
	leave := func(what string) {
		if !slices.Contains(leftOut, what) {
			leftOut = append(leftOut, what)
		}
	}
	for _, it := range items {
		switch {
		case it.Kind == kind.StatisticsData && major < statisticsSince:
			leave(Statistics)
		case it.Kind == kind.ExtendedStatisticsData && major < extendedStatisticsSince:
			leave(ExtendedStatistics)
		case createsDatabase(it) && major < localeProviderSince:
			fitted = append(fitted, rewritten(it, func(sql string) string { return createDatabase(major, sql, dialect, leave) }))
		default:
			fitted = append(fitted, it)
		}
	}
	return fitted, leftOut
}

// What can be left out.
const (
	Statistics         = "the planner's statistics"
	ExtendedStatistics = "the data of extended statistics"
	LocaleProvider     = "the database's locale provider, which is the default one"
)

// createsDatabase goes by the description too, since in plain SQL the entry is of unknown kind.
func createsDatabase(it *selection.Item) bool {
	return it.Kind == kind.Database || kind.Of(it.Desc) == kind.Database
}

// rewritten returns a copy of an item with other SQL.
func rewritten(it *selection.Item, rewrite func(string) string) *selection.Item {
	item := it.Clone()
	item.Defn = rewrite(it.Defn)
	if text := item.Text; text != nil {
		for i := range text.Statements {
			text.Statements[i].SQL = rewrite(text.Statements[i].SQL)
		}
	}
	return item
}

// createDatabase keeps any provider but libc, since a database without it would sort differently.
func createDatabase(major int, sql string, dialect sqltext.Dialect, leave func(string)) string {
	s := dialect.Scan(sql)
	if !s.Accept("CREATE", "DATABASE") {
		return sql
	}
	editor := objects.Edit(sql)
	for !s.Done() {
		start := s.Consumed()
		var replacement string
		switch {
		case s.Accept("LOCALE_PROVIDER", "=", "libc"):
			leave(LocaleProvider)
		case major < localeOptionSince && s.Accept("LOCALE", "="):
			replacement = " LC_COLLATE = " + s.Text() + " LC_CTYPE = " + s.Text()
			s.Advance()
		default:
			s.Advance()
			continue
		}
		editor.Replace(sqltext.Span{Start: start, End: s.Consumed()}, replacement)
	}
	return editor.String()
}
