package run

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/verify"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// precheck decodes all data that is still to come, before anything is dropped. Locating would
// not do: it steps over holes. It returns the dump as far as it has got to know it.
func (r *Restore) precheck(ctx context.Context, conversions verify.Conversions) (plainselect.Outlook, error) {
	d, notify := r.cfg.Dump, r.cfg.Engine.Notify
	loads := len(selection.Streams(d.Selection().Items))
	if loads == 0 {
		// This checks a short wrapper, which would otherwise happen after the drops.
		if err := d.Input().Expect(ctx, nil); err != nil {
			return plainselect.Outlook{}, err
		}
	}
	if r.cfg.Engine.Load.NoPrecheck {
		return r.soFar(ctx), nil
	}
	if !d.Input().Rereadable() {
		notify.Info("copying the input to a temporary file, to check it before dropping anything")
	}
	notify.Info("checking the " + r.start.Noun() + " before dropping anything")
	check := verify.Check{Jobs: max(r.cfg.Engine.Load.Jobs, runtime.GOMAXPROCS(0)), Conversions: conversions}
	whole, err := d.ReadAhead(ctx, nil, func(a *input.Archive, items []*selection.Item) error { return check.Items(ctx, a, items) })
	check.Ended(whole.Damage)
	damaged := 0
	for _, result := range check.Results {
		if result.Err != nil {
			damaged++
			r.cfg.Damaged(d.ToUTF8(result.Err.Error()))
		}
	}
	switch {
	case errors.Is(err, input.ErrNoRoom):
		err = diag.Refusef("the dump must be checked before its drops, so nothing was dropped: %w, or pass --no-precheck", err)
	case errors.Is(err, diag.ErrDamaged):
		err = fmt.Errorf("%w; nothing was dropped", err)
	case err != nil:
	case damaged > 0 && r.start.Plain:
		err = diag.Damagef("the script is damaged, so nothing was dropped: get a sound copy of it, or pass --no-precheck")
	case damaged > 0:
		err = diag.Damagef("the data of %d of %d entries is damaged, so nothing was dropped: get a sound copy of the archive, leave those entries out with -L, or pass --no-precheck", damaged, loads)
	default:
		err = refuseUnstorable(check.Results, d.ToUTF8)
	}
	return whole, err
}

// refuseUnstorable stops a restore that would drop a table, and then find that the server refuses its text.
func refuseUnstorable(results []verify.Result, toUTF8 func(string) string) error {
	for _, r := range results {
		found := r.Unstorable
		if found == nil {
			continue
		}
		place := fmt.Sprintf(`%s "%s"`, r.Entry.Desc, toUTF8(r.Entry.Tag))
		if found.Line > 0 {
			place = fmt.Sprint("line ", found.Line)
		}
		return diag.Refusef("%s: %s, so the server would refuse it, and nothing was dropped: %s; --no-precheck goes on all the same", place, found.Cause, found.Cure)
	}
	return nil
}

// precheckEntries is the engine's, for the drops that --clean makes from the entries.
func (r *Restore) precheckEntries(ctx context.Context, conversion sqltext.Conversion) error {
	_, err := r.precheck(ctx, func(*selection.Item) sqltext.Conversion { return conversion })
	return err
}

// precheckAtStart is for a dump whose own statements are known to drop something, or do so ahead of its data.
func (r *Restore) precheckAtStart(ctx context.Context, checkTarget bool) error {
	if r.fillsNewFromPipe() {
		return nil
	}
	if outlook, err := r.cfg.Dump.Look(ctx, source.ToData); err != nil || !outlook.Drops() {
		return err
	}
	return r.precheckStatements(ctx, checkTarget)
}

// precheckFor is for any other, before the first part that drops something.
func (r *Restore) precheckFor(ctx context.Context, c *dump.Database, part *dump.Part, checkTarget bool) error {
	if !part.Drops || r.fillsNewFromPipe() && len(droppedDatabases(c, part.Items...)) == 0 {
		return nil
	}
	return r.precheckStatements(ctx, checkTarget)
}

// fillsNewFromPipe reports whether the drops meet a new and empty database, which is not worth copying a pipe for.
func (r *Restore) fillsNewFromPipe() bool {
	return r.cfg.Engine.NewDatabase && !r.cfg.Dump.Input().Rereadable()
}

// precheckStatements does its work once.
func (r *Restore) precheckStatements(ctx context.Context, checkTarget bool) error {
	if r.prechecked {
		return nil
	}
	r.prechecked = true
	conversions := verify.NoTarget
	if checkTarget {
		known, err := r.server.facts(ctx) // a wrong address must not use up a pipe
		if err != nil {
			return err
		}
		if !r.cfg.Engine.NewDatabase {
			conversions = r.conversionsTo(known.Conversion)
		}
	}
	before := r.cfg.Dump.Input().Stats().Stored
	whole, err := r.precheck(ctx, conversions)
	r.mu.Lock()
	r.rereadBytes = r.cfg.Dump.Input().Stats().Stored - before
	r.mu.Unlock()
	if err != nil || !whole.Complete || !checkTarget {
		return err
	}
	return r.checkReplacing(ctx, whole)
}

// conversionsTo follows a script's own settings, on the way into the user's database.
func (r *Restore) conversionsTo(target sqltext.Conversion) verify.Conversions {
	return func(it *selection.Item) sqltext.Conversion {
		conversion, settings := target, it.Text.Data.Settings
		if !it.HadDumper && len(it.Text.Statements) > 0 {
			settings = it.Text.Statements[0].Settings
		}
		if settings == nil {
			return sqltext.Conversion{}
		}
		if r.start.OwnDatabases && it.Database != "" { // which the script may create in any encoding
			conversion = sqltext.Conversion{}
		}
		if setting := settings.Find(stmt.ClientEncoding); setting != nil && len(setting.Values) > 0 {
			conversion.From, _ = sqltext.LookupEncoding(setting.Values[0])
		}
		return conversion
	}
}
