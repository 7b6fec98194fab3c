package value

import (
	"bytes"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/page"
)

// A jsonb container has one entry for each child, and then the children. An object has all its
// keys first, sorted by length and then by bytes, which is the order in which the server writes them.
// An entry holds its child's kind and length, but every 32nd holds where the child ends.
//
//	| kind, count | entries | keys | values |
const (
	isScalar, isObject, isArray = 1 << 28, 2 << 28, 4 << 28

	aString, aNumber, aFalse, aTrue, aNull, aContainer = 0 << 28, 1 << 28, 2 << 28, 3 << 28, 4 << 28, 5 << 28

	holdsEnd, endStride = 1 << 31, 32

	// These keep a value well within the server's limits.
	maxNodes, maxJSONBytes = 1 << 22, 1 << 27
)

// node is one value or key. A container's children follow it, an object's as key and value in turn.
type node struct {
	kind   uint32
	header uint32 // of a container
	text   []byte // of a string or a number
	next   int    // the node after all its children
}

type jsonb struct {
	text      []byte // what is left to read
	nodes     []node
	unescaped []byte
}

func (j *jsonb) encode(to, text []byte) ([]byte, bool) {
	// A lone scalar is kept in an array of one.
	j.text, j.nodes, j.unescaped = text, append(j.nodes[:0], node{kind: aContainer, header: isScalar | isArray | 1}), j.unescaped[:0]
	if !j.readValue(0) || len(j.text) > 0 {
		return to, false
	}
	root, start := 0, len(to)
	if j.nodes[1].kind == aContainer {
		root = 1
	}
	to, ok := j.appendNode(to, start, root)
	return to, ok && len(to)-start < maxJSONBytes
}

func (j *jsonb) accept(word string) bool {
	if len(j.text) < len(word) || string(j.text[:len(word)]) != word {
		return false
	}
	j.text = j.text[len(word):]
	return true
}

func (j *jsonb) add(kind uint32, text []byte) bool {
	// Filled in place, since copying a whole node stalls the processor.
	j.nodes = slices.Grow(j.nodes, 1)[:len(j.nodes)+1]
	n := &j.nodes[len(j.nodes)-1]
	n.kind, n.text, n.next = kind, text, len(j.nodes)
	return len(j.nodes) < maxNodes
}

func (j *jsonb) readValue(depth int) bool {
	if len(j.text) == 0 {
		return false
	}
	switch j.text[0] {
	case '"':
		return j.readString()
	case '{':
		return j.readContainer(depth, isObject, "}")
	case '[':
		return j.readContainer(depth, isArray, "]")
	case 't':
		return j.accept("true") && j.add(aTrue, nil)
	case 'f':
		return j.accept("false") && j.add(aFalse, nil)
	case 'n':
		return j.accept("null") && j.add(aNull, nil)
	}
	end := 0
	for end < len(j.text) && (isDigit(j.text[end]) || j.text[end] == '-' || j.text[end] == '.') {
		end++
	}
	number := j.text[:end]
	j.text = j.text[end:]
	return j.add(aNumber, number) // it is checked as it is written
}

func (j *jsonb) readContainer(depth int, header uint32, end string) bool {
	j.text = j.text[1:]
	own := len(j.nodes)
	if !j.add(aContainer, nil) || depth == maxDepth {
		return false
	}
	var lastKey []byte
	for count := 0; !j.accept(end); count++ {
		if count > 0 && !j.accept(", ") {
			return false
		}
		if header&isObject != 0 {
			if !j.readString() || !j.accept(": ") {
				return false
			}
			key := j.nodes[len(j.nodes)-1].text
			if count > 0 && (len(key) < len(lastKey) || len(key) == len(lastKey) && bytes.Compare(key, lastKey) <= 0) {
				return false
			}
			lastKey = key
		}
		if header++; !j.readValue(depth + 1) {
			return false
		}
	}
	j.nodes[own].header, j.nodes[own].next = header, len(j.nodes)
	return true
}

func (j *jsonb) readString() bool {
	if !j.accept(`"`) {
		return false
	}
	for i, rest, escaped := 0, j.text, false; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '"':
			text, ok := rest[:i], true
			if j.text = rest[i+1:]; escaped {
				text, ok = j.unescape(text)
			}
			return ok && j.add(aString, text)
		case c == '\\':
			escaped = true
			i++
		case c < ' ':
			return false
		}
	}
	return false
}

var jsonEscapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', '"': '"', '\\': '\\'}

// unescape knows \u only for the control characters, which are the same in every encoding.
func (j *jsonb) unescape(text []byte) (_ []byte, ok bool) {
	start := len(j.unescaped)
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' {
			i++
			if c = jsonEscapes[text[i]]; len(text) > i+4 && (string(text[i:i+4]) == "u000" || string(text[i:i+4]) == "u001") {
				if low := bytes.IndexByte([]byte("0123456789abcdef"), text[i+4]); low >= 0 {
					c, i = (text[i+3]-'0')<<4|byte(low), i+4
				}
			}
			if c == 0 {
				return nil, false
			}
		}
		j.unescaped = append(j.unescaped, c)
	}
	return j.unescaped[start:], true
}

// appendNode aligns numbers and containers, counting from start.
func (j *jsonb) appendNode(to []byte, start, index int) (_ []byte, ok bool) {
	switch n := &j.nodes[index]; n.kind {
	case aNumber:
		var d decimal
		if !d.parse(n.text) {
			return to, false
		}
		to = page.Pad(to, start, 4)
		header := len(to)
		to, ok = d.appendTo(le.AppendUint32(to, 0))
		PutLongHeader(to[header:])
		return to, ok
	case aContainer:
		return j.appendContainer(page.Pad(to, start, 4), start, index)
	default:
		return append(to, n.text...), true
	}
}

func (j *jsonb) appendContainer(to []byte, start, index int) (_ []byte, ok bool) {
	header := j.nodes[index].header
	count, passes := int(header&(isScalar-1)), 1
	if header&isObject != 0 {
		passes = 2
	}
	to = le.AppendUint32(to, header)
	entries := len(to)
	to = append(to, make([]byte, 4*count*passes)...)
	children := len(to)
	for pass := range passes {
		child := index + 1 + pass // a key is one node, so its value is the next
		for i := pass * count; i < (pass+1)*count; i++ {
			before := len(to)
			if n := &j.nodes[child]; n.kind == aString {
				to = append(to, n.text...)
			} else if to, ok = j.appendNode(to, start, child); !ok {
				return to, false
			}
			entry := j.nodes[child].kind | uint32(len(to)-before)
			if i%endStride == 0 {
				entry = j.nodes[child].kind | holdsEnd | uint32(len(to)-children)
			}
			le.PutUint32(to[entries+4*i:], entry)
			child = j.nodes[child+passes-1-pass].next + pass
		}
	}
	return to, true
}
