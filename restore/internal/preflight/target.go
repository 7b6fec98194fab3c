package preflight

import (
	"slices"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// names is one list from the catalog. It is nil if that could not be read.
type names map[string]bool

// lacks reports whether a name is known not to be there.
func (n names) lacks(name string) bool { return n != nil && !n[name] }

// target is what most checks need to know of the server, and of the database
// that is restored into. Under --create that is a new one.
type target struct {
	// user is "" if the session's own facts could not be read.
	user, database, encoding string
	superuser                bool

	roles, tablespaces, databases names
	schemas                       names
	available, installed          names // extensions
	relations                     map[sqltext.Name]relation
}

type relation struct {
	oid       string
	kind      byte
	extension bool // it belongs to one
	droppable bool // by the session's user
}

func (r relation) isTable() bool { return r.kind == catalog.Ordinary || r.kind == catalog.Partitioned }

const (
	sessionSQL = `SELECT current_user, current_database(), current_setting('server_encoding'), (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)`

	relationsSQL = `SELECT (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), relname, oid, relkind,
	oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid >= 16384 AND deptype = 'e'),
	pg_has_role(relowner, 'USAGE') OR pg_has_role((SELECT nspowner FROM pg_namespace WHERE oid = relnamespace), 'USAGE')
FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'f', 'm', 'v', 'S') AND relpersistence <> 't'`
)

func (c *checker) readTarget() *target {
	t := &target{relations: map[sqltext.Name]relation{}}
	var queries []string
	var readers []func(catalog.Rows)
	read := func(sql string, reader func(catalog.Rows)) {
		queries, readers = append(queries, sql), append(readers, reader)
	}
	read(sessionSQL, func(rows catalog.Rows) {
		t.user, t.database, t.encoding, t.superuser = rows[0][0], rows[0][1], rows[0][2], rows[0][3] == "t"
	})
	read("SELECT rolname FROM pg_roles", t.roles.set)
	read("SELECT spcname FROM pg_tablespace", t.tablespaces.set)
	if c.wants(kind.Extension) {
		read(availableSQL, t.available.set)
	}
	if c.intoNewDatabase() {
		read("SELECT datname FROM pg_database", t.databases.set)
		t.schemas, t.installed = names{"public": true, "pg_catalog": true, "information_schema": true}, names{"plpgsql": true}
	} else {
		read("SELECT nspname FROM pg_namespace", t.schemas.set)
		read("SELECT extname FROM pg_extension", t.installed.set)
		read(relationsSQL, t.setRelations)
	}
	for i, answer := range c.prober.Ask(queries...) {
		if len(answer.Rows) > 0 {
			readers[i](answer.Rows)
		}
	}
	return t
}

func (n *names) set(rows catalog.Rows) {
	*n = make(names, len(rows))
	for _, row := range rows {
		(*n)[row[0]] = true
	}
}

func (t *target) setRelations(rows catalog.Rows) {
	for _, row := range rows {
		t.relations[sqltext.Name{Schema: row[0], Name: row[1]}] = relation{oid: row[2], kind: row[3][0], extension: row[4] == "t", droppable: row[5] == "t"}
	}
}

// wants reports whether an entry of a kind is selected.
func (c *checker) wants(k kind.Kind) bool {
	return slices.ContainsFunc(c.in.Items, func(it *selection.Item) bool { return it.Kind == k })
}
