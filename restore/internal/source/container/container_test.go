package container_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestProbesGrowFasterOverANetwork(t *testing.T) {
	pool := inputtest.Must(readahead.New(readahead.Config{}))(t)
	defer func() { inputtest.Check(t, pool.Close()) }()
	data := bytes.Repeat([]byte("0123456789"), 1<<20)
	for remote, want := range map[bool]int64{false: 15, true: 3} {
		source := &inputtest.Memory{File: data}
		file := inputtest.Must(source.Open(t.Context(), pool))(t).File
		got, err := io.ReadAll(container.Options{Remote: remote}.Probe(t.Context(), file, 7))
		if err != nil || !bytes.Equal(got, data[7:]) || source.Reads.Load() != want {
			t.Errorf("remote %t: %d bytes in %d reads, want %d reads (%v)", remote, len(got), source.Reads.Load(), want, err)
		}
	}
}

func TestDataErrorSaysWhatAndWhere(t *testing.T) {
	table := &archive.Entry{DumpID: 7, Desc: "TABLE DATA", Tag: "t", Namespace: archive.NullString{String: "s"}}
	objects, cause := &archive.Entry{DumpID: 8, Desc: "BLOBS"}, errors.New("why")
	for want, err := range map[string]*container.DataError{
		`could not read the data of table "s.t" (entry 7) at byte 5: why`:              {Entry: table, Offset: 5, Err: cause},
		`could not read the data of table "s.t" (entry 7) near byte 5 of "7.dat": why`: {Entry: table, Offset: 5, Near: true, File: "7.dat", Err: cause},
		`could not read the large objects (entry 8): why`:                              {Entry: objects, Offset: -1, Err: cause},
		`could not read large object 9 (entry 8) at byte 0: why`:                       {Entry: objects, OID: 9, Err: cause},
	} {
		if err.Error() != want || !errors.Is(err, cause) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
