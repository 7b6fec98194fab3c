package restore

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/pgrush/pgrush/restore/archive"
)

// trait is something that follows from an option, beyond what its own code does.
type trait uint8

const (
	// picks decides which entries are wanted. A resumed run must pick the same.
	picks trait = 1 << iota
	// changesResult makes the same entries give another database. A resumed run must have the same value.
	changesResult
	// narrows names what is wanted, and does not merely leave something out. SQL of unknown kind is then not wanted.
	narrows
	// needsHeaders depends on knowing what each entry is, so a script without pg_dump's comments is refused.
	needsHeaders
	// rewrites is applied by package rewrite.
	rewrites
	// oneDatabase cannot follow a script from database to database.
	oneDatabase

	// tunes has no such consequences.
	tunes trait = 0
)

// row describes one option.
type row struct {
	flag   string
	traits trait
	// value is empty unless the option is given.
	value string
}

// table has a row for every option of a restore. The identity of a ledger, the refusals
// of plain SQL and the advice come from it. The order of the rows is part of the ledger's format.
func (o *Options) table() []row {
	const names = picks | narrows | needsHeaders
	const omits = picks | needsHeaders
	const excludes = changesResult | needsHeaders | rewrites
	sel, sql, load := &o.Select, &o.Statements, &o.Load
	return []row{
		{"--no-schema", names, value(sel.NoSchema)},
		{"--no-data", names, value(sel.NoData)},
		{"--section", names, values(sel.Sections)},
		{"--schema", names, values(sel.Schemas)},
		{"--table", names, values(sel.Tables)},
		{"--index", names, values(sel.Indexes)},
		{"--function", names, values(sel.Functions)},
		{"--trigger", names, values(sel.Triggers)},
		{"--use-list", picks | narrows, value(sel.UseList != "")}, // the dump knows what it lists
		{"--from-database", picks, value(sel.FromDatabase)},
		{"--exclude-schema", omits | rewrites, values(sel.ExcludeSchemas)}, // statistics in other schemas may quote its rows
		{"--no-statistics", omits, value(sel.NoStatistics)},
		{"--no-privileges", omits, value(sel.NoPrivileges)},
		{"--no-comments", omits, value(sel.NoComments)},
		{"--no-security-labels", omits, value(sel.NoSecurityLabels)},
		{"--no-policies", omits, value(sel.NoPolicies)},
		{"--no-publications", omits, value(sel.NoPublications)},
		{"--no-subscriptions", omits, value(sel.NoSubscriptions)},
		{"--strict-names", tunes, value(sel.StrictNames)},

		{"--exclude-table", excludes, values(sel.ExcludeTables)},
		{"--exclude-table-data", excludes, values(sel.ExcludeTableData)},
		{"--exclude-extension", excludes, values(sel.ExcludeExtensions)},
		{"--with-dependents", changesResult | narrows | needsHeaders | rewrites, value(sel.WithDependents || o.Rename.IntoSchema != "")},
		{"--into-schema", changesResult | rewrites, value(o.Rename.IntoSchema)},
		{"--map-role", changesResult | rewrites, pairs(o.Rename.Roles)},
		{"--where", changesResult | rewrites, value(load.Where)},
		{"--on-conflict-do-nothing", changesResult | rewrites, value(load.OnConflictDoNothing)},
		{"--mask", changesResult | needsHeaders | rewrites, values(o.Mask.spelled())},
		{"--mask-key", changesResult, value(o.Mask.keyDigest())},
		{"--encoding", changesResult, value(o.Source.encodingName())},

		// These lead to the dump, which a ledger knows by its content.
		{"--latest", tunes, value(o.Source.Latest)},
		{"--member", tunes, value(o.Source.Member)},
		{"--identity", tunes, values(o.Identities)},

		{"--clean", changesResult | needsHeaders, value(sql.Clean)},
		{"--if-exists", changesResult | needsHeaders, value(sql.IfExists)},
		{"--create", changesResult | needsHeaders, value(sql.Create)},
		{"--no-owner", changesResult | needsHeaders, value(sql.NoOwner)},
		{"--disable-triggers", changesResult | needsHeaders, value(sql.DisableTriggers)},
		{"--use-set-session-authorization", changesResult, value(sql.UseSetSessionAuthorization)},
		{"--no-tablespaces", changesResult, value(sql.NoTablespaces)},
		{"--no-table-access-method", changesResult, value(sql.NoTableAccessMethod)},
		{"--enable-row-security", changesResult, value(sql.EnableRowSecurity)},
		{"--superuser", changesResult, value(sql.Superuser)},
		{"--role", changesResult, value(sql.Role)},
		{"--search-path", changesResult, value(sql.SearchPath)},
		{"--single-transaction", tunes, value(sql.SingleTransaction)},
		{"--transaction-size", tunes, value(sql.TransactionSize)},
		{"--restrict-key", tunes, value(sql.RestrictKey)},
		{"--verbose", tunes, value(sql.Verbose)},

		{"--jobs", tunes, value(load.Jobs)},
		{"--split", tunes, value(load.Split)},
		{"--exit-on-error", tunes, value(load.ExitOnError)},
		{"--no-data-for-failed-tables", changesResult, value(load.NoDataForFailedTables)},
		{"--analyze", tunes, value(load.Analyze)},
		{"--resume", tunes, value(load.Resume)},
		{"--no-precheck", tunes, value(load.NoPrecheck)},
		{"--swap", oneDatabase, value(load.Swap)},
		{"--drop-previous", tunes, value(load.DropPrevious)},
		{"--globals", tunes, value(o.Globals)},
		{"--pgdata", tunes, value(o.DataDir.Path)},
		{"--pages", tunes, value(int(o.DataDir.Pages))},
		{"--pg-bin", tunes, value(o.DataDir.Bin)},
		{"--initdb", tunes, values(o.DataDir.Initdb)},
		{"--tablespace", tunes, pairs(o.DataDir.Tablespaces)},

		// A file counts without its path or content, so that one that failed can be mended.
		{"--validate-later", changesResult | oneDatabase, value(load.ValidateLater != "")},
		{"--sql-before", changesResult | oneDatabase, value(o.Hooks.Before != "")},
		{"--sql-before-data", changesResult | oneDatabase, value(o.Hooks.BeforeData != "")},
		{"--sql-after", changesResult | oneDatabase, value(o.Hooks.After != "")},
	}
}

func value[T bool | int | int64 | string](v T) string {
	var unset T
	if v == unset {
		return ""
	}
	return strconv.Quote(fmt.Sprint(v))
}

func values[T string | archive.Section](list []T) (text string) {
	for _, v := range list {
		text += strconv.Quote(fmt.Sprint(v))
	}
	return text
}

func pairs(m map[string]string) (text string) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		text += values([]string{key, m[key]})
	}
	return text
}

// givenWith returns the rows of the given options that have any of some traits.
func (o *Options) givenWith(traits trait) []row {
	return slices.DeleteFunc(o.table(), func(r row) bool { return r.value == "" || r.traits&traits == 0 })
}

func (o *Options) has(t trait) bool { return len(o.givenWith(t)) > 0 }

// summary leaves out what is not given, so that a new option changes no ledger's identity.
func (o *Options) summary(t trait) (text string) {
	for _, r := range o.givenWith(t) {
		text += r.flag + "=" + r.value + "\n"
	}
	return text
}
