package hook

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// Materialized views and planner statistics hold copies of rows. The last file
// is where rows are masked or removed, so the copies of what it changed are made anew.

// relation is a table, view or materialized view.
type relation struct {
	oid, name, kind string // the name is spelled for SQL
	populated       bool
	// owned says that we have its owner's rights, or get them by becoming role.
	owned bool
	role  string
	// These are rights that need no ownership.
	mayWrite, mayAnalyze, mayRefresh bool

	// dependents are its parents, and the views that read it.
	dependents []*relation
	// callsFunctions says that its query runs SQL of which the catalog records no dependencies.
	callsFunctions bool
	hasChildren    bool
	// stale says that its rows may have changed, and onlyGrew that none of the old ones has.
	stale, onlyGrew bool
}

const (
	relationsSQL = `SELECT c.oid, format('%%I.%%I', nspname, relname), relkind, relispopulated, pg_has_role(relowner, 'USAGE'),
	CASE WHEN NOT pg_has_role(relowner, 'USAGE') AND pg_has_role(relowner, '%s') THEN quote_ident(pg_get_userbyid(relowner)) END,
	has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'UPDATE'),
	(SELECT pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = current_database()), %s
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'f', 'm', 'v') AND relpersistence <> 't' AND nspname <> '` + selection.LedgerSchema + `' ORDER BY c.oid`

	queryNeeds = ` FROM pg_rewrite r JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid) WHERE ev_type = '1' AND ev_class >= 16384 `
	readsSQL   = `SELECT DISTINCT refobjid, ev_class` + queryNeeds + `AND refclassid = 'pg_class'::regclass`
	callersSQL = `SELECT DISTINCT ev_class` + queryNeeds + `AND EXISTS (SELECT FROM pg_proc p JOIN pg_language l ON l.oid = prolang
	WHERE p.oid >= 16384 AND lanname NOT IN ('c', 'internal') AND p.oid = CASE refclassid
		WHEN 'pg_proc'::regclass THEN refobjid WHEN 'pg_operator'::regclass THEN (SELECT oprcode::oid FROM pg_operator WHERE oid = refobjid) END)`

	notPopulated = "55000"
)

// renewal makes the copies anew.
type renewal struct {
	file    *File
	session *session.Session
	cfg     Config

	// outOfReach names the copies that belong to other roles, and could not be made anew.
	outOfReach []string
}

func (r *renewal) run(changed *changes) error {
	stale, err := r.findStale(changed)
	if err != nil {
		return r.file.failure("finding what it changed", err)
	}
	var views []*relation
	for _, rel := range stale {
		switch {
		case rel.kind != "m" || !rel.populated:
		case rel.owned || rel.mayRefresh:
			views = append(views, rel)
		default:
			r.outOfReach = append(r.outOfReach, "materialized view "+rel.name)
		}
	}
	if err := r.atomically(func() error { return r.refresh(views) }); err != nil {
		return err
	}
	for _, rel := range stale {
		if rel.kind == "v" || rel.onlyGrew && !rel.owned {
			continue
		}
		if err := r.atomically(func() error { return r.asOwner(rel, func() error { return r.renewStatistics(rel) }) }); err != nil {
			return r.file.failure("renewing the statistics of "+rel.name, err)
		}
	}
	if len(r.outOfReach) > 0 {
		return fmt.Errorf("%s has run, but values from before it may remain in %s, which only the owner can renew; "+
			"restore as a role that can act as that one", r.file, strings.Join(r.outOfReach, ", "))
	}
	return nil
}

// findStale returns the relations in the order of their creation.
func (r *renewal) findStale(changed *changes) ([]*relation, error) {
	after, err := readOutline(r.session)
	if err != nil {
		return nil, err
	}
	relations, err := r.readRelations(after)
	if err != nil {
		return nil, err
	}
	bereft, anyChange := changed.bereftParents(after), changed.redefinesFunctions(after)
	for _, rel := range relations {
		if changed.written[rel.oid] || bereft[rel.oid] || changed.unseen && (rel.owned || rel.mayWrite) {
			anyChange = true
			rel.markStale()
		}
	}
	for _, rel := range relations {
		if _, locked := changed.written[rel.oid]; locked && !rel.stale {
			anyChange, rel.onlyGrew = true, rel.kind != "f" // the server counts no rows of a foreign table
			rel.markStale()
		}
	}
	for _, rel := range relations {
		if anyChange && rel.callsFunctions {
			rel.markStale()
		}
	}
	var stale []*relation
	for _, rel := range relations {
		if rel.stale {
			stale = append(stale, rel)
		}
	}
	return stale, nil
}

