package cmdline

import (
	"strings"
	"testing"
)

func TestMistakesDoNotQuoteTheSecretsOfAURL(t *testing.T) {
	const url = "https://me:SECRET@127.0.0.1/a.dump?signature=SECRET"
	for want, args := range map[string][]string{
		`first is "https://127.0.0.1/a.dump"`: {"-l", "mydb", url},
		"cannot be used with a URL":           {"--calibrate", url},
		"--use-list needs a local file":       {"-L", url, "-d", "mydb", "a.dump"},
		"--filter needs a local file":         {"--filter", url, "-d", "mydb", "a.dump"},
		"--file needs a local file":           {"-f", url, "a.dump"},
	} {
		_, err := Parse(args, strings.NewReader(""))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gave %v", args, err)
		}
	}
}
