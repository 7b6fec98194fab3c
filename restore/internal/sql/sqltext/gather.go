package sqltext

// keptBytes is the most that a buffer keeps for the next statement.
const keptBytes = 4 << 20

// Gather appends to a statement that comes in pieces. It doubles the room, since append would copy a long one many times over.
func Gather(statement, piece []byte) []byte {
	if len(statement)+len(piece) > cap(statement) {
		statement = append(make([]byte, 0, max(2*cap(statement), len(statement)+len(piece))), statement...)
	}
	return append(statement, piece...)
}

// Reuse empties a buffer of Gather's, and lets go of a large one.
func Reuse(buffer []byte) []byte {
	if cap(buffer) > keptBytes {
		return nil
	}
	return buffer[:0]
}
