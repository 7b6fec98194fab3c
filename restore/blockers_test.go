package restore_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore"
)

func TestADropThatWaitsNamesItsBlocker(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		format string
		watch  func(*restore.Options)
	}{
		"an archive, with progress": {"-Fc", func(o *restore.Options) { o.Statements.Clean, o.OnProgress = true, func(restore.Progress) {} }},
		"plain SQL, verbosely":      {"-Fp", func(o *restore.Options) { o.Statements.Verbose = true }},
	} {
		parallel(t, name, func(t *testing.T) {
			db := sourceOf(t, "CREATE TABLE item AS SELECT 1 AS id")
			o := flagged(t, db, db.dump(t, c.format, "--clean"), "")
			c.watch(&o)
			holder := holdOpen(t, db, "SET application_name = shop; BEGIN; TABLE item")
			want := fmt.Sprintf("a lock on public.item, behind process %d of postgres (shop), which is idle in transaction => …pg_terminate_backend(%[1]d)", holder.PID())
			// Only there to turn silence into a failure.
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var r checkedRun
			o.OnEvent = func(e restore.Event) {
				if e.Level == restore.LevelWarning {
					r.warnings = append(r.warnings, e.Message+" => "+e.Hint)
					_ = holder.Exec(ctx, "ROLLBACK").Close()
				}
			}
			r.report, r.err = restore.Run(ctx, o)
			r.warned(t, want).ended(t, false)
		})
	}
}
