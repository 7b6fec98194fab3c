package engine

import (
	"runtime"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/option"
)

const (
	maxJobs = 1024
	// maxAutoJobs is where one server's WAL usually stops keeping up.
	maxAutoJobs = 16
)

// fitJobs settles -j for a server, which is nil if there is none to ask. A remote
// one does not tell its cores, but whoever tuned it set max_worker_processes by them.
func (e *Engine) fitJobs(server *catalog.Server) int {
	if e.cfg.Load.Jobs >= 0 || e.cfg.statements().SingleTransaction || e.picksJobs() && e.exitsOnError() {
		return min(max(e.cfg.Load.Jobs, 1), maxJobs)
	}
	jobs := runtime.NumCPU()
	if server != nil {
		if !e.cfg.ServerIsLocal() {
			jobs = server.Number("max_worker_processes")
		}
		jobs = min(jobs, server.Number("max_connections")/2)
	}
	return min(max(jobs, 1), maxAutoJobs)
}

// picksJobs reports whether the user has left it open whether to use several connections at all.
func (e *Engine) picksJobs() bool { return e.cfg.Load.Jobs == option.AutoJobsIfUnused }

// A table that is younger than a ledger is that restore's own.
const (
	inUseSQL = `SELECT FROM pg_class c WHERE oid >= 16384 AND relkind IN ('r', 'p', 'm') AND relpersistence <> 't'
	AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
	AND NOT EXISTS (SELECT FROM pg_namespace n WHERE nspname = '` + selection.LedgerSchema + `' AND n.oid < c.oid) LIMIT 1`

	// What kind a process is may be hidden, so all that are in a database count.
	freeSQL = `SELECT least(current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int - count(datid),
	(SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user AND NOT rolsuper) - count(*) FILTER (WHERE usename = session_user),
	(SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()) - count(*) FILTER (WHERE datname = current_database()))
FROM pg_stat_activity`
)

// jobsFor settles -j for a leader. Unasked, it takes at most half of the connections that are free, and none of a pool's.
// isNew says that the leader is not yet in the database that it will fill, and that this will be a new one.
func (e *Engine) jobsFor(leader *session.Session, isNew bool) int {
	jobs := e.fitJobs(leader.Server())
	if !e.picksJobs() || jobs == 1 {
		return jobs
	}
	if leader.Pooled() || preflight.HoldsTimescale(e.items) { // TimescaleDB's makers advise against parallel restores
		return 1
	}
	// A connection that is lost shows at the next query.
	answers := catalog.NewProber(leader, leader.Server(), leader.InTransaction()).Ask(inUseSQL, freeSQL)
	inUse := !isNew && (len(answers[0].Rows) > 0 || answers[0].Err != nil)
	if inUse || len(answers[1].Rows) == 0 {
		return 1
	}
	free, _ := strconv.Atoi(answers[1].Rows[0][0])
	return min(jobs, 1+max(free, 0)/2)
}

// fitJobsToPart comes first. After a script's ON_ERROR_STOP, nothing must have run ahead of a failure.
func (a *attempt) fitJobsToPart(part dump.Part) {
	if a.run.picksJobs() && (part.ExitOnError || preflight.HoldsTimescale(part.Items)) {
		a.policy.Jobs = 1
		a.run.jobs.Store(1)
	}
}

// keepsCoresBusy reports whether the other workers will fill the server's cores for as long as an index or a key
// takes. The server's parallel workers would then only add the cost of starting, sorting on disk and merging.
func (st *stage) keepsCoresBusy(step *graph.Step) bool {
	a := st.attempt
	switch step.Item.Kind {
	case kind.Index, kind.Constraint, kind.FKConstraint:
	default:
		return false
	}
	// Only a local server's cores are known.
	fills := st.jobs > 1 && st.jobs >= runtime.NumCPU() && !st.denied.Load() && a.run.cfg.ServerIsLocal()
	return fills && !step.Item.Text.Verbatim() && st.queue.HasReadyWork(int64(st.jobs-1)*step.Cost.Load())
}
