// Package value turns the text of a column into the bytes that the server would store for it.
//
// The server's input functions take many spellings, round, pad and cut. An encoder takes
// only what the output function writes, and only if it needs no change to fit its column.
// It refuses all else, whether or not the server would, and the row is left to the server.
//
//	fixed width   | value |
//	variable      | length, 1 or 4 bytes | payload |     an encoder writes only the payload
//
// The text is valid in the database's encoding, and has no zero byte.
package value

import (
	"encoding/binary"
	"unsafe"
)

// Encoder appends a value's bytes. One goroutine uses it.
type Encoder func(to, text []byte) (_ []byte, ok bool)

// Variable is the Size of a type whose values start with their length.
const Variable = -1

// LongHeader is the size of that length where it is not shortened to one byte.
const LongHeader = 4

// Type is how the values of a column are stored.
type Type struct {
	Size, Align int
	NewEncoder  func() Encoder
}

// Server is what the types depend on.
type Server struct {
	Major int
	// UTF8 says that a character may have several bytes.
	UTF8 bool
}

var le = binary.LittleEndian

// Builtin returns a type by its name in pg_type, and by its modifier, which is -1 if it has none.
func Builtin(name string, modifier int, server Server) (_ Type, known bool) {
	fixed := func(size, align int, encode Encoder) (Type, bool) {
		return Type{size, align, func() Encoder { return encode }}, true
	}
	variable := func(encode Encoder) (Type, bool) { return fixed(Variable, 4, encode) }
	switch name {
	case "bool":
		return fixed(1, 1, encodeBool)
	case "int2":
		return fixed(2, 2, encodeInt2)
	case "int4":
		return fixed(4, 4, encodeInt4)
	case "int8":
		return fixed(8, 8, encodeInt8)
	case "oid":
		return fixed(4, 4, encodeOID)
	case "float4":
		return fixed(4, 4, encodeFloat4)
	case "float8":
		return fixed(8, 8, encodeFloat8)
	case "uuid":
		return fixed(16, 1, encodeUUID)
	case "date":
		return fixed(4, 4, encodeDate)
	case "time":
		return fixed(8, 8, clock{precision: precisionOf(modifier)}.encodeTime)
	case "timestamp", "timestamptz":
		return fixed(8, 8, clock{precision: precisionOf(modifier), zoned: name == "timestamptz"}.encodeTimestamp)
	case "interval":
		t, _ := fixed(16, 8, encodeInterval)
		return t, modifier < 0 // with a modifier, the same text can mean other fields
	case "numeric":
		n, ok := numericOf(modifier, server)
		t, _ := variable(n.encode)
		return t, ok
	case "text":
		return variable(encodeText)
	case "varchar", "bpchar":
		return variable(boundedText(modifier, name == "bpchar", server.UTF8))
	case "bytea":
		return variable(encodeBytea)
	case "inet":
		return variable(encodeInet)
	case "json":
		return variable(encodeJSON)
	case "jsonb":
		return Type{Variable, 4, func() Encoder { return new(jsonb).encode }}, true
	}
	return Type{}, false
}

// Enum takes the OID of each label.
func Enum(labels map[string]uint32) Type {
	encode := func(to, text []byte) ([]byte, bool) {
		oid, ok := labels[string(text)]
		return le.AppendUint32(to, oid), ok
	}
	return Type{4, 4, func() Encoder { return encode }}
}

// PutLongHeader writes the length of a value that starts at its header.
func PutLongHeader(value []byte) { le.PutUint32(value, uint32(len(value))<<2) }

// borrowed is for a parser that keeps nothing of its argument but in an error.
func borrowed(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func isDigit(c byte) bool { return c-'0' <= 9 }

// countDigits returns how many bytes at the start of text are digits.
func countDigits(text []byte) int {
	for i, c := range text {
		if !isDigit(c) {
			return i
		}
	}
	return len(text)
}
