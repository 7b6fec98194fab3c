package restore

import (
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/pages"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// reportPages adds to the latest entries of the report which way each table, index and key went.
func (r *restoring) reportPages(account engine.Account) {
	if r.way.Pages == nil {
		return
	}
	outcomes := account.Results.Entries
	entries := r.report.Entries[len(r.report.Entries)-len(outcomes):]
	for i, o := range outcomes {
		verdict := r.way.Pages.VerdictOn(account.Dialect, o.Item)
		if entries[i].Reason = verdict.Reason; verdict.Written {
			entries[i].Method = string(graph.MethodPages)
		}
	}
}

// foreseePages does the same for the latest tables of a plan, and adds their indexes and keys.
func (r *restoring) foreseePages(plan *Plan, account engine.Account, loads []engine.LoadPreview) {
	if r.way.Outlook == nil {
		return
	}
	forecast := r.way.Outlook.NewForecast(account.Dialect, account.Archive)
	tables := plan.Tables[len(plan.Tables)-len(loads):]
	for i, load := range loads {
		if load.Item.Kind != kind.TableData {
			continue
		}
		verdict := forecast.OfRows(load.Item, load.Plan, load.IsSmall)
		if tables[i].Reason = verdict.Reason; verdict.Written {
			tables[i].Method = string(graph.MethodPages)
		}
	}
	for _, it := range account.Archive {
		if verdict := forecast.OfIndex(it); it.Wanted() && verdict != (pages.Verdict{}) {
			way := TablePlan{Entry: entryRef(it.Entry, r.dump.ToUTF8), Bytes: -1, Method: string(graph.MethodSQL), Reason: verdict.Reason}
			if verdict.Written {
				way.Method = string(graph.MethodPages)
			}
			plan.Indexes = append(plan.Indexes, way)
		}
	}
}
