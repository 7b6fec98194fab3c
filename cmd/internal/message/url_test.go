package message

import "testing"

func TestMaskHidesQueries(t *testing.T) {
	for text, want := range map[string]string{
		`invalid value "https://h/a.dump?a=1&b=2" for -j`:       `invalid value "https://h/a.dump?********" for -j`,
		`mkdir https:/h/a?anything: no such file`:               `mkdir https:/h/a?********: no such file`,
		`"https://h/my dump?se=1&sig=abc%3D"`:                   `"https://h/my dump?********"`,
		"https://h/a?X-Amz-Date=1 &X-Amz-Signature=f0 is wrong": "https://h/a?******** &******** is wrong",
		`"https://token@h/a"`:                                   `"https://********@h/a"`,
		`SELECT doc ? 'key', a&b=1 -- why?`:                     `SELECT doc ? 'key', a&b=1 -- why?`,
	} {
		if got := Mask(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
