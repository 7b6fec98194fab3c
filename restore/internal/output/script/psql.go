package script

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// KeyAlphabet is what a key for \restrict may hold.
const KeyAlphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// randomKey returns a key that an archive's author cannot guess, and so cannot use to end \restrict.
func randomKey() string {
	const length = 63 // as pg_restore's
	var key string
	for len(key) < length {
		key += rand.Text()
	}
	return key[:length]
}

// connectCommand returns the psql commands that switch to a database. They run
// outside \restrict, so the name must stay a name.
func connectCommand(database string) (string, error) {
	if strings.ContainsAny(database, "\r\n") {
		return "", fmt.Errorf("database name contains a newline or carriage return: %q: create the database yourself and leave out -C", database)
	}
	var ascii sqltext.Encoding
	if strings.Trim(database, KeyAlphabet+"_.") == "" {
		return `\connect ` + ascii.Ident(database) + "\n", nil
	}
	// Under SQL_ASCII psql passes the bytes on without reading characters into them.
	conninfo := "dbname=" + sqltext.ConnectionValue(database)
	return "\\encoding SQL_ASCII\n\\connect -reuse-previous=on " + ascii.Ident(conninfo) + "\n", nil
}

var escapeArgument = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`, "\r", `\r`)

func (w *writer) commands(commands []psql.Command) {
	for _, command := range commands {
		line := `\echo '` + escapeArgument.Replace(command.Argument) + "'"
		if command.Action != psql.Echo {
			line = `\set ON_ERROR_STOP ` + strconv.FormatBool(command.Action == psql.StopOnError)
		}
		w.print(`\unrestrict `, w.RestrictKey, "\n", line, "\n", `\restrict `, w.RestrictKey, "\n\n")
	}
}
