package custom_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Two large tables, then 200 small ones, then a tiny one; and large objects.
const locatingSchema = `
CREATE TABLE a_large AS SELECT g, encode(sha512(g::text::bytea), 'base64') AS v FROM generate_series(1, 70000) g;
CREATE TABLE b_large AS SELECT * FROM a_large WHERE g % 4 > 0;
SELECT format('CREATE TABLE m_%s AS SELECT * FROM a_large LIMIT 80 OFFSET %s', n, n) FROM generate_series(100, 299) n \gexec
CREATE TABLE z_last AS SELECT 'the end' AS v;
SELECT count(lo_from_bytea(0, convert_to(v, 'UTF8'))) FROM m_100;
`

// locatingDump is one archive with the digests of its entries.
type locatingDump struct {
	path string
	size int64
	want map[string][sha256.Size]byte
}

func writeLocatingDump(t *testing.T, server *restoretest.Server, how string, args ...string) locatingDump {
	t.Helper()
	d := locatingDump{path: filepath.Join(t.TempDir(), how+".dump"), want: map[string][sha256.Size]byte{}}
	out, err := os.Create(d.path)
	if err != nil {
		t.Fatal(err)
	}
	args = append(args, "-Fc", "--no-sync", "-d", "postgres")
	if how == "file" {
		args = append(args, "-f", d.path)
	}
	var stderr bytes.Buffer
	dump := server.Command("pg_dump", args...)
	dump.Stdout, dump.Stderr = out, &stderr
	if how == "piped" {
		dump.Stdout = struct{ io.Writer }{out} // hiding the file makes exec use a pipe
	}
	if err := errors.Join(dump.Run(), out.Close()); err != nil {
		if strings.Contains(stderr.String(), "this build does not support") {
			restoretest.Require(t, fmt.Errorf("pg_dump was built without a codec: a fuller %w: %s", restoretest.ErrNotInstalled, &stderr))
		}
		t.Fatalf("pg_dump: %v: %s", err, &stderr)
	}
	contents, err := os.ReadFile(d.path)
	if err != nil {
		t.Fatal(err)
	}
	d.size = int64(len(contents))
	// Read as a stream, an archive needs no locator.
	a, entries := openLocating(t, input.Config{Reader: struct{ io.Reader }{bytes.NewReader(contents)}})
	for _, e := range entries {
		if d.want[e.Tag], err = locatingDigest(t.Context(), a, e); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

func openLocating(t *testing.T, cfg input.Config) (*input.Archive, []*archive.Entry) {
	t.Helper()
	a, err := input.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := a.Close(); err != nil {
			t.Error(err)
		}
	})
	return a, slices.DeleteFunc(slices.Clone(a.Entries), func(e *archive.Entry) bool { return !e.HadDumper })
}

func locatingDigest(ctx context.Context, a *input.Archive, e *archive.Entry) (sum [sha256.Size]byte, err error) {
	hash := sha256.New()
	if e.Desc != "BLOBS" {
		data, err := a.Open(ctx, e)
		if err != nil {
			return sum, err
		}
		_, err = io.Copy(hash, data)
		return [sha256.Size]byte(hash.Sum(nil)), errors.Join(err, data.Close())
	}
	objects, err := a.OpenLargeObjects(ctx, e)
	if err != nil {
		return sum, err
	}
	for err == nil {
		if _, err = objects.NextObject(); err == nil {
			_, err = io.Copy(hash, objects)
		}
	}
	if err == io.EOF { //nolint:errorlint // only the bare value means the end
		err = nil
	}
	return [sha256.Size]byte(hash.Sum(nil)), errors.Join(err, objects.Close())
}

