package drill

import (
	"context"
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/run/target/newdir"
	"github.com/pgrush/pgrush/restore/internal/server/admin"
)

const (
	availableSQL = "SELECT FROM pg_available_extensions WHERE name = 'amcheck'"
	// As a replica, the session fires none of the dump's event triggers.
	installSQL = `SET session_replication_role = replica; SET client_min_messages = warning; CREATE SCHEMA pgrush_amcheck;
CREATE EXTENSION IF NOT EXISTS amcheck SCHEMA pgrush_amcheck; ALTER EXTENSION amcheck UPDATE`

	// checksSQL makes one query for each B-tree and, from version 14, for each heap. A query returns the faults that it finds.
	checksSQL = `SELECT c.oid::regclass, CASE WHEN relkind = 'i'
	THEN format('SELECT 1 WHERE %s.bt_index_check(%s::regclass%s) IS NULL', schema, c.oid, CASE WHEN extversion <> '1.0' THEN ', true' END)
	ELSE format('SELECT msg FROM %s.verify_heapam(%s::regclass, on_error_stop => true, check_toast => true)', schema, c.oid) END
FROM pg_class c, (SELECT extnamespace::regnamespace AS schema, extversion FROM pg_extension WHERE extname = 'amcheck') e
WHERE c.oid >= 16384 AND relpersistence <> 't' AND (
	relkind = 'i' AND relam = 403 AND c.oid IN (SELECT indexrelid FROM pg_index WHERE indisvalid)
	OR relkind IN ('r', 'm') AND relam = 2 AND to_regproc(schema || '.verify_heapam') IS NOT NULL)
ORDER BY pg_relation_size(c.oid) DESC`
)

func (d *Drill) runAmcheck(ctx context.Context, cluster newdir.Restored) error {
	available, err := admin.Database{Dial: cluster.Dial, Name: cluster.Main}.Query(ctx, availableSQL)
	if err != nil {
		return err
	}
	if len(available) == 0 {
		d.skip(Amcheck, "tables and indexes", "amcheck is not installed with "+cluster.Install.Path("postgres"), "install PostgreSQL's contrib package")
		return nil
	}
	for _, database := range cluster.Databases {
		if err := d.amcheckIn(ctx, admin.Database{Dial: cluster.Dial, Name: database}); err != nil {
			return fmt.Errorf(`could not run amcheck in database "%s": %w`, database, err)
		}
	}
	return nil
}

// amcheckIn adds a result for each damaged relation, or else one for all.
func (d *Drill) amcheckIn(ctx context.Context, db admin.Database) error {
	relations, err := db.Query(ctx, "SELECT FROM pg_class WHERE oid >= 16384 LIMIT 1")
	if err != nil || len(relations) == 0 {
		return err
	}
	if _, err := db.Query(ctx, installSQL); err != nil {
		return err
	}
	if relations, err = db.Query(ctx, checksSQL); err != nil {
		return err
	}
	queries := make([]string, len(relations))
	for i, relation := range relations {
		queries[i] = relation[1]
	}
	answers, err := db.TryEach(ctx, d.jobs, queries)
	if err != nil {
		return err
	}
	before := len(d.Results)
	for i, answer := range answers {
		result := Result{Kind: Amcheck, Database: db.Name, Name: strings.ToValidUTF8(relations[i][0], "?")}
		if answer.Err != nil {
			d.add(result, answer.Err.Message)
		} else if len(answer.Rows) > 0 {
			d.add(result, answer.Rows[0][0])
		}
	}
	if len(d.Results) == before {
		d.add(Result{Kind: Amcheck, Database: db.Name, Name: "tables and indexes", Detail: fmt.Sprintf("%d were checked", len(queries))}, "")
	}
	return nil
}
