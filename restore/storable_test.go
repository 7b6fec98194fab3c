package restore_test

import (
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

func TestTextThatTheTargetRefusesDropsNothing(t *testing.T) {
	t.Parallel()
	s := sharedServer(t, installed)
	source, live := newDatabase(t, s, unlabelled), sourceOf(t, liveItems)
	source.exec(t, "\\encoding SQL_ASCII\nCREATE TABLE item AS SELECT 2 AS id, 'caf\xe9' AS v")
	dump := func(flags ...string) string { return readFile(t, source.dump(t, append(flags, "-ESQL_ASCII")...)) }
	clean := dump("-Fp", "--clean")
	for name, text := range map[string]string{
		"an archive":      dump("-Fc"),
		"plain":           clean,
		"INSERTs":         dump("-Fp", "--clean", "--inserts"),
		"as written":      "SELECT 1;\n" + withoutLines(clean, "--"),
		"hand-written":    "TRUNCATE item;\nINSERT INTO item VALUES (2, 'caf\xe9');",
		"in a definition": "DROP TABLE item;\nCREATE TABLE item (id int, v text DEFAULT 'caf\xe9'); INSERT INTO item VALUES (2);",
	} {
		o := flagged(t, live, "", "")
		o.Statements.Clean = name == "an archive"
		for way, deliver := range deliveries {
			if fullRun() || way == "pipe" || choice(name+way, 8) == 0 {
				bothRefuse(t, o, func() restore.Source { return deliver(t, text) }, restore.ErrRefused, "0xe9 is not valid UTF8…nothing was dropped…--encoding=")
			}
		}
		live.want(t, "TABLE item", "1|live")
		o.Source = piped(t, text)
		o.Source.Encoding = "LATIN1"
		mustSucceed(t, o)
		live.want(t, "\\encoding UTF8\nTABLE item; DROP TABLE item; "+liveItems, "2|café")
	}
	mustSucceed(t, flagged(t, source, saveScript(t, clean), ""))
}

func TestACharacterThatTheTargetLacksDropsNothing(t *testing.T) {
	t.Parallel()
	live := newDatabase(t, sharedServer(t, installed), "TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
	live.exec(t, liveItems)
	const script = "SET client_encoding = 'UTF8';\nTRUNCATE item;\nCOPY item FROM stdin;\n2\tcafé\n3\t5 €\n\\.\n"
	foreseen(t, flagged(t, live, saveScript(t, script), "")).stopped(t, "line 5: LATIN1…no character U+20AC")
	live.want(t, "TABLE item", "1|live")
	mustSucceed(t, flagged(t, live, saveScript(t, strings.Replace(script, "€", "£", 1)), ""))
}

func TestAnUnfitScriptOverwritesNothing(t *testing.T) {
	t.Parallel()
	live := sourceOf(t, liveItems+"; ALTER TABLE item ADD UNIQUE (id)")
	rows := "CREATE TABLE item2 (v text);\nCOPY item2 FROM stdin;\n" + strings.Repeat(strings.Repeat("x", 999)+"\n", 2000)
	for _, start := range []string{
		"UPDATE item SET v = NULL;", "SELECT 1; UPDATE item SET v = NULL;", "ALTER TABLE item RENAME TO old;", "ALTER TABLE item ALTER v TYPE int USING 0;",
		"INSERT INTO item VALUES (1, '') ON CONFLICT (id) DO UPDATE SET v = '';",
		"DO $$ BEGIN UPDATE item SET v = NULL; END $$;",
	} {
		for _, way := range []string{"gzip file", "pipe"} {
			if !fullRun() && choice(start+way, 2) > 0 {
				continue
			}
			from := func(text string) func() restore.Source {
				return func() restore.Source {
					source := deliveries[way](t, start+"\n"+text)
					source.IO.Memory = 1 << 20
					return source
				}
			}
			bothRefuse(t, flagged(t, live, "", ""), from(rows), restore.ErrDamaged, "nothing was dropped")
			bothRefuse(t, flagged(t, live, "", ""), from(rows+"\\.\n\\! true\n"), restore.ErrRefused, `\!`)
		}
	}
	live.want(t, "TABLE item", "1|live")
}
