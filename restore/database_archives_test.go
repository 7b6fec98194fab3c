package restore_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

// forEachCase runs a subtest for each hard case's source database.
func forEachCase(t *testing.T, test func(*testing.T, database)) {
	t.Helper()
	forSomeCases(t, 1, test)
}

// forSomeCases is forEachCase, but a quick run takes about one case in n.
func forSomeCases(t *testing.T, n int, test func(*testing.T, database)) {
	t.Helper()
	for _, script := range hardCases(t, "") {
		sampled(t, n, strings.TrimSuffix(filepath.Base(script), ".sql"), func(t *testing.T) {
			test(t, sourceDatabase(t, sharedServer(t, installed), script))
		})
	}
}

// archiveForm is a format, with the ways in which it can be read.
type archiveForm struct {
	name, flag string
	ways       []way
}

// inEveryFormat demands one outcome from each format, in each way that it can be read.
func inEveryFormat(t *testing.T, source database) {
	t.Helper()
	want := trial{server: source.server, archive: source.dump(t)}.judge(t).clean(t)
	for _, format := range oneOrAll(t, []archiveForm{
		{"custom", "-Fc", []way{oneJob, fourJobs, splitUp}},
		{"no-offsets", toPipe, []way{splitUp, fromPipe, {jobs: 1, pipe: true}}},
		{"directory", "-Fd", []way{oneJob, splitUp}},
		{"tar", "-Ft", []way{oneJob, splitUp, fromPipe}},
	}) {
		parallel(t, format.name, func(t *testing.T) {
			trial{server: source.server, archive: source.dump(t, format.flag)}.expect(t, want, format.ways...)
		})
	}
}

func TestDatabaseCases(t *testing.T) {
	t.Parallel()
	forEachCase(t, inEveryFormat)
}

func TestDatabaseOnInstalledVersion(t *testing.T) {
	t.Parallel()
	inEveryFormat(t, sourceDatabase(t, sharedServer(t, installed), storeScript))
}

func TestDatabaseDumpOptions(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	for _, c := range []struct{ script, flags string }{
		{storeScript, "-Z0"},
		{storeScript, "-Zlz4"},
		{storeScript, "-Zzstd -Fd"},
		{storeScript, "--inserts"},
		{storeScript, "--column-inserts --rows-per-insert=7 --on-conflict-do-nothing"},
		{hardCase(t, "01"), "--inserts --rows-per-insert=100"},
		{hardCase(t, "03"), "--load-via-partition-root"},
		{hardCase(t, "06"), "--inserts"},
		{hardCase(t, "07"), "--inserts --rows-per-insert=100"},
		{hardCase(t, "08"), "--column-inserts"},
	} {
		sampled(t, 2, filepath.Base(c.script)+" "+c.flags, func(t *testing.T) {
			tr := trial{server: s, archive: sourceDatabase(t, s, c.script).dump(t, strings.Fields(c.flags)...)}
			tr.expect(t, tr.judge(t), oneJob, splitUp)
		})
	}
}

func TestDatabaseFromOlderDumps(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"9.6", "13", "16", "17"} {
		for _, format := range []string{"-Fc", "-Fd", "-Ft"} {
			parallel(t, version+format, func(t *testing.T) {
				s := sharedServer(t, reference)
				sourceDatabase(t, s, storeScript) // for its roles
				tr := trial{server: s, archive: sourceDatabase(t, sharedServer(t, version), storeScript).dump(t, format)}
				want := tr.judge(t)
				// Dumps before 11 create the public schema, which fails for both programs.
				want.forgiving(`schema "public" already exists`).clean(t)
				tr.expect(t, want, oneJob, splitUp)
			})
		}
	}
}

func TestDatabaseIntoOlderServers(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"13", "16"} {
		parallel(t, version, func(t *testing.T) {
			s := sharedServer(t, version)
			sourceDatabase(t, s, storeScript) // for its roles
			tr := trial{server: s, archive: sourceDatabase(t, sharedServer(t, reference), storeScript).dump(t)}
			want := tr.judge(t).forgiving(`unrecognized configuration parameter "transaction_timeout"`).clean(t)
			tr.expect(t, want, oneJob, splitUp, fromPipe)
			parallel(t, "-1", func(t *testing.T) {
				single := tr
				single.flags = "-1"
				single.expect(t, want, oneJob)
			})
		})
	}
}

