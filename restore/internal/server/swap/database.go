package swap

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/server/session"
)

// previousMark starts the comment of a database that a swap has replaced. Later releases must know it.
const previousMark = "Replaced by pgrush --swap, which drops it after the next swap. "

// unfinishedMark is the connection limit of a new database until it is swapped in. Unlike
// a comment, that can be part of CREATE DATABASE. It spells "pgru". Later releases must know it.
const unfinishedMark = "1885827701"

// halfDropped is the connection limit of a database whose DROP was interrupted.
const halfDropped = "-2"

// database is what the server keeps about one database, outside of it.
type database struct {
	oid, name, owner string
	// creation is the clauses of CREATE DATABASE for what cannot be changed later, and the owner.
	creation        string
	connectionLimit string
	isTemplate      bool
	comment         string
	settings        []setting
	grants          []grant
	// owned says that the current user may rename and drop it.
	owned bool
}

// setting is one ALTER DATABASE ... SET, or with a role one ALTER ROLE ... IN DATABASE ... SET.
type setting struct{ role, name, value string }

type grant struct {
	privilege string
	grantee   string // empty for PUBLIC
	// grantor is empty for the owner, and for a role that the current user cannot become.
	grantor   string
	grantable bool
}

const (
	databaseSQL = `SELECT d.oid, pg_get_userbyid(datdba), pg_has_role(datdba, 'USAGE'), datconnlimit, datistemplate, shobj_description(d.oid, 'pg_database'),
	pg_encoding_to_char(encoding), datcollate, datctype, CASE j ->> 'datlocprovider' WHEN 'c' THEN 'libc' WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' END,
	coalesce(j ->> 'datlocale', j ->> 'daticulocale'), j ->> 'daticurules',
	(SELECT spcname FROM pg_tablespace WHERE oid = dattablespace AND spcname <> 'pg_default')
FROM pg_database d, to_jsonb(d) j WHERE datname = %s`

	settingsSQL = `SELECT CASE WHEN setrole <> 0 THEN pg_get_userbyid(setrole) END, unnest(setconfig)
FROM pg_db_role_setting WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = %s)`

	// The owner's grants come first, since the others rest on them.
	grantsSQL = `SELECT privilege, CASE WHEN grantee <> 0 THEN pg_get_userbyid(grantee) END,
	CASE WHEN grantor <> datdba AND pg_has_role(session_user, grantor, %s) THEN pg_get_userbyid(grantor) END, grantable
FROM pg_database, aclexplode(coalesce(datacl, acldefault('d', datdba))) WITH ORDINALITY a (grantor, grantee, privilege, grantable, place)
WHERE datname = %s ORDER BY grantor <> datdba, place`
)

// mayBecome is the argument of pg_has_role that asks about SET ROLE.
func mayBecome(s *session.Session) string {
	if s.Server().Major() >= 16 {
		return "'SET'"
	}
	return "'MEMBER'"
}

// describe returns nil if there is no such database.
func describe(s *session.Session, name string) (*database, error) {
	literal := dialect.Literal(name)
	answers, err := s.Inspect(fmt.Sprintf(databaseSQL, literal), fmt.Sprintf(settingsSQL, literal), fmt.Sprintf(grantsSQL, mayBecome(s), literal))
	if err != nil {
		return nil, fmt.Errorf(`could not read the properties of database "%s": %w`, name, err)
	}
	if len(answers[0]) == 0 {
		return nil, nil
	}
	row := answers[0][0]
	db := &database{oid: row[0], name: name, owner: row[1], owned: row[2] == "t", connectionLimit: row[3], isTemplate: row[4] == "t", comment: row[5]}
	db.creation = " OWNER " + ident(db.owner)
	provider := row[9]
	for i, clause := range []string{"ENCODING", "LC_COLLATE", "LC_CTYPE", "LOCALE_PROVIDER", provider + "_LOCALE", "ICU_RULES", "TABLESPACE"} {
		if value := row[6+i]; value != "" {
			db.creation += " " + clause + " " + dialect.Literal(value)
		}
	}
	for _, row := range answers[1] {
		name, value, _ := strings.Cut(row[1], "=")
		db.settings = append(db.settings, setting{row[0], name, value})
	}
	for _, row := range answers[2] {
		db.grants = append(db.grants, grant{row[0], row[1], row[2], row[3] == "t"})
	}
	return db, nil
}