func (r *renewal) readRelations(now outline) ([]*relation, error) {
	mayBecome := "MEMBER"
	if r.session.Server().Major() >= 16 {
		mayBecome = "SET"
	}
	mayMaintain := "false"
	if r.session.Server().Major() >= 17 {
		mayMaintain = "has_table_privilege(c.oid, 'MAINTAIN')"
	}
	answers, err := r.session.Inspect(fmt.Sprintf(relationsSQL, mayBecome, mayMaintain), readsSQL, callersSQL)
	if err != nil {
		return nil, err
	}
	var relations []*relation
	byOID := map[string]*relation{}
	for _, row := range answers[0] {
		rel := &relation{oid: row[0], name: row[1], kind: row[2], populated: row[3] == "t", owned: row[4] == "t" || row[5] != "", role: row[5]}
		rel.mayWrite, rel.mayAnalyze, rel.mayRefresh = row[6] == "t", row[7] == "t" || row[8] == "t", row[8] == "t"
		relations, byOID[rel.oid] = append(relations, rel), rel
	}
	for _, row := range append(answers[1], now.inheritance...) {
		if source, dependent := byOID[row[0]], byOID[row[1]]; source != nil && dependent != nil {
			source.dependents = append(source.dependents, dependent)
			dependent.hasChildren = dependent.kind == "r" || dependent.kind == "p"
		}
	}
	for _, row := range answers[2] {
		if caller := byOID[row[0]]; caller != nil {
			caller.callsFunctions = true
		}
	}
	return relations, nil
}

func (rel *relation) markStale() {
	if rel.stale {
		return
	}
	rel.stale = true
	for _, dependent := range rel.dependents {
		dependent.markStale()
	}
}

// refresh empties all the views first. One that reads another too early then fails and
// is tried again, where it would have copied old rows: a function hides what it reads.
func (r *renewal) refresh(views []*relation) error {
	for _, view := range views {
		if err := r.refreshOne(view, " WITH NO DATA"); err != nil {
			return r.file.failure("emptying materialized view "+view.name, err)
		}
	}
	for progressed := true; progressed; {
		var waiting []*relation
		for _, view := range views {
			r.cfg.Notify.Info("refreshing materialized view " + view.name)
			err := r.refreshOne(view, "")
			if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == notPopulated {
				waiting = append(waiting, view)
			} else if err != nil {
				return r.file.failure("refreshing materialized view "+view.name, err)
			}
		}
		progressed, views = len(waiting) < len(views), waiting
	}
	for _, view := range views {
		r.cfg.Notify.Warn(fmt.Sprintf("materialized view %s is left unpopulated, because it reads one that is so after %s", view.name, r.file), "")
	}
	return nil
}

// refreshOne leaves the transaction usable if the server refuses.
func (r *renewal) refreshOne(view *relation, clause string) error {
	sql := "REFRESH MATERIALIZED VIEW " + view.name + clause
	if view.role != "" {
		sql = "SET ROLE " + view.role + "; " + sql + "; " + r.cfg.firstUserSQL()
	}
	results, err := r.session.Try(wire.Request{SQL: sql})
	if err == nil && results[0].Err != nil {
		return results[0].Err
	}
	return err
}

func (r *renewal) asOwner(rel *relation, work func() error) error {
	if rel.role == "" {
		return work()
	}
	r.session.SendWithNext("SET ROLE " + rel.role)
	if err := work(); err != nil {
		return err
	}
	return r.session.Exec(r.cfg.firstUserSQL())
}

func (r *renewal) atomically(work func() error) error {
	if r.cfg.InTransaction {
		return work()
	}
	r.session.Begin()
	if err := work(); err != nil {
		return err
	}
	return r.session.Commit()
}