// read checks the chosen entries with that many workers. It returns the reads
// and the bytes that this took, apart from those for the table of contents.
func (d locatingDump) read(t *testing.T, cfg input.Config, choose func([]*archive.Entry) []*archive.Entry) (reads, size int64) {
	t.Helper()
	cfg.Path = d.path
	a, entries := openLocating(t, cfg)
	before := a.Stats()
	entries = choose(entries)
	if err := a.Expect(t.Context(), entries); err != nil {
		t.Fatal(err)
	}
	work := make(chan *archive.Entry)
	var workers sync.WaitGroup
	for range max(cfg.Jobs, 1) {
		workers.Go(func() {
			for e := range work {
				if sum, err := locatingDigest(t.Context(), a, e); err != nil || sum != d.want[e.Tag] {
					t.Errorf("%s has the wrong data (%v)", e.Tag, err)
				}
			}
		})
	}
	for _, e := range entries {
		work <- e
	}
	close(work)
	workers.Wait()
	after := a.Stats()
	return after.Reads - before.Reads, after.BytesRead - before.BytesRead
}

func locatingWhere(keep func(i int, tag string) bool) func([]*archive.Entry) []*archive.Entry {
	return func(entries []*archive.Entry) (kept []*archive.Entry) {
		for i, e := range entries {
			if keep(i, e.Tag) {
				kept = append(kept, e)
			}
		}
		return kept
	}
}

func TestLocatingInRealDumps(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	server, err := restoretest.Start(restoretest.Config{})
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = server.Close() })
	if _, err := server.Exec("postgres", locatingSchema); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ how, codec string }{
		{"piped", "0"}, {"piped", "1"}, {"piped", "lz4"}, {"piped", "zstd:1"}, {"redirected", "0"}, {"file", "0"},
	} {
		t.Run(c.how+" -Z"+c.codec, func(t *testing.T) {
			args := []string{"-Z", c.codec}
			help, _ := server.Command("pg_dump", "--help").Output()
			// Before 16, -Z takes only a level, and pg_dump 13 reads "lz4" as level 0.
			if len(c.codec) > 1 && !bytes.Contains(help, []byte("--compress=METHOD")) {
				_, err := restoretest.BinDir("18")
				restoretest.Require(t, err)
			}
			if bytes.Contains(help, []byte("--statistics ")) {
				args = append(args, "--statistics") // these entries are shorter in the second table of contents
			}
			d := writeLocatingDump(t, server, c.how, args...)
			t.Run("any order", d.testAnyOrder)
			t.Run("serial", d.testSerial)
			t.Run("sizes", d.testSizes)
			t.Run("damage", d.testDamage)
			t.Run("last table", func(t *testing.T) { d.testLastTable(t, c.how, c.codec) })
			if c.how == "file" {
				t.Run("gaps", d.testGaps)
			}
		})
	}
	t.Run("zeros in INSERT data", func(t *testing.T) {
		d := writeLocatingDump(t, server, "piped", "-Z0", "--inserts", "-t", "m_10*")
		a, entries := openLocating(t, input.Config{Path: d.damaged(t, func(b []byte) []byte { clear(b[len(b)-3000:]); return b })})
		if _, err := locatingDigest(t.Context(), a, entries[len(entries)-1]); err == nil {
			t.Error("a zero-filled tail passes")
		}
	})
}

func (d locatingDump) testAnyOrder(t *testing.T) {
	backwards := func(entries []*archive.Entry) []*archive.Entry { slices.Reverse(entries); return entries }
	d.read(t, input.Config{Jobs: 4}, slices.Clone)
	d.read(t, input.Config{Jobs: 3, ExactLocate: true}, backwards)
	d.read(t, input.Config{Jobs: 2, IO: readahead.Config{Gap: readahead.NoGap, Memory: 256 << 10}},
		locatingWhere(func(i int, _ string) bool { return i%3 > 0 }))
}

func (d locatingDump) testSerial(t *testing.T) {
	reads, size := d.read(t, input.Config{IO: readahead.Config{Window: 1 << 20}}, slices.Clone)
	if size > d.size || reads > d.size>>20+15 {
		t.Errorf("%d reads of %d bytes in all, for a file of %d", reads, size, d.size)
	}
}

