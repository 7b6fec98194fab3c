package ledger

// surroundings is what the ledger's own DDL must allow for in a database.
type surroundings struct {
	hasLedger bool
	// These switch the event triggers that the user owns.
	disable, enable string
	// revokeDefaults takes back whatever the database's default privileges grant.
	revokeDefaults string
}

const surroundingsSQL = `SELECT 'trigger', pg_catalog.quote_ident(evtname), CASE evtenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END
	FROM pg_catalog.pg_event_trigger WHERE evtenabled <> 'D' AND pg_catalog.pg_has_role(evtowner, 'USAGE')
UNION SELECT 'grantee', CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::pg_catalog.regrole::pg_catalog.text END, ''
	FROM pg_catalog.pg_default_acl, pg_catalog.aclexplode(defaclacl) WHERE pg_catalog.pg_get_userbyid(grantee) <> current_user
UNION SELECT 'ledger', '', '' FROM pg_catalog.pg_namespace WHERE nspname = '` + schema + `'`

func readSurroundings(c Conn) (surroundings, error) {
	rows, err := c.Query(surroundingsSQL)
	var s surroundings
	for _, row := range rows {
		switch name := row[1]; row[0] {
		case "trigger":
			s.disable += "ALTER EVENT TRIGGER " + name + " DISABLE;"
			s.enable += "ALTER EVENT TRIGGER " + name + " ENABLE " + row[2] + ";"
		case "grantee":
			s.revokeDefaults += "REVOKE ALL ON SCHEMA " + schema + " FROM " + name + "; REVOKE ALL ON ALL TABLES IN SCHEMA " + schema + " FROM " + name + ";"
		default:
			s.hasLedger = true
		}
	}
	return s, err
}

// withoutEventTriggers disables them for the span of some DDL. No other session
// sees that, and it is the only way that stops ENABLE ALWAYS on every version.
func (s surroundings) withoutEventTriggers(ddl string) string { return s.disable + ddl + s.enable }
