package cmdline

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// withLaterOptions adds names that collide with released abbreviations in every way.
func withLaterOptions() []Flag {
	flags := slices.DeleteFunc(Flags(), func(f Flag) bool { return f.set == nil })
	for name := range strings.FieldsSeq(`validate-later from-database with-dependents into-schema where
		on-conflict-do-nothing exclude-table exclude-table-data exclude-extension map-role swap drop-previous fail-on sql-before
		analyze-in-stages no-prefetch jobs-per-table`) {
		if !slices.ContainsFunc(flags, func(f Flag) bool { return f.Name == name }) {
			flags = append(flags, Flag{Name: name, Own: true})
		}
	}
	return flags
}

func expansions(flags []Flag, prefix string) (names []string) {
	for _, f := range expand(flags, prefix) {
		names = append(names, f.Name)
	}
	return names
}

func TestReleasedAbbreviationsKeepTheirMeaning(t *testing.T) {
	released, err := os.ReadFile("testdata/abbreviations.txt")
	if err != nil {
		t.Fatal(err)
	}
	flags := withLaterOptions()
	var pinned []string
	for line := range strings.Lines(string(released)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		shortest, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		pinned = append(pinned, name)
		for n := len(shortest); n <= len(name); n++ {
			if got := expand(flags, name[:n]); len(got) != 1 || got[0].Name != name && got[0].Alias != name {
				t.Errorf("--%s stands for %q, want %s", name[:n], expansions(flags, name[:n]), name)
			}
		}
	}
	for _, name := range slices.Concat(generations...) {
		if !slices.Contains(pinned, name) {
			t.Errorf("--%s is released, but its abbreviations are not pinned", name)
		}
	}
}

func TestLaterOptionsCanBeAbbreviated(t *testing.T) {
	for prefix, want := range map[string]string{
		"wit": "with-dependents", "sw": "swap", "exclude-table": "exclude-table", "exclude-table-": "exclude-table-data",
		"analyze-": "analyze-in-stages",
	} {
		if got := expansions(withLaterOptions(), prefix); !slices.Equal(got, []string{want}) {
			t.Errorf("--%s stands for %q, want %s", prefix, got, want)
		}
	}
	if got := expansions(withLaterOptions(), "exclude-t"); len(got) < 2 {
		t.Errorf("--exclude-t stands for %q, though it is ambiguous", got)
	}
}
