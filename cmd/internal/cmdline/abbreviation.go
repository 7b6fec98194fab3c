package cmdline

import (
	"slices"
	"strings"
)

// generations lists the long options by age. An abbreviation is looked up in the
// oldest generation that has a match, so a new option never takes one away from
// a script: --exclude stays --exclude-schema when --exclude-table arrives.
//
// Options that are not listed form the newest generation. A release adds them
// here as a new element, and to testdata/abbreviations.txt.
var generations = [][]string{
	// pg_restore 18
	strings.Fields(`clean create data-only dbname disable-triggers enable-row-security exclude-schema exit-on-error file filter format
		function host if-exists index jobs list no-comments no-data no-data-for-failed-tables no-owner no-password no-policies
		no-privileges no-publications no-reconnect no-schema no-security-labels no-statistics no-subscriptions
		no-table-access-method no-tablespaces password port restrict-key role schema schema-only section single-transaction
		statistics statistics-only strict-names superuser table transaction-size trigger use-list
		use-set-session-authorization username verbose`),
	// The first release of pgrush
	strings.Fields(`analyze calibrate direct dry-run gap generate io locate memory no-precheck progress queue-depth report resume split
		verify window`),
}

func (f Flag) generation() int {
	for i, names := range generations {
		if slices.Contains(names, f.Name) {
			return i
		}
	}
	return len(generations)
}

// expand returns the flags that a long name or its abbreviation may stand for.
// More than one means that it is ambiguous.
func expand(flags []Flag, prefix string) []Flag {
	byGeneration := make([][]Flag, len(generations)+1)
	for _, f := range flags {
		if f.Name == prefix {
			return []Flag{f}
		}
		if strings.HasPrefix(f.Name, prefix) || f.Alias != "" && strings.HasPrefix(f.Alias, prefix) {
			byGeneration[f.generation()] = append(byGeneration[f.generation()], f)
		}
	}
	for _, matches := range byGeneration {
		if len(matches) > 0 {
			return matches
		}
	}
	return nil
}
