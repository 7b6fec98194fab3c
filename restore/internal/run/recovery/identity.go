package recovery

import (
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
)

// Identity tells a run's own ledger from others.
type Identity struct {
	ledger.Identity
	// Former is nil if the run has options that no earlier format could record.
	Former *Former
	// FollowsLedger says that the dump is merely the newest, and must give way to the one that a ledger names.
	FollowsLedger bool
}

// OtherDumpError ends a run that follows the ledger, before it has changed anything.
type OtherDumpError struct{ Name string }

func (e *OtherDumpError) Error() string {
	return `the target holds an unfinished restore of "` + e.Name + `"`
}

func (cfg *Config) checkIdentity(found *ledger.Ledger) error {
	switch own := cfg.Identity.Identity; {
	case cfg.Identity.FollowsLedger && found.Identity.DumpName != "" && found.Identity.DumpName != own.DumpName:
		return diag.Refused(&OtherDumpError{found.Identity.DumpName})
	case found.Identity.Archive != own.Archive:
		return diag.Refusef("the target holds an unfinished restore of a different archive; to start over, %s", ledger.StartOver)
	case found.Identity.Options != own.Options && !cfg.matchesFormerly(found):
		return diag.Refusef("the target holds an unfinished restore with different options: repeat its command; to start over, %s", ledger.StartOver)
	}
	return nil
}
