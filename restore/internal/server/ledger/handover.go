package ledger

// A dump may give its database the setting "role". Connections then start as that
// role, and the ledger, which was made before, is closed to them.

const heirSQL = `SELECT pg_catalog.quote_ident(current_user) FROM pg_catalog.pg_namespace WHERE nspname = '` + schema + `'
	AND NOT pg_catalog.pg_has_role(nspowner, 'USAGE') AND pg_catalog.pg_get_userbyid(nspowner) = session_user`

// HandOver gives a ledger of the user who logged in to the role that the session has, if that cannot use it.
func HandOver(c Conn) error {
	heir, err := c.Query(heirSQL)
	if len(heir) == 0 {
		return err
	}
	ddl := `GRANT ALL ON SCHEMA ` + schema + ` TO ` + heir[0][0] + `;`
	for _, object := range []string{"TABLE " + schema + ".run", "TABLE " + schema + ".step", "TABLE " + schema + ".uptime", "SCHEMA " + schema} {
		ddl += `ALTER ` + object + ` OWNER TO ` + heir[0][0] + `;`
	}
	if err := c.Exec("BEGIN; SET LOCAL ROLE NONE"); err != nil {
		return err
	}
	around, err := readSurroundings(c)
	if err != nil {
		return err
	}
	return c.Exec(around.withoutEventTriggers(ddl) + "COMMIT")
}
