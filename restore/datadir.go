package restore

import (
	"cmp"
	"errors"
	"runtime"
	"strings"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/run/pages"
	"github.com/pgrush/pgrush/restore/internal/run/target/newdir"
	"github.com/pgrush/pgrush/restore/internal/server/datadir"
)

// DataDir has Run restore into a new data directory, and not into a running server. Run makes the cluster
// with initdb, restores through a private server, analyzes, stops the server and flushes its files.
//
// Of Target, only two fields are used. Database is a name, by default the dump's, and User is the superuser,
// by default postgres. Load.Jobs defaults to the number of cores. It does not work on Windows.
type DataDir struct {
	// Path must be missing or empty. No server starts on it unless Run has returned nil. Drill takes none.
	Path string
	// Bin is the directory of initdb and postgres. By default they are found on the path or in
	// the distributions' usual places, in the dump's version if that is there.
	Bin string
	// Initdb holds arguments for initdb. Its "-c NAME=VALUE" works with every version.
	Initdb []string
	// Tablespaces holds the directories of some tablespaces, by their names. All others are kept inside Path.
	Tablespaces map[string]string
	// Pages says when pgrush writes the pages of tables and indexes itself, and so spares the server.
	Pages Pages
}

// Pages is a value of DataDir.Pages.
type Pages int

// Whatever pgrush is not sure of is left to the server in any case.
const (
	PagesAuto Pages = iota // for tables of 1 MiB and more
	PagesOn                // for small tables too
	PagesOff
)

// clusterMemory is the default budget where pages are written, most of which is for sorting.
const clusterMemory = 1 << 30

// sharePagesMemory returns the pages' part of the budget, and leaves the rest to the input.
func (r *restoring) sharePagesMemory() int64 {
	io := &r.Source.IO
	total := cmp.Or(io.Memory, clusterMemory)
	if io.Validate() == nil { // or else Validate reports it
		io.Memory = max(min(total/4, readahead.DefaultMemory), readahead.MinMemory)
	}
	return total - io.Memory
}

// ReadyDataDir is a data directory that Run has finished.
type ReadyDataDir struct {
	Path     string `json:"path"`
	Database string `json:"database"`
	Version  string `json:"server_version"`
	// Start is the shell command that starts its server.
	Start string `json:"start"`
}

// makesCluster reports whether the run has a server of its own.
func (r *restoring) makesCluster() bool { return r.DataDir.Path != "" || r.drilling != nil }

// validateTarget reports the options that do not fit the kind of target.
func (r *restoring) validateTarget() error {
	dir, t, option := &r.DataDir, &r.Target, "option -D/--pgdata"
	if r.drilling != nil {
		option = "option --drill"
	}
	switch {
	case !r.makesCluster() && (dir.Bin != "" || len(dir.Initdb)+len(dir.Tablespaces) > 0 || dir.Pages != PagesAuto):
		return errors.New("options --pg-bin, --initdb, --tablespace and --pages require option -D/--pgdata or --drill")
	case !r.makesCluster():
		return nil
	case r.drilling != nil && dir.Path != "":
		return errors.New("option --drill keeps no directory; leave out -D/--pgdata, and choose its temporary place with TMPDIR")
	case t.Host != "" || t.Port != "" || t.AskPassword:
		return errors.New(option + " starts a server of its own; leave out -h/--host, -p/--port and -W/--password")
	case strings.Contains(t.Database, "=") || strings.Contains(t.Database, "://"):
		return errors.New(option + " starts a server of its own, so -d/--dbname takes only a name")
	case len(t.Database) > maxNameBytes || t.Database == "template0":
		return errors.New("-d/--dbname needs a name of at most 63 bytes, other than template0")
	case r.Load.Resume:
		return errors.New(option + " starts over after a failure; leave out --resume")
	case r.Load.Swap || r.Statements.Clean:
		return errors.New(option + " restores into a new, empty cluster; leave out --swap and -c/--clean")
	case r.drilling != nil && r.Load.ValidateLater != "":
		return errors.New("option --drill keeps no database to validate later; leave out --validate-later")
	case r.Statements.NoTablespaces && len(dir.Tablespaces) > 0:
		return errors.New("options --tablespace and --no-tablespaces cannot be used together")
	}
	return nil
}

// clusterJobs is how many connections share the work around the restore, such as ANALYZE.
func (r *restoring) clusterJobs() int {
	if r.Load.Jobs > 0 {
		return r.Load.Jobs
	}
	return runtime.NumCPU()
}

func (r *restoring) newDataDir(dryRun bool) *newdir.Target {
	if r.Load.Jobs == 0 {
		r.Load.Jobs = AutoJobs
	}
	cfg := newdir.Config{
		Cluster: datadir.Config{
			Path: r.DataDir.Path, Superuser: cmp.Or(r.Target.User, "postgres"), Initdb: r.DataDir.Initdb, Tablespaces: r.DataDir.Tablespaces, Jobs: r.clusterJobs(),
		},
		Bin: r.DataDir.Bin, Database: r.Target.Database, FromDatabase: r.Select.FromDatabase, Statements: r.Statements,
		HasGlobals: r.Globals != "", OwnSQL: func() []string { return r.ownSQL }, DryRun: dryRun, Fail: r.failOutsideEngine, Notify: r.sink(),
	}
	if cfg.Backend = r.Source.IO.Backend; r.DataDir.Pages != PagesOff {
		cfg.Pages = &pages.Config{
			Memory: r.sharePagesMemory(), Jobs: min(r.clusterJobs(), runtime.NumCPU()), EvenSmall: r.DataDir.Pages == PagesOn,
			Buffered: r.Source.IO.Direct == readahead.DirectOff, Notify: r.sink(),
		}
	}
	if r.drilling != nil {
		cfg.Inspect = r.inspect
	}
	return newdir.New(cfg)
}
