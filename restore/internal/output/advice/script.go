package advice

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// In plain SQL an entry may hold any statements, so those are judged by their text.

// writtenStatement returns the statement of plain SQL that failed, or "" if the failure lies in the entry's data.
func writtenStatement(it *selection.Item, f diag.Failure) string {
	if f.Command != "" {
		return f.Command
	}
	// A ledger keeps only the line.
	statements := slices.Concat(it.Text.Statements, it.Text.After)
	if i := slices.IndexFunc(statements, func(s psql.Statement) bool { return s.Line == f.Line }); i >= 0 {
		return statements[i].SQL
	}
	return ""
}

// judgeStatement returns what a statement is for, and the kind of entry that
// would hold it in an archive, as far as that decides its class.
func judgeStatement(d sqltext.Dialect, sql string, entry kind.Kind) (Action, kind.Kind) {
	starts := func(words ...string) bool { return d.Scan(sql).Accept(words...) }
	alters := func(words ...string) bool { return starts("ALTER") && d.Scan(sql).Seek(words...) }
	switch {
	case starts("SET"), starts("RESET"):
		return Set, entry
	case starts("DROP"), alters("DROP"):
		return Drop, entry
	case alters("OWNER", "TO"):
		return Own, entry
	case starts("COPY"), starts("INSERT"), starts("UPDATE"), starts("DELETE"):
		return Load, entry
	case (starts("GRANT") || starts("REVOKE")) && !d.Scan(sql).Seek("ON"): // a membership, which no option skips
		return Create, kind.Policy
	case starts("GRANT"), starts("REVOKE"), starts("ALTER", "DEFAULT", "PRIVILEGES"):
		return Create, kind.ACL
	case starts("CREATE", "POLICY"), starts("ALTER", "POLICY"), alters("ROW", "LEVEL", "SECURITY"),
		starts("CREATE", "ROLE"), starts("ALTER", "ROLE"), starts("CREATE", "USER"), starts("ALTER", "USER"):
		return Create, kind.Policy
	case starts("SECURITY", "LABEL"):
		return Create, kind.SecurityLabel
	case starts("COMMENT"):
		return Create, kind.Comment
	case starts("REFRESH"):
		return Create, kind.MaterializedViewData
	}
	return Create, entry
}
