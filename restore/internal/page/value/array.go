package value

import (
	"bytes"
	"math"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/page"
)

// An array's elements keep their long headers, and each is aligned as in a row.
//
//	| dimensions | where the elements start, if there are nulls | their type | lengths | lower bounds | null bits | elements |
const (
	maxDimensions = 6
	// maxArrayBytes is well below the server's limit on one value.
	maxArrayBytes = 1 << 28
)

// Array returns the type of an array, by its elements' type and OID.
func Array(element Type, oid uint32) Type {
	return Type{Variable, max(element.Align, 4), func() Encoder {
		return (&array{element: element, oid: oid, encodeElement: element.NewEncoder()}).encode
	}}
}

type array struct {
	element       Type
	oid           uint32
	encodeElement Encoder

	// The rest is the value at hand.
	text           []byte // what is left of it
	lengths        []int
	count          int
	present        []byte // a bit for each element that is not null
	hasNull        bool
	elements, word []byte
}

func (a *array) encode(to, text []byte) ([]byte, bool) {
	if string(text) == "{}" {
		return le.AppendUint32(le.AppendUint64(to, 0), a.oid), true
	}
	var bounds [maxDimensions][2]int64
	bounded := 0
	for a.text = text; a.accept('['); bounded++ {
		if bounded == maxDimensions || !a.readBound(&bounds[bounded][0], ':') || !a.readBound(&bounds[bounded][1], ']') {
			return to, false
		}
	}
	if bounded > 0 && !a.accept('=') {
		return to, false
	}
	dimensions := len(a.text) - len(bytes.TrimLeft(a.text, "{"))
	if dimensions == 0 || dimensions > maxDimensions || bounded > 0 && bounded != dimensions {
		return to, false
	}
	a.lengths = append(a.lengths[:0], make([]int, dimensions)...)
	a.count, a.present, a.hasNull, a.elements = 0, a.present[:0], false, a.elements[:0]
	if !a.readLevel(0) || len(a.text) > 0 {
		return to, false
	}
	for i, length := range a.lengths {
		if bounded == 0 {
			bounds[i][0] = 1
		} else if bounds[i][1]-bounds[i][0]+1 != int64(length) {
			return to, false
		}
	}
	return a.appendTo(to, bounds[:dimensions]), true
}

func (a *array) appendTo(to []byte, bounds [][2]int64) []byte {
	start := len(to) - LongHeader // the server counts from the header
	to = le.AppendUint32(le.AppendUint64(to, uint64(len(bounds))), a.oid)
	for _, length := range a.lengths {
		to = le.AppendUint32(to, uint32(length))
	}
	for _, bound := range bounds {
		to = le.AppendUint32(to, uint32(bound[0]))
	}
	if a.hasNull {
		to = page.Pad(append(to, a.present...), start, page.MaxAlign)
		le.PutUint32(to[start+LongHeader+4:], uint32(len(to)-start))
	}
	return append(to, a.elements...)
}

func (a *array) accept(c byte) bool {
	if len(a.text) == 0 || a.text[0] != c {
		return false
	}
	a.text = a.text[1:]
	return true
}

func (a *array) readBound(bound *int64, end byte) (ok bool) {
	number, rest, _ := bytes.Cut(a.text, []byte{end})
	*bound, ok = parseSigned(number, math.MaxInt32/2)
	a.text = rest
	return ok
}

// readLevel reads one pair of braces, which must hold as much as the others of its level.
func (a *array) readLevel(level int) bool {
	if !a.accept('{') {
		return false
	}
	length := 0
	for more := true; more; more = a.accept(',') {
		if isLast := level == len(a.lengths)-1; isLast && !a.readElement() || !isLast && !a.readLevel(level+1) {
			return false
		}
		length++
	}
	if a.lengths[level] == 0 {
		a.lengths[level] = length
	}
	return a.lengths[level] == length && a.accept('}')
}

func (a *array) readElement() bool {
	text, isNull, ok := a.readWord()
	if a.count%8 == 0 {
		a.present = append(a.present, 0)
	}
	if a.count++; !ok || isNull {
		a.hasNull = true
		return ok
	}
	a.present[len(a.present)-1] |= 1 << ((a.count - 1) % 8)
	start := len(a.elements)
	if a.element.Size == Variable {
		a.elements = le.AppendUint32(a.elements, 0)
	}
	if a.elements, ok = a.encodeElement(a.elements, text); a.element.Size == Variable {
		PutLongHeader(a.elements[start:])
	}
	a.elements = page.Pad(a.elements, 0, a.element.Align)
	return ok && len(a.elements) < maxArrayBytes
}

func (a *array) readWord() (word []byte, isNull, ok bool) {
	if !a.accept('"') {
		end := slices.IndexFunc(a.text, needsQuotes)
		if end <= 0 {
			return nil, false, false
		}
		word, a.text = a.text[:end], a.text[end:]
		isNull = string(word) == "NULL"
		return word, isNull, isNull || !bytes.EqualFold(word, []byte("NULL"))
	}
	a.word = a.word[:0]
	for i := 0; i < len(a.text); i++ {
		if a.text[i] == '"' {
			a.text = a.text[i+1:]
			return a.word, false, true
		}
		if a.text[i] == '\\' && i+1 < len(a.text) {
			i++
		}
		a.word = append(a.word, a.text[i])
	}
	return nil, false, false
}

func needsQuotes(c byte) bool {
	return c == ' ' || '\t' <= c && c <= '\r' || c == ',' || c == '{' || c == '}' || c == '"' || c == '\\'
}
