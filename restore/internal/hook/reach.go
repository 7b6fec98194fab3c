package hook

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/ledger"
	"github.com/pgrush/pgrush/restore/internal/psql"
)

// ReachesLedger reports whether the file may see or change a ledger, as one does that goes through all tables.
func (f *File) ReachesLedger() bool {
	return slices.ContainsFunc(f.statements, func(st statement) bool { return ledger.Reaches(psql.DefaultDialect(), st.request.SQL, nil) })
}
