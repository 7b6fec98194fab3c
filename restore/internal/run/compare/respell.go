package compare

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// A respeller appends a field in a spelling that no setting changes, or reports that it does not know this one.
//
// The server could do so for any type. These are here because the setting that they follow often differs, and is not in the dump.
type respeller func(to, field []byte) (_ []byte, ok bool)

var respellers = map[string]respeller{"timestamp with time zone": inUTC, "money": inDollars}

// inUTC takes a time of the years 1 to 9999 as the server writes it.
func inUTC(to, field []byte) (_ []byte, ok bool) {
	const dateEnd, secondsEnd, day = len("2006-01-02 "), len(time.DateTime), 24 * 60 * 60
	if len(field) < secondsEnd+len("+00") || field[dateEnd-1] != ' ' {
		return to, false
	}
	sign := secondsEnd
	for sign < len(field)-1 && (field[sign] == '.' || isDigit(field[sign])) {
		sign++
	}
	clock, isClock := readClock(field[dateEnd:secondsEnd])
	offset, isOffset := readClock(field[sign+1:])
	switch {
	case !isClock || !isOffset || field[sign] != '+' && field[sign] != '-' || sign > secondsEnd && field[sign-1] == '0':
		return to, false
	case field[sign] == '+':
		offset = -offset
	}
	if clock += offset; clock >= 0 && clock < day {
		to = append(to, field[:dateEnd]...)
		for _, part := range [...]int{clock / 3600, clock / 60 % 60, clock % 60} {
			to = append(to, byte('0'+part/10), byte('0'+part%10), ':')
		}
		to = to[:len(to)-1]
	} else {
		date, err := time.Parse(time.DateOnly, string(field[:dateEnd-1]))
		if date = date.Add(time.Duration(clock) * time.Second); err != nil || date.Year() < 1 || date.Year() > 9999 {
			return to, false
		}
		to = date.AppendFormat(to, time.DateTime)
	}
	return append(append(to, field[secondsEnd:sign]...), "+00"...), true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// readClock returns the seconds in HH, HH:MM or HH:MM:SS.
func readClock(text []byte) (seconds int, ok bool) {
	for _, unit := range [...]int{3600, 60, 1} {
		if len(text) < 2 || !isDigit(text[0]) || !isDigit(text[1]) {
			break
		}
		if seconds += unit * int((text[0]-'0')*10+text[1]-'0'); len(text) == 2 {
			return seconds, true
		} else if text[2] != ':' {
			break
		}
		text = text[3:]
	}
	return 0, false
}

// inDollars goes by the digits, which are the stored number in every locale. It leaves an amount without a currency to the server, since no server wrote that.
func inDollars(to, field []byte) (_ []byte, ok bool) {
	if len(bytes.Trim(field, "0123456789.,- ")) == 0 || string(field) == copytext.Null {
		return to, false
	}
	var cents uint64
	for _, c := range field {
		if isDigit(c) {
			cents = cents*10 + uint64(c-'0')
		}
	}
	if bytes.ContainsAny(field, "-(") {
		to = append(to, '-')
	}
	return fmt.Appendf(to, "$%d.%02d", cents/100, cents%100), true
}

// shaper gives the rows of one stream the columns of their unit, in its order and respelled.
type shaper struct {
	columns  []column
	places   []int
	encoding sqltext.Encoding
	// fields is nil if the rows are in shape already.
	fields [][]byte
	row    []byte
}

func newShaper(u *unit, l load, encoding sqltext.Encoding) *shaper {
	s := &shaper{columns: u.columns, places: l.places, encoding: encoding}
	if l.fields != len(u.columns) || !slices.IsSorted(l.places) || slices.ContainsFunc(u.columns, func(c column) bool { return c.respell != nil }) {
		s.fields = make([][]byte, l.fields)
	}
	return s
}

// inOrder is the layout of the rows that are made for a unit.
func (u *unit) inOrder() load {
	l := load{fields: len(u.columns)}
	for i := range u.columns {
		l.places = append(l.places, i)
	}
	return l
}

// errMalformed is a row that the server would refuse, or that pg_dump did not write.
var errMalformed = errors.New("the dump has a row whose fields do not fit its COPY; --verify names it")

// shape lends the result until the next call.
func (s *shaper) shape(row []byte) ([]byte, error) {
	if s.fields == nil {
		return row, nil
	}
	if !copytext.Split(s.fields, row, s.encoding) {
		return nil, errMalformed
	}
	s.row = sqltext.Reuse(s.row)
	for i, place := range s.places {
		if i > 0 {
			s.row = append(s.row, '\t')
		}
		s.row = s.columns[i].append(s.row, s.fields[place])
	}
	return s.row, nil
}

// append adds a field, respelled if it can be.
func (c *column) append(to, field []byte) []byte {
	if c.respell != nil {
		if respelled, ok := c.respell(to, field); ok {
			return respelled
		}
	}
	return append(to, field...)
}
