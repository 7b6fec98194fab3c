package main_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// everyArchiveOptions run on each archive. Between them they print every kind of text.
var everyArchiveOptions = [][]string{
	{},
	{"-l"},
	{"-l", "-v"},
	{"-v", "-c", "--if-exists", "--transaction-size=7"},
	{"-C", "-c", "--use-set-session-authorization"},
	{"-a", "--disable-triggers", "-O", "-1"},
}

var statementOptions = [][]string{
	{"-v"}, {"-c"}, {"-c", "--if-exists"}, {"-C"}, {"-C", "-c", "--if-exists"}, {"-c", "--no-schema"},
	{"-O"}, {"-O", "--use-set-session-authorization"}, {"-c", "--use-set-session-authorization"},
	{"--no-tablespaces"}, {"--no-table-access-method"}, {"--enable-row-security"},
	{"--role", "keeper"}, {"--role", `Odd "one"`, "-C"}, {"--role", "select"},
	{"-1"}, {"-1", "-c"}, {"--transaction-size=1", "-c"}, {"--transaction-size=2"}, {"--transaction-size=3", "-C", "-c"},
	{"--transaction-size=5", "-O", "-c", "--if-exists"},
	{"--disable-triggers"}, {"--section=data", "--disable-triggers"}, {"-a", "--disable-triggers", "-S", `it's \ me`},
	{"--no-schema", "--disable-triggers", "--use-set-session-authorization", "-S", "postgres"},
	{"-j", "3"}, {"-e", "--no-data-for-failed-tables"},
}

// selectionOptions name objects of portable.sql. Each runs as a script and as a listing.
var selectionOptions = [][]string{
	{"-a"}, {"-s"}, {"--statistics-only"}, {"--statistics"}, {"--no-data"}, {"--no-schema"}, {"--no-statistics"},
	{"--no-data", "--no-schema", "--no-statistics"}, {"-a", "-C"},
	{"--section=pre-data"}, {"--section=data"}, {"--section=post-data"}, {"--section=pre-data", "--section=post-data", "-C"},
	{"-x"}, {"--no-comments", "-C"}, {"--no-security-labels"}, {"--no-policies"}, {"--no-publications"}, {"--no-subscriptions"},
	{"-n", "app"}, {"-n", "Two Words", "-n", "public", "-c"}, {"-n", ""}, {"-N", "app"}, {"-N", ""}, {"-n", "app", "-N", "app"},
	{"-t", "orders"}, {"-t", "orders", "-n", "app", "-C"}, {"-t", "counts", "-t", "ticket", "-t", "named", "-t", "remote"},
	{"-t", "app.orders"}, {"-t", "line\nbreak"}, {"-I", "by_note", "-I", "by_sum"}, {"-T", "orders stamped"},
	{"-P", "add(integer, text)", "-P", "total(integer)", "-P", "tidy()"},
	{"--statistics-only", "-t", "orders", "-I", "by_sum", "-I", "customer_pkey", "-t", "by_note"}, {"--statistics-only", "-N", "app"},
	{"--strict-names", "-t", "remote", "--section=data"},
	{"--strict-names", "-t", "orders", "-N", "none"}, {"--strict-names", "-t", "none"}, {"--strict-names", "-n", "public", "-t", "customer"},
	{"--strict-names", "-I", "by_note", "--section=data"}, {"--strict-names", "-I", "by_note", "-a"},
}

func TestDifferential(t *testing.T) {
	o := oracle{pgRestore: findPgRestore(t)}
	for name, test := range map[string]func(*testing.T){"cases": o.cases, "corpus": o.corpus, "encodings": o.encodings, "edits": o.edits} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t) })
	}
	for _, version := range []string{"9.6", "13", "16", "17", "18"} {
		t.Run("pg_dump "+version, func(t *testing.T) { t.Parallel(); o.portable(t, version) })
	}
}

func (o oracle) agreeOnBasics(t *testing.T, inputs ...dumpInput) {
	t.Helper()
	for _, in := range inputs {
		for _, args := range everyArchiveOptions {
			o.agreeOnSuccess(t, in, args...)
		}
	}
}

