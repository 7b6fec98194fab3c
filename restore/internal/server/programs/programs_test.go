package programs

import "testing"

func TestChoose(t *testing.T) {
	installs := []Install{{Major: 16}, {Major: 18}, {Major: 13}}
	for dump, want := range map[string]int{"13.4": 13, "18beta1": 18, "15.2 (Debian)": 16, "17.0": 18, "19.1": 18, "9.6.24": 16, "": 16} {
		if got := Choose(installs, MajorOf(dump)).Major; got != want {
			t.Errorf("a dump of %q gets %d, want %d", dump, got, want)
		}
	}
}
