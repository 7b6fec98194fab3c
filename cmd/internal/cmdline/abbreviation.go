package cmdline

import "strings"

// expand returns the flags that a long name or its abbreviation may stand for.
// More than one means that it is ambiguous.
//
// pg_restore's options win over pgrush's own, so that every abbreviation which pg_restore
// accepts keeps its meaning: --exclude is --exclude-schema, though there is --exclude-table.
func expand(flags []Flag, prefix string) []Flag {
	var shared, own []Flag
	for _, f := range flags {
		switch {
		case f.Name == prefix:
			return []Flag{f}
		case !strings.HasPrefix(f.Name, prefix) && !strings.HasPrefix(f.Alias, prefix):
		case f.Own:
			own = append(own, f)
		default:
			shared = append(shared, f)
		}
	}
	if len(shared) > 0 {
		return shared
	}
	return own
}
