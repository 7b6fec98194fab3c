package recovery

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// Ledgers before format 3 sum up the same options in another way. For a script
// they hold the path of its list. For an archive they hold which entries were
// picked, and their releases applied pgrush's own options neither to inheriting tables nor to statistics.

// matchesFormerly reports whether such a ledger may stem from this run's options.
func (cfg *Config) matchesFormerly(found *ledger.Ledger) bool {
	options := found.Identity.Options
	if cfg.Generator.IsScript() {
		return options == cfg.FormerOptions+cfg.hookSuffix()
	}
	_, hooks, _ := strings.Cut(options, " ")
	if !found.Outdated || cfg.Selection.Refinement == nil || hooks != strings.TrimSpace(cfg.hookSuffix()) || options == cfg.optionsDigest("") || !cfg.mayPickOtherwise() {
		return false
	}
	cfg.Notify.Warn("an earlier release wrote the ledger, and applied these options to other entries, so they cannot be compared with that run's",
		"if they differ from that run's, start over")
	return true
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
			return picksTables && cfg.Generator.Dialect().Scan(it.Defn).Seek("INHERITS")
		}
		return false
	})
}

// checkFormerList finds what it can of a list that has changed under its path:
// data that the earlier run did not pick, ahead of entries that it has finished.
func (s *ResumingScript) checkFormerList(items []*selection.Item, finished []ledger.Record) error {
	if len(finished) == 0 || s.found.Identity.Options == s.cfg.identity().Options {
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
