package fakeserver

import (
	"testing"

	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// The other tests trust the fake to keep only what PostgreSQL would.
func TestWhatSurvives(t *testing.T) {
	const row, bad = "INSERT INTO public.t VALUES (1);", "bad"
	for name, c := range map[string]struct {
		script []string
		fault  Fault
		rows   int64
	}{
		"autocommit":             {[]string{row, bad, row}, AnswerLost, 2},
		"an open transaction":    {[]string{row, "BEGIN", row}, AnswerLost, 1},
		"an aborted transaction": {[]string{"BEGIN", row, bad, "COMMIT"}, AnswerLost, 0},
		"a savepoint":            {[]string{"BEGIN", row, "SAVEPOINT s", row, bad, "ROLLBACK TO s; RELEASE s", "COMMIT"}, AnswerLost, 1},
		"a truncate":             {[]string{row, "TRUNCATE TABLE ONLY public.t", row}, AnswerLost, 1},
		"a lost request":         {[]string{row, row}, RequestLost, 1},
		"a crash":                {[]string{"BEGIN", "SET LOCAL synchronous_commit = on", row, "COMMIT", row, row}, Crash, 1},
	} {
		s := &Server{FailAt: len(c.script), Fault: c.fault, Refuse: RefuseAll(bad, "42601")}
		conn, err := s.Dial(t.Context(), "")
		for _, sql := range c.script {
			if err != nil {
				t.Fatalf("%s: before %s: %v", name, sql, err)
			}
			_, err = conn.Exchange([]wire.Request{{SQL: sql}})
		}
		if err == nil || s.Rows("t") != c.rows {
			t.Errorf("%s: %d rows, want %d; error %v", name, s.Rows("t"), c.rows, err)
		}
	}
}
