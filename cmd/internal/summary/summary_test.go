package summary

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore"
)

func ref(kind, name string) restore.EntryRef {
	return restore.EntryRef{ID: 1, Type: kind, Schema: "public", Name: name}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, "\n"+got); diff != "" {
		t.Error(diff)
	}
}

func TestRestoreGroupsErrorsByCause(t *testing.T) {
	owner := restore.Failure{Entry: ref("TABLE", "t"), Class: restore.ClassAccess, Action: "owner", Cause: "role app is missing", Cure: "create it or pass --no-owner"}
	r := &restore.Report{
		Status: restore.StatusErrors, Seconds: 75, Jobs: 4, Rows: 5000, EarlierRows: 7, Selected: 3,
		Entries: []restore.EntryReport{
			{EntryRef: ref("TABLE", "t"), Seconds: 0.001, Failed: true},
			{EntryRef: ref("INDEX", "i\x1b"), Seconds: 2},
			{EntryRef: ref("TABLE DATA", "t"), Seconds: 70, Rows: 5000, Method: "freeze", HeldRows: true},
		},
		Errors: append(slices.Repeat([]restore.Failure{owner}, 212),
			restore.Failure{Entry: ref("ACL", "TABLE t"), Class: restore.ClassAccess, Action: "create", Cause: owner.Cause, Cure: "create it or pass --no-privileges"},
			restore.Failure{Entry: ref("TABLE", "u"), Class: restore.ClassSchema, Action: "drop", Cause: "there was nothing to drop", Cure: "pass --if-exists"},
			restore.Failure{Entry: ref("TABLE", "u"), Class: restore.ClassSchema, Action: "set", Cause: "tablespace ssd is missing", Cure: "create it or pass --no-tablespaces"},
			restore.Failure{Entry: ref("TABLE DATA", "v"), Class: restore.ClassData, Action: "load", Cause: "bad\ninput", DataLost: true},
			restore.Failure{Entry: ref("SEQUENCE SET", "s"), Class: restore.ClassData, Action: "create", Cause: "no password=hunter2"},
			restore.Failure{Entry: ref("COMMENT", "EXTENSION e"), Class: restore.ClassComment, Action: "create", Cause: "permission was denied"},
		),
		NotLoaded: []restore.NotLoaded{
			{EntryRef: ref("TABLE DATA", "v"), Reason: "failed"}, {EntryRef: ref("TABLE DATA", "u"), Reason: "skipped"},
		},
	}
	expect(t, Restore(r, 79), `
Finished 3 entries (1 with errors) and 5,000 rows in 1m15s with 4 jobs. Earlier
runs loaded 7 rows, which makes 5,007.
Slowest:
   1m10s  TABLE DATA public.t (5,000 rows, freeze)
      2s  INDEX public.i\x1b
DATA NOT RESTORED:
  bad\ninput: 1 load failed (public.v)
  skipped, because a statement for the table failed: 1 load (public.u)
ROWS ADDED TO TABLES THAT HELD SOME, AND PERHAPS DOUBLED:
  public.t (5,000 rows)
Other data errors:
  no password=********: 1 statement failed (public.s)
Schema errors:
  there was nothing to drop: 1 drop failed (public.u); pass --if-exists
  tablespace ssd is missing: 1 statement failed (public.u); create it or pass
    --no-tablespaces
Access errors:
  role app is missing: 212 ownership changes failed; create it or pass
    --no-owner
  role app is missing: 1 grant failed; create it or pass --no-privileges
Comment errors:
  permission was denied: 1 comment failed
`)
}

func TestARunThatEndedEarlySaysSo(t *testing.T) {
	for _, status := range []restore.Status{restore.StatusFailed, restore.StatusInterrupted} {
		if got := Restore(&restore.Report{Status: status}, 80); !strings.HasPrefix(got, "Stopped after") {
			t.Errorf("%s: got %q", status, got)
		}
	}
}

func TestVerification(t *testing.T) {
	expect(t, Verification(&restore.Report{Status: restore.StatusErrors, Entries: []restore.EntryReport{
		{EntryRef: ref("TABLE DATA", "a"), Rows: 1000},
		{EntryRef: ref("TABLE DATA", "b"), Rows: 3, Failed: true},
	}}), `
           ROWS  DATA
          1,000  public.a
        DAMAGED  public.b
Damage found in 1 of 2 data entries.
`)
}

func TestPlan(t *testing.T) {
	expect(t, Plan(&restore.Plan{Archive: "custom", Locate: "offsets", Backend: "pread", Jobs: 2, Entries: 9, Space: 8 << 20, Free: 2 << 30, Checked: true, Tables: []restore.TablePlan{
		{Entry: ref("TABLE DATA", "a"), Bytes: 3 << 20, Method: "freeze", Reason: "new and large"},
		{Entry: ref("TABLE DATA", "b"), Bytes: -1, Method: "copy"},
	}}), `
Archive:  custom
Locating: offsets
Reading:  pread
Jobs:     2
Entries:  9, of which 2 with data (at least 3.0 MiB as stored)
Space:    about 8.0 MiB; 2.0 GiB is free
Target:   checked for what would fail or do harm

     SIZE  METHOD         DATA
  3.0 MiB  freeze         public.a (new and large)
  unknown  copy           public.b

Nothing was changed.
`)
}
