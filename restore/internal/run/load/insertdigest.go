package load

import (
	"github.com/cespare/xxhash/v2"

	"github.com/pgrush/pgrush/restore/internal/run/recovery"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// insertsDigest stands for the statements of an insertLoad that have run. A load
// that goes on from there must have the same, or its table would mix two dumps.
type insertsDigest struct{ sum uint64 }

// add leaves out the space and comments before a statement, which differ between a file and a pipe.
func (d *insertsDigest) add(il *insertLoad, statement string) {
	if il.loader.runner.Records() {
		start := il.loader.cfg.Generator.Dialect().Scan(statement).Token().Start
		d.sum = d.sum*31 + xxhash.Sum64String(statement[start:])
	}
}

func (il *insertLoad) digestRecord() ledger.Record {
	return ledger.Record{Key: il.key(ledger.InsertsDigest), Rows: input.Digest(il.digest.sum)}
}

// checkSkipped compares the statements that were passed over with those that ran. Ledgers before format 3 do not say.
func (il *insertLoad) checkSkipped() error {
	cfg := il.loader.cfg
	if ran, found := cfg.Journal.Find(il.key(ledger.InsertsDigest)); found && ran.Rows != il.digestRecord().Rows {
		return recovery.Differs(cfg.Journal, cfg.Generator, il.task.Step.Item)
	}
	return nil
}
