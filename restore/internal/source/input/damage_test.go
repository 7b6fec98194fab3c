package input_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/verify"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

var codecFixtures = inputtest.CustomFixtures[4:] // four codecs, with and without offsets

func verifyEntries(ctx context.Context, a *input.Archive, entries []*archive.Entry, jobs int) ([]verify.Result, error) {
	var items []*selection.Item
	for _, e := range entries {
		items = append(items, &selection.Item{Entry: e, Kind: kind.Of(e.Desc), Data: true})
	}
	check := verify.Check{Jobs: jobs, Conversions: verify.NoTarget}
	err := check.Items(ctx, a, items)
	return check.Results, err
}

// verifyAll returns all the damage that verifying finds. It fails the test if verifying hangs.
func verifyAll(tb testing.TB, cfg input.Config) error {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	a, err := input.Open(ctx, cfg)
	if err == nil {
		var results []verify.Result
		results, err = verifyEntries(ctx, a, a.Entries, 2)
		for _, r := range results {
			err = errors.Join(err, r.Err)
		}
		inputtest.Check(tb, a.Close())
	}
	if ctx.Err() != nil {
		tb.Fatalf("verifying hung: %v", err)
	}
	return err
}

func tocSize(t *testing.T, name string) int {
	return int(inputtest.Open(t, input.Config{Path: inputtest.Fixture(name)}).TOC.Size)
}

// A change to the first bytes may make the input a different thing, and not a damaged one.
const headerSize = 11

func TestSeededCutsAndChanges(t *testing.T) {
	for seed, name := range codecFixtures {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, uint64(seed)))
			whole, dataStart := inputtest.FixtureBytes(t, name), tocSize(t, name)
			for range 25 {
				size := random.IntN(len(whole))
				for way, cfg := range inputtest.Ways(t, whole[:size]) {
					if err := verifyAll(t, cfg); !errors.Is(err, diag.ErrDamaged) {
						t.Errorf("%s: a cut at byte %d gave %v", way, size, err)
					}
				}

				changed, at := bytes.Clone(whole), random.IntN(len(whole))
				changed[at] ^= byte(1 + random.IntN(255))
				for way, cfg := range inputtest.Ways(t, changed) {
					err := verifyAll(t, cfg)
					if err != nil && at >= headerSize {
						inputtest.WantDamage(t, err)
					}
					if err != nil || at < dataStart || !strings.Contains(name, "gzip") {
						continue
					}
					if cfg.Reader != nil {
						cfg.Reader = bytes.NewReader(changed)
					}
					if got, err := inputtest.ReadAll(t.Context(), cfg); err != nil || !maps.Equal(got, inputtest.SourceContents()) {
						t.Errorf("%s: a change at byte %d went unseen (%v)", way, at, err)
					}
				}
			}
		})
	}
}

// The end of an archive has its small tables and large objects, and so most of its framing.
func TestCutsAndZerosNearTheEnd(t *testing.T) {
	for _, name := range codecFixtures {
		t.Run(name, func(t *testing.T) {
			whole := inputtest.FixtureBytes(t, name)
			// The last terminators are zeros anyway, and so is the last object's last byte.
			end := len(bytes.TrimRight(whole, "\x00"))
			for size := end - 1; size > end-120; size -= 5 {
				zeroed := append(bytes.Clone(whole[:size]), make([]byte, len(whole)-size)...)
				cases := map[string][]byte{"cut": whole[:size], "zero tail": zeroed}
				if !strings.Contains(name, "gzip") && size >= end-7 {
					delete(cases, "zero tail") // only the last object's bytes change, and they have no checksum
				}
				for kind, contents := range cases {
					for way, cfg := range inputtest.Ways(t, contents) {
						if err := verifyAll(t, cfg); !errors.Is(err, diag.ErrDamaged) {
							t.Errorf("%s: a %s from byte %d of %d gave %v", way, kind, size, len(whole), err)
						}
					}
				}
			}
		})
	}
}

func TestHolesAndZeroTailsNameTheTable(t *testing.T) {
	for _, name := range slices.Concat(codecFixtures, []string{"pg18-inserts.dump"}) {
		t.Run(name, func(t *testing.T) {
			whole, from := inputtest.FixtureBytes(t, name), tocSize(t, name)+1024
			for _, to := range []int{from + 4096, len(whole)} {
				holed := bytes.Clone(whole)
				clear(holed[from:to])
				for _, cfg := range inputtest.Ways(t, holed) {
					inputtest.WantDamage(t, verifyAll(t, cfg), `"public.a_items"`, " byte ")
				}
			}
		})
	}
}

func TestEveryDamagedTableIsNamed(t *testing.T) {
	whole := inputtest.FixtureBytes(t, "pg18-none.dump")
	first := bytes.Index(whole, []byte("500\t"))
	whole[first+3] = ' '
	whole[bytes.Index(whole, []byte(`(it's);`))] = '\t'
	for _, cfg := range inputtest.Ways(t, whole) {
		err := verifyAll(t, cfg)
		inputtest.WantDamage(t, err, `"public.a_items"`, "row 500 has 2 columns, not 3", `"public.d (odd, name)"`, "row 1 has 3 columns, not 2")
		if damage, _ := errors.AsType[*input.DataError](err); max(damage.Offset-int64(first), int64(first)-damage.Offset) > 100 {
			t.Errorf("the row at byte %d was placed at %d", first, damage.Offset)
		}
		if strings.Contains(err.Error(), "b_empty") {
			t.Errorf("a sound table was blamed: %v", err)
		}
	}
}

