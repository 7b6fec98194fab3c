package mask

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func pseudonyms(action action, limit int) func(string) string {
	utf8, _ := sqltext.LookupEncoding("UTF8")
	s := (&rewriter{encoding: utf8, key: []byte("key")}).open(nil)
	return func(text string) string {
		return string(s.appendPseudonym(nil, []byte(text), &field{rule: rule{action: action}, limit: limit}))
	}
}

// A stored key promises the same results in every release.
func TestPseudonymsKeepTheirForm(t *testing.T) {
	got := []string{pseudonyms(toHash, 99)("Zoë"), pseudonyms(toHash, 12)("555-0100"), pseudonyms(toHash, 3)("Zoë"), pseudonyms(toEmail, 99)("a@b.c"), pseudonyms(toEmail, 20)("a@b.c")}
	if want := "kvBNPUpCXOVKKxZziCgvndeo Dn4-en8h kvB zogykshamwmztuge@example.invalid zogykshamwmzt@x.test"; strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
}

func TestDistinctValuesGetDistinctPseudonyms(t *testing.T) {
	for _, c := range []struct {
		action action
		limit  int
		forms  []string
	}{
		{toHash, 4, []string{"%d"}}, {toHash, 7, []string{"Ab%d", "AB%d", "ab%d", "a-%d", "a\\%d"}},
		{toHash, 99, []string{"Bob%d", "BOB%d", "bob%d"}}, {toEmail, 99, []string{"Bob%d@example.org", "BOB%d@example.org", "BOB%d@EXAMPLE.ORG"}},
	} {
		name, seen := pseudonyms(c.action, c.limit), map[string]bool{}
		for number := range 10000 {
			for _, form := range c.forms {
				got := string(copytext.AppendValue(nil, []byte(name(fmt.Sprintf(form, number))), sqltext.Encoding{}))
				if seen[got] || len(got) > c.limit {
					t.Fatalf("%s of %d: %s is taken, or too long", form, number, got)
				}
				seen[got] = true
			}
		}
	}
}

func TestPseudonymsFollowCaseAndNotEncoding(t *testing.T) {
	name := pseudonyms(toEmail, 99)
	if lower, upper := name("josé@x.org"), name("JOSÉ@x.org"); lower == upper || lower != strings.ToLower(upper) {
		t.Errorf("got %s and %s", lower, upper)
	}
	latin, _ := sqltext.LookupEncoding("LATIN1")
	s := (&rewriter{encoding: latin, key: []byte("key")}).open(nil)
	if got := s.appendPseudonym(nil, []byte("Jos\xe9"), &field{rule: rule{action: toEmail}, limit: 99}); string(got) != name("José") {
		t.Errorf("got %s, want %s", got, name("José"))
	}
}
