package preflight

import (
	"github.com/pgrush/pgrush/restore/internal/finding"
	"github.com/pgrush/pgrush/restore/internal/selection"
)

// checkLedger finds the ledger of a restore that this one does not continue.
func (c *checker) checkLedger() {
	c.found.StaleLedger = !c.in.Resume && c.target.schemas[selection.LedgerSchema]
	if c.found.StaleLedger && !c.options.Clean {
		c.report(finding.Problem{
			Topic: finding.UnfinishedRestore, Name: selection.LedgerSchema,
			Message: "the target holds the ledger of an unfinished restore",
			Cure:    "pass --resume to continue it; without that, rows that it loaded are loaded again",
		})
	}
}
