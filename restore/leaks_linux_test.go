package restore_test

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func countFiles(t *testing.T, dir string) int {
	t.Helper()
	entries, err := os.ReadDir(dir)
	restoretest.Require(t, err)
	return len(entries)
}

// It is not parallel, so that it has the process to itself.
func TestNoExitPathLeavesAnythingBehind(t *testing.T) {
	source := sourceOf(t, keyedTable+"CREATE TABLE other AS TABLE big; SELECT lo_from_bytea(0, repeat('x', 100000)::bytea)")
	archive := source.dump(t, toPipe)
	content, err := os.ReadFile(archive)
	restoretest.Require(t, err)
	cut := saved(t, content[:len(content)/3])
	endings := map[string]restore.Status{
		"cut archive": restore.StatusFailed, "no database": restore.StatusFailed, "first error": restore.StatusFailed,
		"interrupt while loading": restore.StatusInterrupted, "interrupt while building": restore.StatusInterrupted,
		"lost connection": restore.StatusFailed, "spooled pipe": restore.StatusFailed, // backwards, a large object is written before it exists
	}
	for name, arrange := range map[string]func(t *testing.T, o *restore.Options, db database, cancel func()){
		"success":     func(*testing.T, *restore.Options, database, func()) {},
		"resumable":   func(_ *testing.T, o *restore.Options, _ database, _ func()) { o.Load.Resume = true },
		"cut archive": func(_ *testing.T, o *restore.Options, _ database, _ func()) { o.Source.Path = cut },
		"no database": func(_ *testing.T, o *restore.Options, db database, _ func()) {
			o.Target.Database = db.server.URL("none")
		},
		"first error": func(t *testing.T, o *restore.Options, db database, _ func()) {
			db.exec(t, "CREATE TABLE a_index ()")
			o.Load.ExitOnError = true
		},
		"interrupt while loading": func(_ *testing.T, o *restore.Options, _ database, cancel func()) {
			*o = onMessage(*o, `data for table "public.other"`, cancel)
		},
		"interrupt while building": func(_ *testing.T, o *restore.Options, _ database, cancel func()) {
			*o = onMessage(*o, "creating INDEX", cancel)
		},
		"lost connection": func(t *testing.T, o *restore.Options, db database, _ func()) {
			*o = onMessage(*o, `data for table "public.other"`, func() {
				db.exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
			})
		},
		"spooled pipe": func(t *testing.T, o *restore.Options, _ database, _ func()) {
			o.Select.UseList = saved(t, backwards(t, source, archive))
			o.Source = restore.Source{Reader: bytes.NewBuffer(content)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, source.server)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			o := optionsInto(db, archive, splitUp)
			o.OnProgress = func(restore.Progress) {}
			arrange(t, &o, db, cancel)
			temporary := t.TempDir()
			t.Setenv("TMPDIR", temporary)
			// A finalizer would close what was forgotten.
			defer debug.SetGCPercent(debug.SetGCPercent(-1))
			goroutines, descriptors := goleak.IgnoreCurrent(), countFiles(t, "/proc/self/fd")

			if report, err := restore.Run(ctx, o); report.Status != cmp.Or(endings[name], restore.StatusOK) {
				t.Errorf("the status is %s: %v", report.Status, err)
			}

			// A request to cancel lasts until the server has answered it.
			await(t, func() bool { return goleak.Find(goroutines) == nil })
			goleak.VerifyNone(t, goroutines)
			if now := countFiles(t, "/proc/self/fd"); now != descriptors {
				t.Errorf("%d descriptors are open, and %d were", now, descriptors)
			}
			if left := countFiles(t, temporary); left > 0 {
				t.Errorf("%d temporary files are left", left)
			}
			const backends = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
			await(t, func() bool { return db.exec(t, backends) == "0" })
			db.want(t, backends, "0")
		})
	}
}

// backwards lists an archive's entries in reverse.
func backwards(t *testing.T, source database, archive string) []byte {
	t.Helper()
	listing, err := source.server.Command("pg_restore", "-l", archive).Output()
	restoretest.Require(t, err)
	lines := bytes.SplitAfter(listing, []byte("\n"))
	slices.Reverse(lines)
	return bytes.Join(lines, nil)
}
