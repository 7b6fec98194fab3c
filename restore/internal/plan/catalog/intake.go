package catalog

// Intake is what may come between an INSERT and a table, or one of its partitions.
type Intake struct {
	// Routes says that the table's rows are those of its partitions, or of a hypertable's chunks.
	Routes bool
	// HasHeirs says that other tables inherit from it.
	HasHeirs bool
	// Triggers counts only those that run before each row, and so may change it or drop it.
	Triggers bool
	Rules    bool
	// Deferrable says that a unique or exclusion constraint is.
	Deferrable bool
	// RowSecurity says that policies hide rows from the session's user.
	RowSecurity bool
}

const intakeSQL = `WITH RECURSIVE tree(id) AS (
	SELECT $table::regclass::oid
	UNION ALL SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = id WHERE (SELECT relkind = 'p' FROM pg_class WHERE oid = id)
) SELECT relkind = 'p' OR EXISTS (SELECT FROM pg_inherits JOIN pg_class child ON child.oid = inhrelid
		WHERE inhparent = c.oid AND child.relnamespace = to_regnamespace('_timescaledb_internal')),
	EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
	EXISTS (SELECT FROM tree JOIN pg_trigger ON tgrelid = id WHERE tgtype & 7 = 7 AND tgenabled <> 'D'),
	EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type IN ('2', '3')),
	EXISTS (SELECT FROM tree JOIN pg_index ON indrelid = id WHERE NOT indimmediate),
	row_security_active(c.oid)
FROM pg_class c WHERE oid = $table::regclass`

// IntakeQuery returns the query for ParseIntake. The table is as for ColumnsQuery.
func IntakeQuery(table string) string { return about(table, intakeSQL) }

// ParseIntake reads the answer to IntakeQuery.
func ParseIntake(rows Rows) Intake {
	is := func(field int) bool { return len(rows) > 0 && rows[0][field] == "t" }
	return Intake{Routes: is(0), HasHeirs: is(1), Triggers: is(2), Rules: is(3), Deferrable: is(4), RowSecurity: is(5)}
}

// SkipsQuietly reports whether ON CONFLICT DO NOTHING works on the table, and runs nothing for a row that it skips.
func (in Intake) SkipsQuietly() bool { return !in.Triggers && !in.Rules && !in.Deferrable }

// Comparable reports whether the table is safe from a second copy of a row. One that
// row security hides cannot be compared, so a key has to turn its copy away.
func (in Intake) Comparable(keys Keys) bool {
	identity := keys.Identity()
	return !in.RowSecurity || identity != nil && identity.IsTotal() && in.SkipsQuietly()
}
