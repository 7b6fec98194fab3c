package cmdline

import (
	"slices"
	"testing"
)

func expansions(flags []Flag, prefix string) (names []string) {
	for _, f := range expand(flags, prefix) {
		names = append(names, f.Name)
	}
	return names
}

func TestOwnOptionsChangeNoAbbreviationOfPgRestore(t *testing.T) {
	all := Flags()
	shared := slices.DeleteFunc(Flags(), func(f Flag) bool { return f.Own })
	for _, f := range shared {
		for _, name := range []string{f.Name, f.Alias} {
			for i := range len(name) {
				prefix := name[:i+1]
				if got, want := expansions(all, prefix), expansions(shared, prefix); !slices.Equal(got, want) {
					t.Errorf("--%s stands for %q, and in pg_restore for %q", prefix, got, want)
				}
			}
		}
	}
}

func TestAbbreviations(t *testing.T) {
	for prefix, want := range map[string]string{
		"exclude": "exclude-schema", "no-pr": "no-privileges", "no-a": "no-privileges", "re": "restrict-key", "di": "disable-triggers",
		"wit": "with-dependents", "sw": "swap", "resu": "resume",
		"exclude-table": "exclude-table", "exclude-table-": "exclude-table-data",
	} {
		if got := expansions(Flags(), prefix); !slices.Equal(got, []string{want}) {
			t.Errorf("--%s stands for %q, want %s", prefix, got, want)
		}
	}
}

func TestAnAmbiguousPrefixNamesItsCandidates(t *testing.T) {
	for arg, candidates := range map[string]string{
		"--dr": "'--dry-run' '--drop-previous' '--drill'",
		"--wi": "'--with-dependents' '--window'",
		"--ex": "'--exclude-schema' '--exit-on-error'",
	} {
		want := "option '" + arg + "' is ambiguous; possibilities: " + candidates
		if _, err := Parse([]string{arg}, nil); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
