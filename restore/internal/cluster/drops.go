package cluster

import (
	"context"
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/engine"
	"github.com/pgrush/pgrush/restore/internal/errkind"
	"github.com/pgrush/pgrush/restore/internal/journal"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/session"
	"github.com/pgrush/pgrush/restore/internal/stages"
)

// checkReplacements looks at the target before a script's first drop. The engine
// cannot: it sees one part at a time, and the drops come before what they make way for.
func (r *Restore) checkReplacements(ctx context.Context, replacements []stages.Replacement) error {
	for _, replacement := range replacements {
		if err := r.checkReplacement(ctx, replacement); err != nil {
			return err
		}
	}
	return nil
}

func (r *Restore) checkReplacement(ctx context.Context, replacement stages.Replacement) error {
	cfg, gen := &r.cfg.Engine, replacement.Generator
	s, _, err := session.NewOpener(session.Config{Dial: r.cfg.Target.Dial, Generator: gen, Notify: cfg.Notify}).OpenLeader(ctx, "")
	if err != nil {
		return err
	}
	defer s.Close()
	findings, err := preflight.CheckReplacement(s, preflight.Input{
		Selection: replacement.Selection, Items: replacement.Items, Generator: gen, Server: s.Server(), Notify: cfg.Notify,
		NewDatabase: cfg.NewDatabase, Resume: cfg.Resume, NoPrecheck: cfg.NoPrecheck,
		ExitOnError: cfg.ExitOnError || cfg.SingleTransaction || cfg.TransactionSize > 0,
	}, replacement.Alone && len(cfg.Hooks) == 0)
	if findings != nil {
		r.cfg.Done(engine.Account{Findings: *findings})
	}
	return err
}

// noteKeptDatabases remembers the databases that a run failed to drop.
func (r *Restore) noteKeptDatabases(results journal.Results) {
	for _, o := range results.Failed {
		if o.Item == nil || !stages.DropsDatabase(o.Item) {
			continue
		}
		if failure, refused := journal.RefusalToDrop(o.Failures); refused {
			r.kept[o.Item.Tag] = failure.Message
		}
	}
}

// avoidKept keeps a dump's entries out of the database that it was to replace.
func (r *Restore) avoidKept(c *stages.Connection, reason string) error {
	message := fmt.Sprintf(`database "%s" could not be dropped`, c.Generator.Encoding().ToUTF8(c.Database))
	if !r.cfg.Script.IsCluster() {
		return errkind.Refusef("line %d: %s, so nothing was restored into it: %s", c.Line, message, reason)
	}
	return r.leaveOut(c, message, reason)
}