func (d locatingDump) testSizes(t *testing.T) {
	a, entries := openLocating(t, input.Config{Path: d.path})
	if _, known := a.Size(entries[1]); known != (entries[1].Offset != 0) {
		t.Errorf("size known: %v, with the offset %d", known, entries[1].Offset)
	}
	if err := a.AwaitSizes(t.Context(), entries); err != nil {
		t.Fatal(err)
	}
	contents, err := os.ReadFile(d.path)
	if err != nil {
		t.Fatal(err)
	}
	pos := a.TOC.Size
	for _, e := range entries {
		size, known := a.Size(e)
		if header := []byte{0, byte(e.DumpID), byte(e.DumpID >> 8), 0, 0}; !known || !bytes.HasPrefix(contents[pos+1:], header) {
			t.Fatalf("the sizes put %s at byte %d (known: %v)", e.Tag, pos, known)
		}
		pos += size
	}
	if count := []byte{0, byte(len(a.Entries)), byte(len(a.Entries) >> 8)}; pos != d.size && !bytes.HasPrefix(contents[pos:], count) {
		t.Errorf("the sizes end at byte %d of %d", pos, d.size)
	}
}

func (d locatingDump) testLastTable(t *testing.T, how, codec string) {
	last := locatingWhere(func(_ int, tag string) bool { return tag == "z_last" })
	if how == "piped" && codec == "0" {
		// Rows have to be swept, but the table that is wanted only once.
		_, size := d.read(t, input.Config{IO: readahead.Config{Window: 64 << 10}},
			locatingWhere(func(_ int, tag string) bool { return tag == "b_large" }))
		if size > d.size+d.size/20 {
			t.Errorf("read %d bytes of %d", size, d.size)
		}
		return
	}
	// What is left is the small tables, and the check for large objects.
	if _, size := d.read(t, input.Config{IO: readahead.Config{Gap: 16 << 10}}, last); size > d.size/3 {
		t.Errorf("read %d bytes of %d", size, d.size)
	}
	if how == "piped" && codec != "1" {
		if _, size := d.read(t, input.Config{IO: readahead.Config{Gap: 1 << 20}}, last); size < d.size*8/10 {
			t.Errorf("a gap of 1 MiB should read through, but read %d bytes of %d", size, d.size)
		}
	}
}

func (d locatingDump) testGaps(t *testing.T) {
	everyOther := locatingWhere(func(i int, tag string) bool { return strings.HasPrefix(tag, "m_") && i%2 == 0 })
	fewReads, all := d.read(t, input.Config{IO: readahead.Config{Gap: 1 << 20}}, everyOther)
	manyReads, half := d.read(t, input.Config{IO: readahead.Config{Gap: readahead.NoGap}}, everyOther)
	if fewReads > 5 || manyReads != 100 || half > all*55/100 {
		t.Errorf("absorbing gaps: %d reads, %d bytes; skipping them: %d reads, %d bytes", fewReads, all, manyReads, half)
	}
}

func (d locatingDump) damaged(t *testing.T, damage func([]byte) []byte) string {
	t.Helper()
	contents, err := os.ReadFile(d.path)
	path := filepath.Join(t.TempDir(), "damaged.dump")
	if err == nil {
		err = os.WriteFile(path, damage(contents), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// testDamage spoils the file from within the second table on.
func (d locatingDump) testDamage(t *testing.T) {
	at := d.size * 7 / 10
	for name, damage := range map[string]func([]byte) []byte{
		"cut":   func(b []byte) []byte { return b[:at] },
		"zeros": func(b []byte) []byte { clear(b[at:]); return b },
	} {
		a, entries := openLocating(t, input.Config{Path: d.damaged(t, damage)})
		for _, e := range []*archive.Entry{entries[len(entries)-1], entries[1], entries[2]} {
			if _, err := locatingDigest(t.Context(), a, e); !errors.Is(err, diag.ErrDamaged) || !strings.Contains(err.Error(), "byte ") {
				t.Errorf("%s: %s gives %v", name, e.Tag, err)
			}
		}
		if sum, err := locatingDigest(t.Context(), a, entries[0]); err != nil || sum != d.want[entries[0].Tag] {
			t.Errorf("%s: the table before the damage gives %v", name, err)
		}
		if err := a.AwaitSizes(t.Context(), entries); err != nil {
			t.Error(err)
		}
		// Recorded offsets give a size even to zeros. Up to version 15, a redirected dump records them too.
		if size, known := a.Size(entries[2]); known && (name == "cut" || entries[2].Offset == 0) {
			t.Errorf("%s: a table that is not there has the size %d", name, size)
		}
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
