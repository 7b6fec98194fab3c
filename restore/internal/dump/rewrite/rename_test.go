package rewrite

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

var standard = sqltext.Dialect{StandardStrings: true}

// In each statement, @ is a role and so is a string '#'. Every "old" must stay.
func TestRolesChangeOnlyWhereTheGrammarHasOne(t *testing.T) {
	roles, err := NewRoles(standard, map[string]string{"old": `N'ew`, "current_user": "wrong"})
	if err != nil {
		t.Fatal(err)
	}
	for _, sql := range []string{
		`GRANT SELECT(old) ON TABLE old.old TO @, PUBLIC, @ WITH GRANT OPTION GRANTED BY @;`,
		`SET SESSION AUTHORIZATION @; REVOKE GRANT OPTION FOR ALL ON FUNCTION old(old old) FROM @; RESET SESSION AUTHORIZATION;`,
		`SET SESSION AUTHORIZATION '#';`, `SET ROLE @;`, `SET search_path TO old;`,
		`GRANT @, @ TO @ WITH INHERIT TRUE GRANTED BY @;`, `REVOKE ADMIN OPTION FOR @ FROM @;`,
		`ALTER DEFAULT PRIVILEGES FOR ROLE @ IN SCHEMA old GRANT ALL ON TABLES TO @;`,
		`CREATE POLICY old ON old.old FOR SELECT TO @, CURRENT_USER USING (old SIMILAR TO old AND x = '#'::regrole);`,
		`ALTER POLICY old ON old RENAME TO old;`, `ALTER TABLE old RENAME owner TO old;`, `ALTER TABLE old.owner OWNER TO @;`,
		`CREATE USER MAPPING FOR @ SERVER old OPTIONS ("user" 'old');`, `DROP USER MAPPING IF EXISTS FOR @ SERVER old;`,
		`CREATE ROLE @; ALTER ROLE @ IN DATABASE old SET role TO '#'; ALTER ROLE @ SET "app.role" TO 'old';`,
		`COMMENT ON ROLE @ IS 'old'; COMMENT ON TABLE old IS 'ON ROLE old';`, `SECURITY LABEL FOR old ON ROLE @ IS 'old';`,
		`CREATE DATABASE owner WITH TEMPLATE = old OWNER = @;`, `CREATE TABLESPACE old OWNER @ LOCATION 'old';`, `CREATE SCHEMA old AUTHORIZATION @;`,
		`CREATE FUNCTION old() RETURNS void SET role TO '#' AS $$ ; SET role TO old; $$;`,
		`CREATE FUNCTION old() RETURNS void BEGIN ATOMIC UPDATE old SET role = 'old'; UPDATE old SET role = old; END;`,
		`REASSIGN OWNED BY @, @ TO @; DROP OWNED BY @; ALTER GROUP @ ADD USER @; GRANT ALL ON old TO GROUP @;`,
		`CREATE ROLE @ IN ROLE @ ADMIN @; ALTER ROLE @ IN DATABASE role RESET role; CREATE SCHEMA old GRANT ALL ON old TO @;`,
		`UPDATE old SET role = 'old'; -- GRANT old TO old;`,
	} {
		want := strings.NewReplacer("'#'::", `'"N''ew"'::`, "@", `"N'ew"`, "#", `N''ew`).Replace(sql)
		if got := roles.sql(strings.NewReplacer("@", "old", "#", "old").Replace(sql)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestRolesAreSpelledInTheDumpsEncoding(t *testing.T) {
	latin1, _ := sqltext.LookupEncoding("LATIN1")
	d := sqltext.Dialect{Encoding: latin1}
	roles, err := NewRoles(d, map[string]string{"é": "ü"})
	if err != nil {
		t.Fatal(err)
	}
	if got := roles.sql("SET ROLE \"\xe9\";"); got != "SET ROLE \"\xfc\";" {
		t.Errorf("got %q", got)
	}
	if _, err := NewRoles(d, map[string]string{"a": "表"}); !errors.Is(err, diag.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

// byteSource lends one byte at a time.
type byteSource string

func (s *byteSource) Next() ([]byte, error) {
	if *s == "" {
		return nil, io.EOF
	}
	piece := []byte((*s)[:1])
	*s = (*s)[1:]
	return piece, nil
}

func TestMoveInserts(t *testing.T) {
	const row = " VALUES (';\nINSERT INTO s.t VALUES (1);');\n"
	for data, wantErr := range map[string]error{"": io.EOF, "INSERT INTO s.t VALUES ('": diag.ErrDamaged, "DELETE FROM s.t;": diag.ErrRefused} {
		source := byteSource("INSERT INTO s.t" + row + "INSERT INTO s.t" + row + data)
		inserts := MoveInserts(standard, &source, "Other")
		var got []byte
		piece, err := inserts.Next()
		for ; err == nil; piece, err = inserts.Next() {
			got = append(got, piece...)
		}
		if want := strings.Repeat(`INSERT INTO "Other".t`+row, 2); string(got) != want || !errors.Is(err, wantErr) {
			t.Errorf("%q: got %q, %v", data, got, err)
		}
	}
}
