package forward_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestWrappers(t *testing.T) {
	for _, name := range []string{"pg18-none.dump", "pg18-long-redirected.dump", "pg18.tar"} {
		for _, codec := range []string{"gzip", "zstd", "lz4"} {
			t.Run(name+"."+codec, func(t *testing.T) {
				wrapped := inputtest.Wrap(t, codec, inputtest.FixtureBytes(t, name))
				inputtest.WantSourceEveryWay(t, wrapped)
				inputtest.WantErrorEveryWay(t, wrapped[:len(wrapped)-1], "cut short")
			})
		}
	}
	inputtest.WantSourceEveryWay(t, inputtest.FixtureBytes(t, "pg18.tar.bz2"))
}

func TestWrapperChecksumCoversAPartialRead(t *testing.T) {
	wrapped := inputtest.Wrap(t, "gzip", inputtest.FixtureBytes(t, "pg18.tar"))
	wrapped[len(wrapped)-6] ^= 1
	for _, wanted := range []int{0, 1} {
		for _, cfg := range inputtest.Ways(t, wrapped) {
			a := inputtest.Open(t, cfg)
			_, err := inputtest.ReadEntries(t.Context(), a, inputtest.DataEntries(a)[:wanted])
			inputtest.WantDamage(t, err, "checksum")
		}
	}
}

func TestTheSchemaOfALongWrapperIsNotWorthAllOfIt(t *testing.T) {
	wrapped := inputtest.Wrap(t, "lz4", slices.Concat(inputtest.FixtureBytes(t, "pg18.tar"), make([]byte, 80<<20)))
	wrapped[len(wrapped)-1] ^= 1
	a := inputtest.Open(t, input.Config{Reader: bytes.NewReader(wrapped)})
	for range 2 { // a restore asks before its drops, and again after them
		inputtest.Check(t, a.Expect(t.Context(), nil))
	}
	_, err := inputtest.ReadAll(t.Context(), input.Config{Reader: bytes.NewReader(wrapped)})
	inputtest.WantDamage(t, err, "checksum")
}

func TestACutWrapperStillGivesItsSchema(t *testing.T) {
	wrapped, warning := inputtest.Wrap(t, "gzip", inputtest.FixtureBytes(t, "pg18-none.dump")), ""
	a := inputtest.Open(t, input.Config{Reader: bytes.NewReader(wrapped[:len(wrapped)-100]), Warn: func(s string) { warning = s }})
	if inputtest.Check(t, a.Expect(t.Context(), nil)); !strings.Contains(warning, "cut short") {
		t.Errorf("got the warning %q", warning)
	}
}

func TestPaddedWrapper(t *testing.T) {
	inputtest.WantSourceEveryWay(t, append(inputtest.Wrap(t, "gzip", inputtest.FixtureBytes(t, "pg18.tar")), make([]byte, 10240)...))
}

func TestWrapperLimit(t *testing.T) {
	contents := inputtest.FixtureBytes(t, "pg18-none.dump")
	for i := range sniff.MaxWrappers {
		contents = inputtest.Wrap(t, []string{"gzip", "zstd", "lz4"}[i%3], contents)
	}
	inputtest.WantSourceEveryWay(t, contents)
	inputtest.WantErrorEveryWay(t, inputtest.Wrap(t, "gzip", contents), "more than 4 layers")
}
