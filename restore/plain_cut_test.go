package restore_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func withoutLines(text, start string) string {
	return regexp.MustCompile(`(?m)^`+start+`.*\n`).ReplaceAllString(text, "")
}

func TestADumpThatShowsItselfCut(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS SELECT 2 AS id")
	whole := withoutLines(readFile(t, source.dump(t, "-Fp")), `\\(un)?restrict`)
	cut, _, _ := strings.Cut(whole, "--\n-- Data for Name: b")
	inStatement, _, _ := strings.Cut(whole, " OWNER TO")
	bare, bareCut := "\\restrict k\n"+withoutLines(whole, "--")+"\\unrestrict k\n", "\\restrict k\n"+withoutLines(cut, "--")
	const cluster, clusterEnd = "--\n-- PostgreSQL database cluster dump\n--\n", "--\n-- PostgreSQL database cluster dump complete\n--\n"
	verify := func(text string, w way) bool {
		report, err := restore.Verify(t.Context(), plainOptions(t, source, saveScript(t, text), "", w))
		restoretest.Require(t, err)
		return len(report.Errors) == 0
	}
	for name, text := range map[string]string{
		"without comments":             bareCut,
		"before another without":       bareCut + bare,
		"in the last command":          bare[:len(bare)-len("ict k\n")],
		"before another":               cut + whole,
		"in a statement, then another": inStatement + whole,
		"among rows, then another":     whole[:strings.Index(whole, "\\.\n")] + whole,
		"in the second's title":        whole + whole[:20],
		"in a comment's hyphens":       whole[:4],
		"in the title":                 whole[:20],
		"one database of several":      cluster + cut + whole + clusterEnd,
		"the last database":            cluster + whole + cut + clusterEnd,
		"between databases":            cluster + whole,
		"before another cluster":       cluster + whole + cluster + whole + clusterEnd,
		"no statement":                 "-- nothing\n\\echo here\n;\n",
	} {
		if verify(text, oneJob) || verify(text, fromPipe) {
			t.Errorf("%s: it passes", name)
		}
	}
	for name, text := range map[string]string{
		"a dump's lines as rows": strings.Replace(whole, "\\.\n", strings.ReplaceAll(whole, `\`, `\\`)+"\\.\n", 1),
		"two dumps":              whole + whole, "without comments": bare + bare, "one pasted into another": cut + whole + whole[len(cut):], "only its end": whole[len(cut):],
	} {
		if !verify(text, oneJob) {
			t.Errorf("%s: it does not pass", name)
		}
	}

	live := sourceOf(t, "CREATE TABLE kept ()")
	t.Cleanup(func() { database{live.server, live.name + "_new"}.drop(t) })
	o := plainOptions(t, live, saveScript(t, cut+whole), "", oneJob)
	o.Load.Swap = true
	if _, err := restore.Run(t.Context(), o); !errors.Is(err, restore.ErrDamaged) {
		t.Errorf("the swap ended with %v", err)
	}
	live.want(t, "SELECT count(*) FROM kept", "0")
}

func TestATableThatIsCutAmongItsInsertsKeepsNoRows(t *testing.T) {
	t.Parallel()
	// b is larger than what a pipe's memory holds.
	source := sourceOf(t, "CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS SELECT g AS id, repeat('x', 2000) AS v FROM generate_series(1, 400) g")
	dump := readFile(t, source.dump(t, "-Fp", "--inserts"))
	const middle, late = "INSERT INTO public.b VALUES (200,", "INSERT INTO public.b VALUES (390,"
	for name, text := range map[string]string{
		"a query ahead":     "SELECT 1;\n" + dump,
		"a key":             strings.Replace(dump, "v text\n", "v text, UNIQUE (id)\n", 1),
		"a setting between": strings.Replace(dump, middle, "SET work_mem = '5MB';\n"+middle, 1),
		"a query between":   strings.Replace(dump, middle, "SELECT 1;\n"+middle, 1),
	} {
		parallel(t, name, func(t *testing.T) {
			cut, _, _ := strings.Cut(text, late)
			for _, c := range []struct {
				text, rows string
				w          way
			}{{cut, "1 0", oneJob}, {cut, "1 0", fromPipe}, {text, "1 400", fromPipe}} {
				db := newDatabase(t, source.server)
				if _, _, err := runPlain(t, plainOptions(t, db, saveScript(t, c.text), "", c.w)); errors.Is(err, restore.ErrDamaged) != (c.text == cut) {
					t.Errorf("%v: got %v", c.w, err)
				}
				db.want(t, "SELECT (SELECT count(*) FROM a) || ' ' || count(DISTINCT id) FROM b", c.rows)
			}
		})
	}
}
