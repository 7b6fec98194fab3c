// Package extsort sorts records by their keys in a fixed amount of memory, and spills to a file beyond it.
//
//	memory   | records, as they came → |   free   | two arrays of places, made for the sort |
//
// Records with equal keys keep their order. No key may be the start of another.
package extsort

import (
	"bufio"
	"bytes"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"unsafe"
)

// A record is two lengths, a key, and the rest.
const recordHeader = 4

// MinMemory holds any one record.
const MinMemory = 8 << 10

var le = binary.LittleEndian

func split(record []byte) (key, rest []byte) {
	keyEnd := recordHeader + int(le.Uint16(record))
	return record[recordHeader:keyEnd], record[keyEnd : keyEnd+int(le.Uint16(record[2:]))]
}

func sizeOf(record []byte) int {
	return recordHeader + int(le.Uint16(record)) + int(le.Uint16(record[2:]))
}

// Sorter is for one goroutine: Add all records, call Sort, and then Next.
type Sorter struct {
	memory      []byte
	used, count int
	newFile     func() (File, error)

	file   File
	size   int64
	sorted []*io.SectionReader // the runs in the file, in the order of their records' arrival

	places []place // that Next has yet to return
	runs   runs
}

// File is where records are spilled. Close removes it.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// New takes memory that is aligned to 8 bytes.
func New[F File](memory []byte, newFile func() (F, error)) *Sorter {
	return &Sorter{memory: memory[:len(memory)&^7], newFile: func() (File, error) { return newFile() }}
}

const placeBytes = int(unsafe.Sizeof(place{}))

// Add copies a record of at most 4 KiB.
func (s *Sorter) Add(key, rest []byte) error {
	size := recordHeader + len(key) + len(rest)
	if s.used+size+2*placeBytes*(s.count+1)+8 > len(s.memory) {
		if err := s.spill(); err != nil {
			return err
		}
	}
	record := s.memory[s.used:]
	le.PutUint32(record, uint32(len(key)|len(rest)<<16))
	copy(record[recordHeader+copy(record[recordHeader:], key):], rest)
	s.used, s.count = s.used+size, s.count+1
	return nil
}

// sortMemory returns the places of the records in memory, in order.
func (s *Sorter) sortMemory() []place {
	if s.count == 0 {
		return nil
	}
	both := unsafe.Slice((*place)(unsafe.Pointer(&s.memory[(s.used+7)&^7])), 2*s.count)
	places := both[:s.count]
	for i, offset := 0, 0; i < s.count; i++ {
		places[i].offset = offset
		offset += sizeOf(s.memory[offset:])
	}
	sortPlaces(s.memory, places, both[s.count:], 0)
	return places
}

const fileBuffer = 256 << 10

func (s *Sorter) spill() error {
	if s.file == nil {
		file, err := s.newFile()
		if err != nil {
			return err
		}
		s.file = file
	}
	s.places, s.used, s.count = s.sortMemory(), 0, 0
	return s.writeRun()
}

// writeRun appends to the file what Next returns.
func (s *Sorter) writeRun() error {
	start := s.size
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.file, start), fileBuffer)
	for {
		record, err := s.nextRecord()
		if errors.Is(err, io.EOF) {
			s.sorted = append(s.sorted, io.NewSectionReader(s.file, start, s.size-start))
			return out.Flush()
		} else if err != nil {
			return err
		}
		_, _ = out.Write(record) // Flush reports it
		s.size += int64(len(record))
	}
}

// Sort follows the last Add.
func (s *Sorter) Sort() error {
	if s.file == nil {
		s.places = s.sortMemory()
		return nil
	}
	if err := s.spill(); err != nil {
		return err
	}
	// While there are more runs than the memory has buffers for, neighbours are merged.
	for most := max(len(s.memory)/MinMemory, 2); len(s.sorted) > most; {
		short := s.sorted
		s.sorted = nil
		for neighbours := range slices.Chunk(short, most) {
			if err := s.merge(neighbours); err != nil {
				return err
			}
			if err := s.writeRun(); err != nil {
				return err
			}
		}
	}
	return s.merge(s.sorted)
}

// merge has Next return the records of some runs.
func (s *Sorter) merge(sorted []*io.SectionReader) error {
	share := min(len(s.memory)/len(sorted), fileBuffer)
	for i, section := range sorted {
		r := &run{number: i, file: section, buffer: s.memory[i*share:][:share]}
		if share < MinMemory {
			r.buffer = make([]byte, MinMemory)
		}
		if more, err := r.advance(); err != nil {
			return err
		} else if more {
			s.runs.all = append(s.runs.all, r)
		}
	}
	heap.Init(&s.runs)
	return nil
}

// Next lends the next record until the next call. After the last it returns io.EOF.
func (s *Sorter) Next() (key, rest []byte, err error) {
	record, err := s.nextRecord()
	if err != nil {
		return nil, nil, err
	}
	key, rest = split(record)
	return key, rest, nil
}

func (s *Sorter) nextRecord() ([]byte, error) {
	if len(s.places) == 0 {
		return s.runs.next()
	}
	if len(s.places)%fetchedAtOnce == 0 {
		fetch(s.memory, s.places)
	}
	record := s.memory[s.places[0].offset:]
	s.places = s.places[1:]
	return record[:sizeOf(record)], nil
}

// Close removes the file.
func (s *Sorter) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed
	}
}

// run is a sorted stretch of the file, which stands on one record.
type run struct {
	number         int
	file           io.Reader
	buffer, unread []byte
	record, key    []byte
}

func (r *run) advance() (more bool, err error) {
	if len(r.unread) < recordHeader || len(r.unread) < sizeOf(r.unread) {
		kept := copy(r.buffer, r.unread)
		n, err := io.ReadFull(r.file, r.buffer[kept:])
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return false, err
		}
		if r.unread = r.buffer[:kept+n]; n == 0 {
			return false, nil
		}
	}
	r.key, _ = split(r.unread)
	r.record, r.unread = r.unread[:sizeOf(r.unread)], r.unread[sizeOf(r.unread):]
	return true, nil
}

// runs is a heap, with the least record on top.
type runs struct {
	all []*run
	// lent says that the top one has been returned.
	lent bool
}

func (h *runs) Len() int      { return len(h.all) }
func (h *runs) Swap(i, j int) { h.all[i], h.all[j] = h.all[j], h.all[i] }
func (h *runs) Push(any)      { panic("all runs are there from the start") }
func (h *runs) Pop() any      { h.all = h.all[:len(h.all)-1]; return nil }

func (h *runs) Less(i, j int) bool {
	order := bytes.Compare(h.all[i].key, h.all[j].key)
	return order < 0 || order == 0 && h.all[i].number < h.all[j].number
}

func (h *runs) next() (record []byte, err error) {
	if h.lent {
		if more, err := h.all[0].advance(); err != nil {
			return nil, err
		} else if more {
			heap.Fix(h, 0)
		} else {
			heap.Pop(h)
		}
	}
	if h.lent = len(h.all) > 0; !h.lent {
		return nil, io.EOF
	}
	return h.all[0].record, nil
}
