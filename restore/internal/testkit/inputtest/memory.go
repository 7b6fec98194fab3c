package inputtest

import (
	"context"
	"io/fs"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/source/store"
)

// Memory is a location that holds a file or a folder in memory. Some of its
// reads are delayed, so that they finish out of order.
type Memory struct {
	File  []byte
	Files []NamedFile // if there are any, the location is a folder
	// Fault, if set, is called with the number of each read, from 1. Its error fails the read.
	Fault func(read int64) error

	Reads, Lists, Stats atomic.Int64 // counts of calls
}

// InMemory returns a copy of a fixture.
func InMemory(tb testing.TB, name string) *Memory {
	if IsDirectory(name) {
		return &Memory{Files: FilesOf(tb, name)}
	}
	return &Memory{File: FixtureBytes(tb, name)}
}

func (m *Memory) Open(_ context.Context, pool *readahead.Pool) (store.Content, error) {
	if len(m.Files) > 0 {
		return store.Content{Folder: m.Parent(pool)}, nil
	}
	file, err := pool.OpenSource("memory", memorySource{m, m.File})
	return store.Content{File: file}, err
}

func (m *Memory) Parent(pool *readahead.Pool) store.Folder { return memoryFolder{m, pool} }

type memorySource struct {
	owner *Memory
	data  []byte
}

func (s memorySource) Size() int64 { return int64(len(s.data)) }

func (s memorySource) ReadRange(_ context.Context, p []byte, offset int64) (int, error) {
	read := s.owner.Reads.Add(1)
	if rand.NewPCG(uint64(read), uint64(offset)).Uint64()%4 == 0 {
		time.Sleep(100 * time.Microsecond)
	}
	if s.owner.Fault != nil {
		if err := s.owner.Fault(read); err != nil {
			return copy(p[:len(p)/2], s.data[offset:]), err
		}
	}
	return copy(p, s.data[offset:]), nil
}

type memoryFolder struct {
	owner *Memory
	pool  *readahead.Pool
}

func (f memoryFolder) Path(name string) string { return "memory/" + name }

func (f memoryFolder) List(context.Context) (store.Listing, error) {
	f.owner.Lists.Add(1)
	listing := store.Listing{Sizes: map[string]int64{}}
	for _, file := range f.owner.Files {
		listing.Sizes[file.Name] = int64(len(file.Data))
	}
	return listing, nil
}

func (f memoryFolder) find(name string) ([]byte, error) {
	for _, file := range f.owner.Files {
		if file.Name == name {
			return file.Data, nil
		}
	}
	return nil, fs.ErrNotExist
}

func (f memoryFolder) Stat(_ context.Context, name string) (int64, error) {
	f.owner.Stats.Add(1)
	data, err := f.find(name)
	return int64(len(data)), err
}

func (f memoryFolder) Open(name string) (*readahead.File, error) {
	data, err := f.find(name)
	if err != nil {
		return nil, err
	}
	return f.pool.OpenSource(name, memorySource{f.owner, data})
}

func (f memoryFolder) Written(string) time.Time { return time.Time{} }
