package verify

import (
	"fmt"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// verdict feeds text in two pieces, cut everywhere in turn.
func verdict(t *testing.T, copyStmt, text, want string) {
	t.Helper()
	for split := range len(text) + 1 {
		c := newChecker(copyStmt, sqltext.Dialect{StandardStrings: true})
		_, err := c.Feed([]byte(text[:split]))
		if err == nil {
			_, err = c.Feed([]byte(text[split:]))
		}
		if err == nil {
			err = c.End()
		}
		got := fmt.Sprint(c.Rows(), " rows")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Fatalf("%q cut at %d: got %q, want %q", text, split, got, want)
		}
	}
}

func TestCopyText(t *testing.T) {
	const two, end = `COPY s."t (x, y, z)" (a, "b,""c)") FROM stdin;`, "\\.\n\n\n"
	for _, test := range []struct{ statement, text, want string }{
		{two, end, "0 rows"},
		{two, "1\t2\n\t\n" + end, "2 rows"},
		{two, "\\\\.\t\\t\\n\n" + end, "1 rows"},
		{two, "\x95\\\t\x95\\\n" + end, "1 rows"}, // SJIS
		{two, "1\t2\n1\n" + end, "row 2 has 1 columns, not 2"},
		{two, "1\t2\t3\n" + end, "row 1 has 3 columns, not 2"},
		{two, "1\t2\n3\t\x004\n" + end, "row 2 holds a zero byte"},
		{two, "1\t2\n\\.\n3\t4\n" + end, "data follows an end marker after row 1"},
		{two, "1\t2\n", "the COPY data does not end with its end marker"},
		{"COPY t (a) FROM stdin;", "\n\\.x\n\\.xyz\n" + end, "3 rows"},
		{"COPY t (a) WITH OIDS FROM stdin;", "1\t2\n" + end, "1 rows"},
		{"COPY t  FROM stdin;", "\n\n" + end, "2 rows"},
		{"COPY t  FROM stdin;", "\n\t\n" + end, "row 2 has 2 columns, not 1"},
	} {
		verdict(t, test.statement, test.text, test.want)
	}
}

func TestInsertText(t *testing.T) {
	for text, want := range map[string]string{
		"\n\n": "0 rows",
		"INSERT INTO \"t;\" VALUES (1, 'it''s;\n\t(');\nINSERT INTO t DEFAULT VALUES;\n\n\n": "2 rows",
		"INSERT INTO t (a) VALUES\n\t(1),\n\t(2),\n\t(3);\n\n\n":                             "3 rows",
		"INSERT INTO t VALUES (1);\nINSERT INTO t VALUES ('a;\n\n":                           "the data ends in the middle of statement 2",
		"INSERT INTO t VALUES (1)\n\n":                                                       "the data ends in the middle of statement 1",
		"INSERT INTO t VALUES (1;\n\n\n":                                                     "statement 1 has unbalanced parentheses",
		"INSERT INTO t VALUES ('\x00');\n\n\n":                                               "statement 1 holds a zero byte",
	} {
		verdict(t, "", text, want)
	}
}
