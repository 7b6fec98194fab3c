package restore

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/source"
)

// identity is how a ledger knows the run. It leaves out what only changes the speed.
func (r *restoring) identity(d source.Dump) recovery.Identity {
	name, picked := d.Identity(r.summary(picks))
	options := sha256.Sum256([]byte(r.summary(changesResult) + picked))
	own := ledger.Identity{Archive: name, Options: hex.EncodeToString(options[:]), DumpName: r.dumpName()}
	return recovery.Identity{Identity: own, Former: r.formerIdentity(), FollowsLedger: r.followsLedger}
}

// formerOptions are those that ledgers before format 3 could record. The list never grows.
const formerOptions = `--no-schema --no-data --section --schema --table --index --function --trigger --use-list --from-database
	--exclude-schema --no-statistics --no-privileges --no-comments --no-security-labels --no-policies --no-publications --no-subscriptions
	--exclude-table --exclude-table-data --exclude-extension --with-dependents --into-schema --map-role --where --on-conflict-do-nothing
	--clean --if-exists --create --no-owner --disable-triggers --use-set-session-authorization --no-tablespaces --no-table-access-method
	--enable-row-security --superuser --role --no-data-for-failed-tables --validate-later --sql-before --sql-before-data --sql-after`

// formerIdentity spells the options as those ledgers do.
func (o *Options) formerIdentity() *recovery.Former {
	known := strings.Fields(formerOptions)
	if slices.ContainsFunc(o.givenWith(picks|changesResult), func(r row) bool { return !slices.Contains(known, r.flag) }) {
		return nil
	}
	s, t, l, r := &o.Select, &o.Statements, &o.Load, &o.Rename
	former := &recovery.Former{HasList: s.UseList != ""}
	patterns := [][]string{s.ExcludeTables, s.ExcludeTableData, s.ExcludeExtensions}
	if len(slices.Concat(patterns...))+len(r.Roles) > 0 || r.IntoSchema+l.Where != "" || s.WithDependents || l.OnConflictDoNothing {
		former.Rewriting = fmt.Sprintf("%q %q %q %q %t %t\n", patterns, r.Roles, r.IntoSchema, l.Where, s.WithDependents, l.OnConflictDoNothing)
	}
	for _, file := range o.Hooks.given() {
		former.Hooks += " " + string(file.point)
	}
	sum := sha256.New()
	fmt.Fprintln(sum, s.NoSchema, s.NoData, s.NoStatistics, s.NoPrivileges, s.NoComments, s.NoSecurityLabels, s.NoPolicies, s.NoPublications, s.NoSubscriptions,
		t.Clean, t.IfExists, t.Create, t.NoOwner, t.NoTablespaces, t.NoTableAccessMethod, t.DisableTriggers, t.EnableRowSecurity, l.NoDataForFailedTables)
	fmt.Fprintf(sum, "%d %q\n", s.Sections, [][]string{s.Schemas, s.ExcludeSchemas, s.Tables, s.Indexes, s.Functions, s.Triggers, {s.UseList, s.FromDatabase, t.Superuser, t.Role}})
	if l.ValidateLater != "" {
		former.Amendment = "validate-later"
		fmt.Fprintln(sum, former.Amendment)
	}
	fmt.Fprint(sum, former.Rewriting)
	former.Script = hex.EncodeToString(sum.Sum(nil))
	return former
}
