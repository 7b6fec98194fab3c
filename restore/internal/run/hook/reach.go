package hook

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// A file that goes through all tables would find the ledger among them. If the
// file is one transaction, the ledger is set aside for its length, so a failure leaves it in place.

// RulesOutLedger reports whether the file may see or change a ledger, and that cannot be set aside.
func (f *File) RulesOutLedger() bool { return f.reachesLedger() && !f.canSetLedgerAside() }

func (f *File) reachesLedger() bool {
	return slices.ContainsFunc(f.statements, func(st statement) bool { return ledger.Reaches(psql.DefaultDialect(), st.request.SQL, nil) })
}

func (f *File) canSetLedgerAside() bool {
	d, inner := psql.DefaultDialect(), f.statements
	if last := len(inner) - 1; last > 0 && inner[0].begins && inner[last].commits {
		inner = inner[1:last]
	}
	// SET TRANSACTION must come before any query.
	return !slices.ContainsFunc(inner, func(st statement) bool { return st.standsAlone || stmt.ControlOf(d, st.request.SQL) == stmt.SetsModes }) &&
		!slices.ContainsFunc(f.statements, func(st statement) bool { return ledger.Sweeps(d, st.request.SQL) })
}

// hidingLedger takes the steps from a BEGIN up to its COMMIT.
func (f *File) hidingLedger(s *session.Session, cfg Config, steps []statement) []statement {
	if !f.reachesLedger() || !f.canSetLedgerAside() {
		return steps
	}
	var putBack func() error
	hide := statement{do: func() (err error) {
		putBack, err = ledger.SetAside(s, s.Server().Major())
		return err
	}}
	// Deferred triggers are the file's too.
	ending := own("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL statement_timeout = 0; " + cfg.firstUserSQL())
	return slices.Concat(steps[:1], []statement{hide}, steps[1:], []statement{ending, {do: func() error { return putBack() }}})
}
