package ledger

import (
	"encoding/hex"
	"slices"
	"strings"
)

// The dump's name is kept as the kind of a record, in hex, so that it holds in any encoding.
const dumpNamePrefix = "dump "

func (id Identity) dumpNameRecord() []Record {
	if id.DumpName == "" {
		return nil
	}
	return []Record{{Key: Key{Kind: Kind(dumpNamePrefix + hex.EncodeToString([]byte(id.DumpName)))}}}
}

// takeDumpName moves it from the records to the identity.
func (l *Ledger) takeDumpName() {
	l.Records = slices.DeleteFunc(l.Records, func(r Record) bool {
		encoded, isName := strings.CutPrefix(string(r.Key.Kind), dumpNamePrefix)
		if name, err := hex.DecodeString(encoded); isName && err == nil {
			l.Identity.DumpName = string(name)
		}
		return isName
	})
}
