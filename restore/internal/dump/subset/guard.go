package subset

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// catalogs says where the server lists the kinds of object that a table may
// need. The columns for an object's name and schema start with the prefix.
var catalogs = map[kind.Kind]struct{ table, prefix string }{
	kind.Table:                   {"pg_class", "rel"},
	kind.Type:                    {"pg_type", "typ"},
	kind.Function:                {"pg_proc", "pro"},
	kind.Collation:               {"pg_collation", "coll"},
	kind.Operator:                {"pg_operator", "opr"},
	kind.OperatorClass:           {"pg_opclass", "opc"},
	kind.OperatorFamily:          {"pg_opfamily", "opf"},
	kind.TextSearchConfiguration: {"pg_ts_config", "cfg"},
	kind.TextSearchDictionary:    {"pg_ts_dict", "dict"},
	kind.Schema:                  {"pg_namespace", "nsp"},
	kind.Extension:               {"pg_extension", "ext"},
}

// exists returns a condition that holds if the target has an object. It asks the
// catalog, because looking a name up takes a privilege on its schema.
func exists(d sqltext.Dialect, id objects.ID, also string) string {
	c := catalogs[id.Kind]
	sql := "EXISTS (SELECT FROM pg_catalog." + c.table + " WHERE " + c.prefix + "name = " + d.Literal(id.Name.Name)
	if id.Name.Schema != "" {
		sql += " AND " + c.prefix + "namespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = " + d.Literal(id.Name.Schema) + ")"
	}
	return sql + also + ")"
}

// lacks returns a condition that holds if the target does not have what an entry creates.
func lacks(d sqltext.Dialect, o *objects.Object) string {
	var also string
	switch o.Item.Kind {
	case kind.Type:
		also = " AND typisdefined"
	case kind.Function, kind.Procedure, kind.Aggregate:
		// The tag has the types of the arguments, without their names.
		// A dump may quote more names than the server does, and plain SQL has blanks for line breaks.
		types := strings.TrimSuffix(o.Item.Tag[min(len(o.ID.Name.Name)+len("("), len(o.Item.Tag)):], ")")
		unquoted := func(sql string) string { return `pg_catalog.translate(` + sql + `, E'\n\r"', '  ')` }
		also = " AND " + unquoted("pg_catalog.oidvectortypes(proargtypes)") + " = " + unquoted(d.Literal(strings.TrimPrefix(types, "*")))
	case kind.Operator:
		also = operandsOf(d, o.Item.Defn)
	}
	return "NOT " + exists(d, o.ID, also)
}

// operandsOf tells an operator from others of its name.
func operandsOf(d sqltext.Dialect, defn string) (condition string) {
	for _, side := range []string{"left", "right"} {
		if name := stmt.Operand(d, defn, side); name != "" {
			condition += " AND opr" + side + " = pg_catalog.to_regtype(" + d.Literal(name) + ")"
		}
	}
	return condition
}

// canLink returns a condition that holds if the target has both tables of a foreign key, and not the key.
func canLink(d sqltext.Dialect, key *objects.Object) string {
	unlinked := " AND oid NOT IN (SELECT conrelid FROM pg_catalog.pg_constraint WHERE conname = " + d.Literal(key.ID.Member) + ")"
	return exists(d, objects.Relation(key.Table), unlinked) + "\n    AND " + exists(d, objects.Relation(key.Other), "")
}

// tolerantDrop lets a constraint, or its table, be missing when it is dropped. Other SQL stays as it is.
func tolerantDrop(d sqltext.Dialect, sql string) string {
	if sum := stmt.Summarize(d, sql, ""); sum.Kind != kind.Table || sum.Action != stmt.DropConstraint || sum.IfExists {
		return sql
	}
	return sqlgen.WithIfExists(d, kind.FKConstraint, sql)
}

// CreateSchema returns a statement that creates a schema. Unlike IF NOT EXISTS, it takes no privilege if there is one.
func CreateSchema(d sqltext.Dialect, name string) string {
	return onlyIf("NOT "+exists(d, objects.ID{Kind: kind.Schema, Name: sqltext.Name{Name: name}}, ""), "CREATE SCHEMA "+d.Encoding.Ident(name)+";")
}

// onlyIf returns one statement that runs others if a condition holds.
func onlyIf(condition string, statements ...string) string {
	body := "BEGIN\nIF " + condition + " THEN\n"
	for _, sql := range statements {
		body += execute(sql)
	}
	return "DO " + dollarQuoted(body+"END IF;\nEND") + ";"
}

func execute(sql string) string { return "EXECUTE " + dollarQuoted(strings.TrimSpace(sql)) + ";\n" }

func dollarQuoted(text string) string {
	tag := "$q"
	for n := 1; strings.Contains(text+"$", tag+"$"); n++ {
		tag = "$q" + strconv.Itoa(n)
	}
	return tag + "$" + text + tag + "$"
}

// statementsOf returns all that a conditional entry sends. Its owner and its riders
// are among that, so that they never touch an object which the target had already.
func statementsOf(gen *sqlgen.Generator, o *objects.Object, riders []*objects.Object) ([]string, error) {
	var state sqlgen.State
	var all []sqlgen.Statement
	gen.Prepare(&state, o.Item)
	for _, entry := range slices.Concat([]*objects.Object{o}, riders) {
		statements, err := gen.Create(&state, entry.Item)
		if err != nil {
			return nil, err
		}
		all = append(all, statements...)
	}
	var sql []string
	for _, statement := range append(all, gen.Prepare(&state, o.Item)...) {
		sql = append(sql, statement.SQL)
	}
	return sql, nil
}
