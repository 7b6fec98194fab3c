package compare

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/copytext"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Only a server could tell what comes of SQL that pg_dump did not write. While a script has any that may
// change a table, what has been compared is not the whole truth.

// harmlessVerbs start the statements that change nothing which is compared.
var harmlessVerbs = []string{"", "begin", "start", "commit", "end", "set", "reset", "analyze", "vacuum", "checkpoint", "grant", "revoke", "comment"}

func isHarmless(d sqltext.Dialect, sql string) bool {
	sum := stmt.Summarize(d, sql, "")
	return slices.Contains(harmlessVerbs, sum.Verb) || sum.Verb == "alter" && !sum.Several && (sum.Action == stmt.SetOwner || sum.Action.Marks())
}

func (o *outliner) checkUnderstood(it *selection.Item) {
	switch {
	case it.Text == nil || it.Desc != "SQL" || !it.Wanted() || it.Implied != nil && !it.Implied.Amends:
	case it.Text.Data.Kind == psql.AnySQL:
		o.ownSQL = append(o.ownSQL, it)
	case it.HadDumper || !isHarmless(o.ix.Dialect, it.Defn):
		o.reportOwnSQL(it.Text.Line)
	}
}

func (c *comparison) reportOwnSQL(line int64) {
	c.report(Object{Type: "SQL", Name: fmt.Sprint("line ", line), Verdict: NotCompared, Detail: "pg_dump did not write it, and only running it would show what it does"})
}

// readOwnSQL is checkUnderstood for statements that are an entry's data.
func (c *comparison) readOwnSQL(it *selection.Item, data copytext.Source) error {
	for script := psql.NewReader(data.Next, it.Text.Data.Dialect, it.Text.Data.Line); ; {
		switch e, err := script.Next(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case e.Kind == psql.SQL && !isHarmless(script.Dialect(), e.String()):
			c.reportOwnSQL(e.Line)
			return nil
		}
	}
}
