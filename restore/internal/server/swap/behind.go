package swap

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// object is something in a database that its users may rely on, and that a swap does not carry over.
type object struct {
	kind         kind.Kind
	schema, name string // default privileges have their role as the name
	// grants tells default privileges apart. It is empty for what a dump says, and for other kinds.
	grants string
}

// keptKinds are in the order of their warnings.
var keptKinds = []struct {
	kind   kind.Kind
	plural string
	since  int    // the first server that has it
	sql    string // for the schema, the name and the grants
}{
	{kind.Schema, "schemas", 0, `SELECT '', nspname, '' FROM pg_namespace n WHERE nspname <> 'public' AND ` + ownSchemaSQL + outsideExtensions("pg_namespace", "n")},
	{kind.Table, "tables", 0, relationsSQL("'r', 'p'")},
	{kind.ForeignTable, "foreign tables", 0, relationsSQL("'f'")},
	{kind.MaterializedView, "materialized views", 0, relationsSQL("'m'")},
	{kind.Extension, "extensions", 0, `SELECT '', extname, '' FROM pg_extension WHERE extname <> 'plpgsql'`},
	{kind.Publication, "publications", 10, `SELECT '', pubname, '' FROM pg_publication`},
	{kind.DefaultACL, "default privileges", 0, `SELECT nspname, pg_get_userbyid(defaclrole), concat(defaclobjtype, item)
FROM pg_default_acl LEFT JOIN pg_namespace n ON n.oid = defaclnamespace LEFT JOIN unnest(defaclacl) item ON true`},
	{kind.EventTrigger, "event triggers", 0, `SELECT '', evtname, '' FROM pg_event_trigger t WHERE true` + outsideExtensions("pg_event_trigger", "t")},
	{kind.Server, "foreign servers", 0, `SELECT '', srvname, '' FROM pg_foreign_server s WHERE true` + outsideExtensions("pg_foreign_server", "s")},
}

func relationsSQL(relkinds string) string {
	return `SELECT nspname, relname, '' FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN (` + relkinds + `) AND ` + ownSchemaSQL + outsideExtensions("pg_class", "c")
}

func outsideExtensions(catalog, alias string) string {
	return fmt.Sprintf(" AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('%s'::regclass, %s.oid, 'e'))", catalog, alias)
}

func readObjects(s *session.Session) ([]object, error) {
	var objects []object
	for _, k := range keptKinds {
		if s.Server().Major() < k.since {
			continue
		}
		answers, err := inspect(s, k.sql+" ORDER BY 1, 2")
		if session.IsServerError(err) {
			continue // a catalog that we may not read tells nothing
		} else if err != nil {
			return nil, err
		}
		for _, row := range answers[0] {
			objects = append(objects, object{k.kind, row[0], row[1], row[2]})
		}
	}
	return objects, nil
}

func (o object) String() string {
	switch {
	case o.kind != kind.DefaultACL && o.schema == "":
		return `"` + o.name + `"`
	case o.kind != kind.DefaultACL:
		return `"` + o.schema + "." + o.name + `"`
	case o.schema == "":
		return `those of role "` + o.name + `"`
	}
	return `those of role "` + o.name + `" in schema "` + o.schema + `"`
}

// nameWhatStays warns of the target's objects that the finished new database lacks.
func (sw *Swap) nameWhatStays(ctx context.Context) error {
	s, err := sw.enterNew(ctx, sw.newOID)
	if err != nil {
		return err
	}
	defer s.Close()
	objects, err := readObjects(s)
	if err != nil {
		return err
	}
	restored := map[object]bool{}
	for _, o := range objects {
		restored[o] = true
	}
	isRestored := func(o object) bool { return restored[o] }
	// The target may have no connection to spare, so a new one is only for a guard that the restore has outlived.
	if err := sw.warnOfObjects(sw.guard, isRestored); !errors.Is(err, diag.ErrConnectionLost) {
		return err
	}
	target, err := sw.connect(ctx, "")
	if err != nil {
		return err
	}
	defer target.Close()
	return sw.warnOfObjects(target, isRestored)
}

// NameWhatWouldStay gives the same warnings in a dry run, which has only the dump to go by.
func (sw *Swap) NameWhatWouldStay(dump Dump) error {
	wanted := map[object]bool{}
	for _, it := range dump.Items {
		o := object{kind: it.Kind, schema: dump.ToUTF8(it.Namespace.String), name: dump.ToUTF8(it.Tag)}
		if it.Kind == kind.DefaultACL {
			o.name = dump.ToUTF8(it.Owner.String)
		}
		wanted[o] = wanted[o] || it.Wanted()
	}
	return sw.warnOfObjects(sw.guard, func(o object) bool { return wanted[object{kind: o.kind, schema: o.schema, name: o.name}] })
}

func (sw *Swap) warnOfObjects(target *session.Session, isRestored func(object) bool) error {
	objects, err := readObjects(target)
	if err != nil {
		return err
	}
	names := map[kind.Kind][]string{}
	named := map[object]bool{}
	for _, o := range objects {
		if once := (object{kind: o.kind, schema: o.schema, name: o.name}); !isRestored(o) && !named[once] {
			named[once], names[o.kind] = true, append(names[o.kind], o.String())
		}
	}
	for _, k := range keptKinds {
		if len(names[k.kind]) > 0 {
			sw.cfg.Notify.Warn(fmt.Sprintf(`these %s are not restored, and stay behind in database "%s": %s`, k.plural, sw.Names.Previous, strings.Join(names[k.kind], ", ")),
				"create what is still needed with --sql-before or --sql-after")
		}
	}
	return nil
}
