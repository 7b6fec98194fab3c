package restore

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/run/compare"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
)

// CompareOptions adds to the Options of Compare.
type CompareOptions struct {
	// Differences, if set, gets a line of JSON for each row that differs, with both versions of it.
	Differences io.Writer
}

// maxCompareJobs is the most connections that a comparison takes from a live database without being told to.
const maxCompareJobs = 4

// Compare finds what differs between a dump and the target database, which it only reads, in one snapshot.
// It follows Source, Identities, Select, Target, Statements.Role and Load.Jobs, and refuses the options that change a restore.
//
// Neither a difference nor a table that cannot be read is Compare's error: see Report.Comparison and Report.Succeeded.
func Compare(ctx context.Context, o Options, c CompareOptions) (*Report, error) {
	if o.Load.Jobs <= 0 {
		o.Load.Jobs = min(runtime.GOMAXPROCS(0), maxCompareJobs)
	}
	o.Select.WithDependents, o.Select.WarnOfDependents = false, false // a table is compared with them in any case
	memory := shareCompareMemory(&o.Source.IO)
	j := newJob(o, dump.Comparing)
	server := j.newServer()
	// A wrong address must not use up a pipe.
	reach := func(ctx context.Context) error {
		if err := j.validateComparing(); err != nil {
			return err
		}
		_, err := server.Ask(ctx, "", "SELECT")
		return err
	}
	return j.report, j.withInput(ctx, func(a *input.Archive) error {
		opts, isPiped := j.dumpOptions(), j.path == "" || !a.Rereadable()
		// A script's own database need not be the one that it is compared with.
		opts.Ask = func(ctx context.Context, _, sql string) ([][]string, error) { return server.Ask(ctx, "", sql) }
		d, err := source.Open(ctx, a, opts)
		if err != nil {
			return err
		}
		patterns, _ := j.Select.patterns() // Validate has read them
		result, err := compare.Run(ctx, compare.Config{
			Dump: d, Select: opts.Select, Exclude: patterns, Role: j.Statements.Role, Jobs: j.Load.Jobs, Memory: memory, Differences: c.Differences, Notify: j.sink(),
			Connect: func(ctx context.Context) (*pgconn.PgConn, error) { return server.Connect(ctx, "") },
		})
		if err == nil {
			j.reportComparison(result)
			j.reportWayBack(result, a, isPiped)
		}
		return d.Finish(err)
	}, reach)
}

// shareCompareMemory returns the comparison's part of the budget, and leaves a quarter to the input, which may be open twice.
func shareCompareMemory(io *readahead.Config) int64 {
	total := cmp.Or(io.Memory, readahead.DefaultMemory)
	if io.Validate() == nil { // or else Validate reports it
		io.Memory = max(total/4, readahead.MinMemory)
	}
	return total / 3
}

func (o *Options) validateComparing() error {
	for _, given := range o.givenWith(changesResult | oneDatabase) {
		if !slices.Contains([]string{"--exclude-table", "--exclude-table-data", "--exclude-extension", "--encoding", "--role"}, given.flag) {
			return diag.Refusef("options --compare and %s cannot be used together", given.flag)
		}
	}
	return nil
}
