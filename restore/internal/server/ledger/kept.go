package ledger

import (
	"strconv"
	"strings"
)

const keptObject = "kept "

// KeptObject names a large object that the target had before the entry which was to create it.
func KeptObject(dumpID int, oid string) Key { return Key{Kind(keptObject + oid), dumpID} }

// KeptOID returns the large object in a key that KeptObject made.
func (k Key) KeptOID() (uint32, bool) {
	text, kept := strings.CutPrefix(string(k.Kind), keptObject)
	if !kept {
		return 0, false
	}
	oid, err := strconv.ParseUint(text, 10, 32)
	return uint32(oid), err == nil
}
