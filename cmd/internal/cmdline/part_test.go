package cmdline

import (
	"maps"
	"strings"
	"testing"
)

func TestMapRole(t *testing.T) {
	cmd, err := Parse([]string{"-l", "--map-role=a=B", `--map-role="x=""y"=odd "one"`, "--map-role=a=B"}, nil)
	if want := map[string]string{"a": "B", `x="y`: `odd "one"`}; err != nil || !maps.Equal(cmd.Options.Rename.Roles, want) {
		t.Fatalf("got %v, %v", cmd, err)
	}
}

func TestPartOptionsThatAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-l --map-role=a":                  "use OLD=NEW",
		"-l --map-role=a=":                 "use OLD=NEW",
		"-l --map-role=a=b=c":              "use OLD=NEW",
		"-l --map-role=a=b --map-role=a=c": "to both",
		"-l --where=true":                  "cannot be used together",
		"-d x --where=":                    "must not be empty",
		"-d x --where=a --where=b":         "only once",
		"-d x --into-schema=":              "must not be empty",
		"--verify --into-schema=elsewhere": "cannot be used together",
	} {
		if _, err := Parse(strings.Fields(args), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
