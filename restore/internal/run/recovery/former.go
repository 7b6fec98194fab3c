package recovery

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Ledgers of formats 1 and 2 sum up the same options in another way. For a script
// they hold the path of its list. For an archive they hold which entries were
// picked, and their releases applied pgrush's own options neither to inheriting tables nor to statistics.

// Former is what it takes to sum up a run's options in that way.
type Former struct {
	// Script is the whole sum for plain SQL, but for Hooks. HasList says that a path is part of it.
	Script  string
	HasList bool
	// Rewriting stands for pgrush's own options, and Amendment for --validate-later. Each may be empty.
	Rewriting, Amendment string
	// Hooks names the user's files, each after a space.
	Hooks string
}

// matchesFormerly reports whether such a ledger may stem from this run's options.
func (cfg *Config) matchesFormerly(found *ledger.Ledger) bool {
	former, options := cfg.Identity.Former, found.Identity.Options
	switch {
	case former == nil:
		return false
	case cfg.Generator.IsScript():
		return options == former.Script+former.Hooks
	case options == cfg.formerDigest(former.Rewriting):
		return true
	}
	_, hooks, _ := strings.Cut(options, " ")
	if !found.Outdated || former.Rewriting == "" || hooks != strings.TrimSpace(former.Hooks) || options == cfg.formerDigest("") || !cfg.mayPickOtherwise() {
		return false
	}
	cfg.Notify.Warn("an earlier release wrote the ledger, and applied these options to other entries, so they cannot be compared with that run's",
		"if they differ from that run's, start over")
	return true
}

// formerDigest is an archive's.
func (cfg *Config) formerDigest(rewriting string) string {
	options, o := sha256.New(), cfg.Generator.Options()
	fmt.Fprint(options, rewriting)
	fmt.Fprintln(options, o.Clean, o.IfExists, o.Create, o.NoOwner, o.UseSetSessionAuthorization, o.NoTablespaces, o.NoTableAccessMethod,
		o.DisableTriggers, o.EnableRowSecurity, cfg.Load.NoDataForFailedTables)
	fmt.Fprintf(options, "%q %q\n", o.Superuser, o.Role)
	if amendment := cfg.Identity.Former.Amendment; amendment != "" {
		fmt.Fprintln(options, amendment)
	}
	for _, it := range cfg.Items {
		fmt.Fprintln(options, it.DumpID, it.Schema, it.Data, it.Statistics)
	}
	return fmt.Sprintf("%x", options.Sum(nil)) + cfg.Identity.Former.Hooks
}

// mayPickOtherwise reports whether the archive has entries that were formerly judged in another way.
func (cfg *Config) mayPickOtherwise() bool {
	items := cfg.Selection.Items
	picksTables := slices.ContainsFunc(items, func(it *selection.Item) bool { return it.Kind == kind.TableData && !it.Wanted() })
	return slices.ContainsFunc(items, func(it *selection.Item) bool {
		switch it.Kind {
		case kind.StatisticsData:
			return !it.Wanted()
		case kind.TableAttach:
			return picksTables
		case kind.Table, kind.ForeignTable:
			return picksTables && hasParents(cfg.Generator.Dialect(), it)
		}
		return false
	})
}

// checkFormerList finds what it can of a list that has changed under its path:
// data that the earlier run did not pick, ahead of entries that it has finished.
func (s *ResumingByPart) checkFormerList(items []*selection.Item, finished []ledger.Record) error {
	if len(finished) == 0 || s.found.Identity.Options == s.cfg.Identity.Options || !s.cfg.Identity.Former.HasList {
		return nil
	}
	last := finished[len(finished)-1].Key.DumpID
	for _, it := range items {
		if it.DumpID == last {
			break
		}
		if it.HasStream() && len(s.records[it.DumpID]) == 0 {
			return diag.Refusef("the target holds an unfinished restore with different options: its list did not pick entry %d; to start over, %s", it.DumpID, ledger.StartOver)
		}
	}
	return nil
}

func hasParents(d sqltext.Dialect, table *selection.Item) bool {
	ties, _ := stmt.Ties(d, table.Defn, table.Namespace.String)
	return len(ties) > 0
}