func mustDescribe(s *session.Session, name string) (*database, error) {
	db, err := describe(s, name)
	if db == nil && err == nil {
		err = fmt.Errorf(`database "%s" has been dropped or renamed meanwhile`, name)
	}
	return db, err
}

// isUnfinished holds too for a database that can only be dropped.
func (db *database) isUnfinished() bool {
	return db.connectionLimit == unfinishedMark || db.connectionLimit == halfDropped
}

func (db *database) isPrevious() bool { return strings.HasPrefix(db.comment, previousMark) }

// ownComment leaves out the mark, which a database keeps when it is renamed back by hand.
func (db *database) ownComment() string { return strings.TrimPrefix(db.comment, previousMark) }

// forRestore returns the statements that make a copy like db while it is being
// filled: writable, and closed to others, who must not see rows that are yet to be masked.
func (db *database) forRestore(duplicate *database) []string {
	settings := slices.DeleteFunc(slices.Clone(db.settings), func(s setting) bool { return s.name == "default_transaction_read_only" })
	grants := slices.DeleteFunc(slices.Clone(db.grants), func(g grant) bool { return g.privilege == "CONNECT" && g.grantee != db.owner })
	return append(duplicate.set(settings), duplicate.replaceGrants(grants)...)
}

// forService returns the statements that make a copy wholly like db.
func (db *database) forService(duplicate *database) []string {
	return slices.Concat(duplicate.set(db.settings), duplicate.replaceGrants(db.grants), []string{
		fmt.Sprintf("ALTER DATABASE %s CONNECTION LIMIT %s IS_TEMPLATE %t", ident(duplicate.name), db.connectionLimit, db.isTemplate),
		"COMMENT ON DATABASE " + ident(duplicate.name) + " IS " + dialect.Literal(db.ownComment()),
	})
}

// retire returns the statements that let the next swap drop db.
func (db *database) retire() []string {
	return []string{
		"ALTER DATABASE " + ident(db.name) + " IS_TEMPLATE false",
		"COMMENT ON DATABASE " + ident(db.name) + " IS " + dialect.Literal(previousMark+db.ownComment()),
	}
}

func (db *database) set(settings []setting) []string {
	var statements []string
	for _, s := range settings {
		subject := "DATABASE " + ident(db.name)
		if s.role != "" {
			subject = "ROLE " + ident(s.role) + " IN " + subject
		}
		statements = append(statements, "ALTER "+subject+" SET "+ident(s.name)+" = "+s.valueSQL())
	}
	return statements
}

// nameLists are the settings whose elements the server quotes one by one.
var nameLists = []string{"search_path", "temp_tablespaces", "local_preload_libraries", "session_preload_libraries"}

func (s setting) valueSQL() string {
	elements := []string{s.value}
	if slices.Contains(nameLists, s.name) {
		list := csv.NewReader(strings.NewReader(s.value))
		list.TrimLeadingSpace = true
		if names, err := list.Read(); err == nil {
			elements = names
		}
	}
	for i, element := range elements {
		elements[i] = dialect.Literal(element)
	}
	return strings.Join(elements, ", ")
}

func (db *database) replaceGrants(grants []grant) []string {
	on := " ON DATABASE " + ident(db.name)
	holders := []string{"PUBLIC"}
	for _, g := range db.grants {
		holders = append(holders, g.granteeSQL())
	}
	statements := []string{"REVOKE ALL" + on + " FROM " + strings.Join(slices.Compact(holders), ", ") + " CASCADE"}
	for _, g := range grants {
		sql := "GRANT " + g.privilege + on + " TO " + g.granteeSQL()
		if g.grantable {
			sql += " WITH GRANT OPTION"
		}
		if g.grantor != "" {
			sql = "SELECT set_config('pgrush.role', current_setting('role'), true); SET LOCAL ROLE " + ident(g.grantor) + "; " +
				sql + "; SELECT set_config('role', current_setting('pgrush.role'), true)"
		}
		statements = append(statements, sql)
	}
	return statements
}

func (g grant) granteeSQL() string {
	if g.grantee == "" {
		return "PUBLIC"
	}
	return ident(g.grantee)
}

// apply runs statements in the open transaction. Its error names a setting, and never its value.
func apply(s *session.Session, statements []string) error {
	answers, err := s.QueryEach(statements...)
	for i, answer := range answers {
		if answer.Err != nil {
			subject, _, _ := strings.Cut(statements[i], " = ")
			return fmt.Errorf("%s: %w", subject, answer.Err)
		}
	}
	return err
}
