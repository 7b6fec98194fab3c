package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// A dump that is compressed as a whole has one checksum, at its end. By then its
// tables are committed, and if it fails, any of them may hold the wrong byte. So
// each such load is marked as unchecked. When the stream turns out to be
// damaged, the marks say so, the tables are emptied, and --resume loads them again.

// discardDamage follows a run that ended with the given error, and returns the loads whose rows it has removed.
func (cfg *Config) discardDamage(ctx context.Context, cause error) (emptied []tableData) {
	damaged := cfg.Archive.WrapperDamage() != nil && cfg.Archive.ChecksLate()
	if !damaged && !errors.Is(cause, ErrLoadedDamage) || len(cfg.Opener.Backends()) == 0 {
		return nil
	}
	s, err := cfg.reconnect(ctx)
	if err == nil {
		defer s.Close()
		err = cfg.markDamaged(s)
	}
	if err == nil && damaged {
		emptied, err = cfg.emptyUnchecked(s)
	}
	if err != nil && !isMissingDatabase(err) {
		cfg.Notify.Warn("could not remove the rows that came from the damaged stream: "+cfg.Generator.Encoding().ToUTF8(err.Error()), "do not rely on them")
	}
	return emptied
}

func (cfg *Config) markDamaged(s *session.Session) error {
	if !cfg.Journal.State().HasLedger() {
		return nil
	}
	return s.CommitDurably(func() error { return s.Exec(ledger.MarkDamagedSQL) })
}

func (cfg *Config) emptyUnchecked(s *session.Session) ([]tableData, error) {
	j := cfg.Journal
	cat, err := catalog.Read(s, s.Server())
	if err != nil {
		return nil, err
	}
	unchecked := cfg.loadsWithRows(cat, cfg.Selection.Items, func(it *selection.Item) bool {
		load, _ := j.Lookup(graph.Load, it)
		return load.Method != graph.MethodResumed || has(j, ledger.Unchecked, it)
	})
	emptied, kept, err := cfg.empty(s, cat, unchecked)
	if len(emptied) > 0 {
		cfg.Notify.Warn("the damage may be anywhere in the compressed stream, so the rows that came from it were removed from "+cfg.some(emptied),
			"get a sound copy; to salvage this one, unpack it first and restore what that gives")
	}
	if len(kept) > 0 {
		cfg.Notify.Warn("rows that came from the damaged stream stay in "+cfg.some(kept)+", where they cannot be told from other rows", "any of them may be wrong")
	}
	if err != nil {
		return emptied, err
	}
	return emptied, s.MakeDurable()
}

// loadsWithRows returns the chosen loads that have stored rows.
func (cfg *Config) loadsWithRows(cat *catalog.Catalog, items []*selection.Item, chosen func(*selection.Item) bool) (loads []tableData) {
	for _, it := range items {
		if it.Kind != kind.TableData && it.CopyStmt == "" || cfg.Journal.CommittedRows(it) == 0 || !chosen(it) {
			continue
		}
		if t := cfg.tableOf(cat, it); t != nil {
			loads = append(loads, tableData{it, t})
		}
	}
	return loads
}

// tableOf returns the table that a data entry fills, or nil. A script's own COPY may name no schema.
func (cfg *Config) tableOf(cat *catalog.Catalog, it *selection.Item) *catalog.Table {
	name, _ := graph.Target(cfg.Generator.Dialect(), it)
	name.Schema = cmp.Or(name.Schema, "public")
	return cat.Tables[name]
}

// empty removes the rows of some loads where it can. It sends no TRUNCATE to a subscriber, who may have rows of its own.
func (cfg *Config) empty(s *session.Session, cat *catalog.Catalog, loads []tableData) (emptied, kept []tableData, err error) {
	for _, h := range cfg.holdings(cat, loads) {
		done := false
		if !cat.Publications && !slices.ContainsFunc(h.tables, func(t *catalog.Table) bool { return t.Kind != catalog.Ordinary }) {
			if done, err = cfg.emptyIfOurs(s, h); err != nil {
				return emptied, kept, err
			}
		}
		if done {
			emptied = append(emptied, h.loads...)
		} else {
			kept = append(kept, h.loads...)
		}
	}
	return emptied, kept, nil
}

func (cfg *Config) some(loads []tableData) string {
	first := "table " + cfg.Generator.Describe(loads[0].item)
	if len(loads) == 1 {
		return first
	}
	return fmt.Sprintf("%s and %d more", first, len(loads)-1)
}

func (rp *repair) isDamaged(it *selection.Item) bool { return has(rp.cfg.Journal, ledger.Damaged, it) }

// forgetDamaged finds the loads that came from a damaged stream, and returns those that stored rows.
func (rp *repair) forgetDamaged() ([]tableData, error) {
	created := rp.cfg.Journal.Created()
	for _, it := range rp.cfg.Items {
		if !rp.isDamaged(it) {
			continue
		}
		t := rp.cfg.tableOf(rp.catalog, it)
		// What must be removed ahead of the rows may be in a part of the script that has not been read.
		actsOnRows := t != nil && (t.Triggers || t.RowSecurity || len(t.References) > 0) && created[t.Name]
		if it.Text != nil && (actsOnRows || t == nil && it.Kind != kind.Blobs && rp.cfg.Journal.CommittedRows(it) > 0) {
			return nil, rp.cannotReload(it)
		}
		rp.cfg.Notify.Info("the data of " + rp.cfg.Generator.Describe(it) + " came from a damaged stream, so it is loaded again")
		rp.reload(it, t)
	}
	loads := rp.cfg.loadsWithRows(rp.catalog, rp.cfg.Items, rp.isDamaged)
	if len(loads) == 0 {
		return nil, nil
	}
	return loads, rp.forgetRefreshes(loads[0].item)
}

// forgetRefreshes is for the materialized views that may hold copies of a damaged entry's rows.
func (rp *repair) forgetRefreshes(damaged *selection.Item) error {
	if damaged.Text == nil {
		for _, it := range rp.cfg.Items {
			if it.Kind == kind.MaterializedViewData {
				rp.forget(graph.Define, it)
			}
		}
		return nil
	}
	filled, err := rp.session.Query("SELECT FROM pg_catalog.pg_class WHERE relkind = 'm' AND relispopulated")
	if len(filled) > 0 {
		return rp.cannotReload(damaged)
	}
	return err
}

func (rp *repair) emptyDamaged(loads []tableData) error {
	_, kept, err := rp.cfg.empty(rp.session, rp.catalog, loads)
	if len(kept) > 0 && err == nil {
		return rp.cannotReload(kept[0].item)
	}
	return err
}

func (rp *repair) cannotReload(it *selection.Item) error {
	return diag.Refusef("the rows of %s came from a damaged stream, and cannot be replaced without touching others; to start over, %s", rp.cfg.Generator.Describe(it), ledger.StartOver)
}