// An old server takes its own dumps. The shortcuts and the ledger ask its
// catalog questions that differ from one version to the next.
func TestDatabaseOnOldServers(t *testing.T) {
	t.Parallel()
	for _, version := range strings.Fields(cmp.Or(os.Getenv("PGRUSH_OLD_SERVERS"), "9.6 13")) {
		parallel(t, version, func(t *testing.T) {
			source := sourceDatabase(t, sharedServer(t, version), storeScript)
			tr := trial{server: source.server, archive: source.dump(t)}
			want := tr.judge(t).forgiving("unrecognized configuration parameter")
			want.forgiving(`schema "public" already exists`).clean(t)
			tr.expect(t, want, oneJob, splitUp, fromPipe)
			parallel(t, "cleaned, resumed and analyzed", func(t *testing.T) {
				db := newDatabase(t, source.server)
				tr.pgRestoreInto(t, db)
				o := resumable(db.url(), tr.archive, "c")
				o.Load.Analyze = true
				stopAt(t, o, "creating FK CONSTRAINT")
				mustSucceed(t, o)
				want.mustEqual(t, outcome{exits: want.exits, snapshot: db.snapshot(t)})
			})
		})
	}
}

func TestDatabaseEncodings(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	for _, c := range []struct{ name, stored, client, dumped, text string }{
		{"LATIN1", "LATIN1", "UTF8", "LATIN1", "é×ÿ"},
		// In SJIS, the second byte of each of these is a backslash.
		{"SJIS", "EUC_JP", "UTF8", "SJIS", "表ソ能"},
		{"SQL_ASCII", "SQL_ASCII", "SQL_ASCII", "SQL_ASCII", "\xff\xe9\x80"},
	} {
		parallel(t, c.name, func(t *testing.T) {
			create := "TEMPLATE template0 ENCODING " + c.stored
			source := newDatabase(t, s, create)
			source.exec(t, fmt.Sprintf("\\encoding %s\n", c.client)+strings.ReplaceAll(`
				CREATE SCHEMA "s@";
				CREATE TABLE "s@"."t@" (id int PRIMARY KEY, "c@" text DEFAULT '@');
				CREATE INDEX "i@" ON "s@"."t@" ("c@");
				COMMENT ON TABLE "s@"."t@" IS '@';
				INSERT INTO "s@"."t@" SELECT g, repeat('@', g % 9) || (ARRAY['', E'\n', '\', '''', ';', '.'])[g % 6 + 1] || '@'
				FROM generate_series(1, 3000) g`, "@", c.text))
			for _, form := range []string{"-Fc", "--rows-per-insert=50"} {
				parallel(t, form, func(t *testing.T) {
					tr := trial{server: s, archive: source.dump(t, "--encoding="+c.dumped, form), create: create}
					tr.expect(t, tr.judge(t).clean(t), oneJob, splitUp, fromPipe)
				})
			}
		})
	}
}

func TestDatabaseCorpus(t *testing.T) {
	t.Parallel()
	dir := corpusDir(t)
	entries, err := os.ReadDir(dir)
	restoretest.Require(t, err)
	found := false
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "mistake-") || filepath.Ext(e.Name()) == ".tsv" {
			continue
		}
		found = true
		parallel(t, e.Name(), func(t *testing.T) {
			tr := trial{server: sharedServer(t, reference), archive: filepath.Join(dir, e.Name())}
			ways := []way{oneJob, splitUp}
			if !e.IsDir() {
				ways = append(ways, fromPipe)
			}
			tr.expect(t, tr.judge(t), ways...)
		})
	}
	if !found {
		t.Errorf("%s holds no archive", dir)
	}
}

// TestDatabaseRepeatedly looks for outcomes that depend on timing.
func TestDatabaseRepeatedly(t *testing.T) {
	slow(t)
	t.Parallel()
	var ways []way
	for i := range uint64(repeats(t, "PGRUSH_REPEAT", 2, 2)) {
		ways = append(ways, fourJobs, way{jobs: 4, split: i%2 == 1, seed: i + 1})
	}
	forSomeCases(t, 3, func(t *testing.T, source database) {
		tr := trial{server: source.server, archive: source.dump(t)}
		tr.expect(t, tr.judge(t).clean(t), ways...)
	})
	parallel(t, "mutual keys alone", func(t *testing.T) {
		source := sourceDatabase(t, sharedServer(t, installed), hardCase(t, "02"))
		loaded := startingState(t, source, "--section=pre-data --section=data", "")
		tr := trial{server: source.server, archive: source.dump(t, "--section=post-data"), create: loaded}
		tr.expect(t, tr.judge(t).clean(t), ways...)
	})
	parallel(t, "keys without dependencies", func(t *testing.T) {
		path := filepath.Join(corpusDir(t), "shop-pg90-windows.backup")
		if _, err := os.Stat(path); err != nil {
			t.Skip(err)
		}
		tr := trial{server: sharedServer(t, installed), archive: path}
		tr.expect(t, tr.judge(t), ways...)
	})
}