func (o oracle) cases(t *testing.T) {
	files, err := filepath.Glob("../../testdata/cases/*.sql")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	source := startDumpSource(t, "18")
	codecs := []string{"gzip", "lz4", "zstd", "none"}
	for i, file := range files {
		if testing.Short() && i%4 != 3 {
			continue // a quick run takes a sample
		}
		db := strings.TrimSuffix(filepath.Base(file), ".sql")
		t.Run(db, func(t *testing.T) {
			source.load(t, db, file)
			codec := func(shift int) string { return "-Z" + codecs[(i+shift)%len(codecs)] }
			noOffsets, tar := source.dumpToPipe(t, db, codec(2)), source.dump(t, db, "-Ft")
			o.agreeOnBasics(t, source.dump(t, db, "-Fc", "--statistics", codec(0)), source.dump(t, db, "-Fd", codec(1)), tar)
			for _, in := range []dumpInput{noOffsets, noOffsets.throughPipe(), tar.throughPipe(), source.dump(t, db, "-Fc", "--inserts")} {
				o.agreeOnSuccess(t, in, "-v")
			}
		})
	}
}

func (o oracle) corpus(t *testing.T) {
	dir := os.Getenv("PGRUSH_CORPUS")
	if dir == "" {
		t.Skip("PGRUSH_CORPUS is not set")
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, "mistake-") && name != "SOURCES.tsv" {
			in := dumpInput{path: filepath.Join(dir, name)}
			o.agreeOnBasics(t, in)
			o.agreeOnSuccess(t, in, "-n", "public", "-c")
			for _, in.zone = range []string{"America/New_York", "Australia/Sydney", "Asia/Kathmandu"} {
				o.agreeOnSuccess(t, in, "-l")
			}
		}
	}
}

func (o oracle) portable(t *testing.T, version string) {
	source := startDumpSource(t, version)
	source.load(t, "portable", "../../testdata/differential/portable.sql")
	var extra []string
	if version == "18" {
		extra = []string{"--statistics"}
	}
	dump := func(args ...string) dumpInput { return source.dump(t, "portable", slices.Concat(args, extra)...) }
	custom, directory, tar := dump("-Fc"), dump("-Fd"), dump("-Ft")
	noOffsets := source.dumpToPipe(t, "portable", extra...)

	o.agreeOnBasics(t, custom, directory, tar, noOffsets.throughPipe(), dump("-Fc", "--inserts", "--quote-all-identifiers"), source.dump(t, "portable", "-Fc", "-a"))
	for _, args := range statementOptions {
		o.agreeOnSuccess(t, custom, args...)
	}
	for _, args := range selectionOptions {
		o.agree(t, custom, args...)
		o.agree(t, custom, slices.Concat(args, []string{"-l"})...)
	}
	if version == "18" {
		orphans := source.dump(t, "portable", "-Fc", "--statistics-only")
		o.agreeOnSuccess(t, orphans, "-n", "app")
		o.agreeOnSuccess(t, orphans, "-t", "orders")
	}
	o.sameMessages(t, custom, "-v", "-C", "-c")
	o.sameMessages(t, directory, "-v", "-c", "--section=data", "--disable-triggers")
	o.reordered(t, custom, custom, custom.throughPipe(), noOffsets, noOffsets.throughPipe())
	o.reordered(t, directory, directory, tar, tar.throughPipe())
}

// sameMessages demands pg_restore's -v messages, in order. pgrush may add its own.
func (o oracle) sameMessages(t *testing.T, in dumpInput, args ...string) {
	t.Helper()
	got := in.run(t, pgrush, args...).stderr
	for line := range strings.Lines(in.run(t, o.pgRestore, args...).stderr) {
		message, ok := strings.CutPrefix(line, "pg_restore:")
		if !ok || strings.HasSuffix(line, "line\n") { // pgrush escapes the line break in that table's name
			continue
		}
		_, got, ok = strings.Cut(got, message)
		if !ok {
			t.Errorf("%q: message %q is missing or out of order", args, message)
			return
		}
	}
}

// reordered takes its expectation from a seekable archive, since pg_restore
// cannot go backwards in the others.
func (o oracle) reordered(t *testing.T, seekable dumpInput, inputs ...dumpInput) {
	t.Helper()
	lines := strings.Split(seekable.run(t, o.pgRestore, "-l").stdout, "\n")
	slices.Reverse(lines)
	var thinned []string
	for i := range lines {
		if i%3 != 0 {
			thinned = append(thinned, lines[i*101%len(lines)])
		}
	}
	for _, list := range [][]string{lines, thinned} {
		file := writeScratch(t, "list", strings.Join(list, "\n"))
		want := seekable.run(t, o.pgRestore, "-L", file)
		for _, in := range inputs {
			sameOutcome(t, in, []string{"-L", file}, in.run(t, pgrush, "-L", file), want)
		}
		o.agreeOnSuccess(t, seekable, "-L", file, "-l", "-v")
		o.agreeOnSuccess(t, seekable, "-L", file, "-c", "-N", "public", "--section=pre-data", "--section=data")
	}
}