func TestAFailedChecksumSparesTheOtherTables(t *testing.T) {
	for _, name := range []string{"pg18-gzip.dump", "pg18-gzip-piped.dump"} {
		whole := inputtest.FixtureBytes(t, name)
		whole[tocSize(t, name)+1000] ^= 0x10
		for way, cfg := range inputtest.Ways(t, whole) {
			a := inputtest.Open(t, cfg)
			for _, r := range inputtest.Must(verifyEntries(t.Context(), a, a.Entries, 2))(t) {
				if (r.Err != nil) != (r.Entry.Tag == "a_items") {
					t.Errorf("%s as a %s: %s: got %v", name, way, r.Entry.Tag, r.Err)
				}
			}
		}
	}
}

func TestWrongOffset(t *testing.T) {
	whole := inputtest.FixtureBytes(t, "pg18-gzip.dump")
	entries := inputtest.DataEntries(inputtest.Open(t, input.Config{Path: inputtest.Fixture("pg18-gzip.dump")}))
	position := func(offset int64) []byte { return []byte{2, byte(offset), byte(offset >> 8), 0, 0, 0, 0, 0, 0} }
	for _, offset := range []int64{entries[2].Offset, entries[1].Offset + 1, 20, 0xffff} {
		moved := bytes.Replace(whole, position(entries[1].Offset), position(offset), 1)
		a := inputtest.Open(t, input.Config{Path: inputtest.Save(t, "archive", moved)})
		got, err := inputtest.ReadEntries(t.Context(), a, inputtest.DataEntries(a)[1:2])
		if err == nil && got["b_empty"] != inputtest.SourceContents()["b_empty"] {
			t.Errorf("offset %d gave another table's data: %q", offset, got)
		}
	}
}

func TestCutOrMissingFiles(t *testing.T) {
	for _, name := range inputtest.DirectoryFixtures {
		for _, f := range inputtest.FilesOf(t, name) {
			t.Run(name+"/"+f.Name, func(t *testing.T) {
				directory := inputtest.CopyDirectory(t, name)
				path := filepath.Join(directory, f.Name)
				for _, size := range []int{len(f.Data) / 2, len(f.Data) - 2} {
					if size > 0 {
						inputtest.Check(t, os.WriteFile(path, f.Data[:size], 0o600))
						inputtest.WantDamage(t, verifyAll(t, input.Config{Path: directory}))
					}
				}
				inputtest.Check(t, os.Remove(path))
				stem, _, _ := strings.Cut(f.Name, ".")
				err := verifyAll(t, input.Config{Path: directory})
				inputtest.WantError(t, err, stem)
				if errors.Is(err, diag.ErrDamaged) {
					t.Errorf("a missing file counts as damage: %v", err)
				}
			})
		}
	}
}

func TestCutTar(t *testing.T) {
	for _, name := range inputtest.TarFixtures {
		whole := inputtest.FixtureBytes(t, name)
		end := bytes.Index(whole, []byte("3000000000 blob_")) - 512 // before the header of the list
		for size := 0; size < end; size += 1280 {
			for way, cfg := range inputtest.Ways(t, whole[:size]) {
				if err := verifyAll(t, cfg); !errors.Is(err, diag.ErrDamaged) {
					t.Errorf("%s as a %s: a cut at byte %d gave %v", name, way, size, err)
				}
			}
		}
	}
}

func TestVerifyCountsRows(t *testing.T) {
	for _, name := range slices.Concat(inputtest.AllFixtures, []string{"pg18-inserts.dump", "pg18-multirow.dump", "pg18-sjis.dump"}) {
		a := inputtest.Open(t, input.Config{Path: inputtest.Fixture(name), IO: inputtest.Tight})
		entries := slices.Clone(a.Entries)
		slices.Reverse(entries)
		var got []string
		for _, r := range inputtest.Must(verifyEntries(t.Context(), a, entries, 3))(t) {
			got = append(got, fmt.Sprint(r.Rows, r.Err))
			if r.Unchecked == (a.Compression.String() == "gzip") {
				t.Errorf("%s: Unchecked is %t", name, r.Unchecked)
			}
		}
		if want := []string{"3 <nil>", "2 <nil>", "2 <nil>", "0 <nil>", "800 <nil>"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

// fuzzVerify demands that any input ends in a verdict, as a file and as a stream.
func fuzzVerify(f *testing.F, seeds ...[]byte) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		for _, cfg := range inputtest.Ways(t, contents) {
			if err := verifyAll(t, cfg); err != nil {
				inputtest.WantError(t, err) // damage never passes for the end of the data
			}
		}
	})
}

func FuzzCustom(f *testing.F) {
	fuzzVerify(f, inputtest.FixtureBytes(f, "pg18-gzip.dump"), inputtest.FixtureBytes(f, "pg18-lz4-piped.dump"),
		inputtest.FixtureBytes(f, "pg18-long-redirected.dump"), inputtest.FixtureBytes(f, "pg18-none-piped.dump"))
}

func FuzzTar(f *testing.F) {
	fuzzVerify(f, inputtest.FixtureBytes(f, "pg18.tar"), inputtest.FixtureBytes(f, "pg9.6.tar"), inputtest.Pack(f, "pg18-zstd.dir", "folder"))
}
