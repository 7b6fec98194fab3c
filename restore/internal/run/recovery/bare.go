package recovery

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// skipUnrecorded leaves out a statement that an earlier run sent and could not
// record. Databases and tablespaces are made outside transactions, so their
// record comes after them. They are in order, so only the first that is pending is in doubt.
func (s *ResumingByPart) skipUnrecorded(leader *session.Session, items []*selection.Item) error {
	cfg := &s.cfg
	for _, it := range items {
		if cfg.Journal.Done(graph.IDOf(graph.Define, it)) {
			continue
		}
		if len(s.records[it.DumpID]) == 0 || it.Text.Class != stmt.Bare || len(it.Text.Statements) == 0 {
			return nil
		}
		condition := tookEffect(cfg.Generator.Dialect(), it)
		if condition == "" {
			return nil
		}
		answers, err := leader.Inspect("SELECT " + condition)
		if err == nil && answers[0][0][0] == "t" {
			it.Text.Statements = it.Text.Statements[1:]
		}
		return err
	}
	return nil
}

// tookEffect returns a condition that holds if an item's first statement has run, or "" if none is known.
func tookEffect(d sqltext.Dialect, it *selection.Item) string {
	sum := stmt.Summarize(d, it.Text.Statements[0].SQL, "")
	object := map[string]string{"DATABASE": "pg_database o WHERE datname", "TABLESPACE": "pg_tablespace o WHERE spcname"}[sum.Type]
	if object == "" || sum.Verb != "create" && sum.Verb != "drop" {
		return ""
	}
	query := "SELECT FROM " + object + " = " + d.Literal(sum.Name.Name)
	if sum.Verb == "drop" {
		return "NOT EXISTS (" + query + ")"
	}
	// One that is older than the entry's digest is not ours.
	return fmt.Sprintf("EXISTS (%s AND age(o.xmin) < (%s))", query, ledger.AgeSQL(ledger.Key{Kind: ledger.Digest, DumpID: it.DumpID}))
}
