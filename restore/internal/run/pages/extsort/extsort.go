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
	"os"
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
	newFile     func() (*os.File, error)

	file *os.File
	ends []int64 // of the sorted runs in the file

	places []place // that Next has yet to return
	runs   runs
}

// New takes memory that is aligned to 8 bytes, and a way to make a file that has no name.
func New(memory []byte, newFile func() (*os.File, error)) *Sorter {
	return &Sorter{memory: memory[:len(memory)&^7], newFile: newFile}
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

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = s.newFile(); err != nil {
			return err
		}
		s.ends = []int64{0}
	}
	out := bufio.NewWriterSize(s.file, fileBuffer)
	for s.places = s.sortMemory(); len(s.places) > 0; {
		record := s.nextInMemory()
		_, _ = out.Write(record[:sizeOf(record)]) // Flush reports it
	}
	s.ends = append(s.ends, s.ends[len(s.ends)-1]+int64(s.used))
	s.used, s.count = 0, 0
	return out.Flush()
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
	count := len(s.ends) - 1
	share := min(len(s.memory)/count, fileBuffer)
	for i := range count {
		r := &run{number: i, file: io.NewSectionReader(s.file, s.ends[i], s.ends[i+1]-s.ends[i]), buffer: s.memory[i*share:][:share]}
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
	if len(s.places) > 0 {
		key, rest = split(s.nextInMemory())
		return key, rest, nil
	}
	return s.runs.next()
}

func (s *Sorter) nextInMemory() []byte {
	if len(s.places)%fetchedAtOnce == 0 {
		fetch(s.memory, s.places)
	}
	record := s.memory[s.places[0].offset:]
	s.places = s.places[1:]
	return record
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
	key, rest      []byte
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
	r.key, r.rest = split(r.unread)
	r.unread = r.unread[sizeOf(r.unread):]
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

func (h *runs) next() (key, rest []byte, err error) {
	if h.lent {
		if more, err := h.all[0].advance(); err != nil {
			return nil, nil, err
		} else if more {
			heap.Fix(h, 0)
		} else {
			heap.Pop(h)
		}
	}
	if h.lent = len(h.all) > 0; !h.lent {
		return nil, nil, io.EOF
	}
	return h.all[0].key, h.all[0].rest, nil
}
