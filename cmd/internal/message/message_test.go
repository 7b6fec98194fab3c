package message

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgrush/pgrush/restore"
)

func failed(f restore.Failure) restore.Event {
	return restore.Event{Level: restore.LevelError, Failure: &f}
}

func TestMessagesHavePgRestoresShape(t *testing.T) {
	table := restore.EntryRef{ID: 7, Type: "TABLE", Schema: "public", Name: "t"}
	data := restore.EntryRef{ID: 9, Type: "TABLE DATA", Schema: "public", Name: "t\x1b[2J"}
	var out strings.Builder
	p := &Printer{To: &out, Program: "pgrush", Verbose: true, ExitOnError: true}
	p.Event(restore.Event{Level: restore.LevelInfo, Message: "creating \"a\npgrush: error: forged\""})
	p.Event(failed(restore.Failure{Entry: table, SQLState: "42P07", Message: "exists", Hint: "Drop it.", Command: "CREATE TABLE t (\n\ta int\n);\n\n"}))
	p.Event(failed(restore.Failure{Entry: table, Message: "not the server's"}))
	p.Event(failed(restore.Failure{Entry: data, SQLState: "23505", Message: "duplicate key", Detail: "One.\nTwo.", Context: "COPY t, line 1", Command: "COPY t FROM stdin;"}))
	p.Fatal(errors.New("stopped: duplicate key"))
	p.Event(restore.Event{Level: restore.LevelWarning, Message: "odd", Hint: "Look again."})
	p.Fatal(errors.New("no server\nat all"))
	want := `pgrush: creating "a\npgrush: error: forged"
pgrush: while PROCESSING TOC:
pgrush: from TOC entry 7; TABLE public.t
pgrush: error: could not execute query: ERROR:  exists
HINT:  Drop it.
Command was: CREATE TABLE t (
	a int
);

pgrush: error: not the server's
pgrush: from TOC entry 9; TABLE DATA public.t\x1b[2J
pgrush: error: COPY failed for table "t\x1b[2J": ERROR:  duplicate key
DETAIL:  One.
	Two.
CONTEXT:  COPY t, line 1
pgrush: warning: odd
pgrush: hint: Look again.
pgrush: error: no server
	at all
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestQuietWithoutVerbose(t *testing.T) {
	var out strings.Builder
	p := &Printer{To: &out, Program: "pgrush"}
	p.Event(restore.Event{Level: restore.LevelInfo, Message: "creating"})
	p.Event(failed(restore.Failure{Entry: restore.EntryRef{ID: 7}, Message: "broken"}))
	if got := out.String(); got != "pgrush: error: broken\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnUnaskedStopIsSaid(t *testing.T) {
	var out strings.Builder
	p := &Printer{To: &out, Program: "pgrush"}
	p.Event(failed(restore.Failure{Message: "no such role"}))
	p.Fatal(errors.New("could not set the session user: no such role"))
	if got := out.String(); got != "pgrush: error: no such role\npgrush: error: could not set the session user: no such role\n" {
		t.Errorf("got %q", got)
	}
}

func TestPasswordsAreMasked(t *testing.T) {
	for command, kept := range map[string]string{
		"CREATE USER MAPPING FOR \"o'x\" SERVER s OPTIONS (\n    password 'hun''ter2',\n    \"user\" 'bob'\n);": "'bob'",
		`CREATE USER MAPPING FOR x SERVER s OPTIONS (pin E'hun\\ter2', "Odd Name" 'hunter2');`:                  "SERVER s",
		`CREATE SUBSCRIPTION s CONNECTION 'host=h password=''hun ter2''' PUBLICATION p WITH (slot_name = 's');`: "slot_name = 's'",
		`ALTER ROLE r WITH ENCRYPTED PASSWORD 'hunter2' VALID UNTIL 'infinity';`:                                "'infinity'",
		`CREATE SERVER s FOREIGN DATA WRAPPER w OPTIONS (host 'h', secret_access_key 'hunter2');`:               "host 'h'",
		`CREATE VIEW v AS SELECT dblink('host=h password=hunter2 port=5'::text, 'q');`:                          "port=5",
		`CREATE VIEW v AS SELECT dblink('password = ''hun ter2'' port=5', 'q');`:                                "port=5",
		`CREATE VIEW v AS SELECT dblink('postgresql://bob:hun@ter2@h/db', 'q');`:                                "bob:********@h/db",
		`CREATE VIEW v AS SELECT dblink('postgresql://bob@azure:hunter2@h/db', 'q');`:                           "bob@azure:********@h/db",
		"CREATE FUNCTION f() AS $$ -- don't\nALTER ROLE r PASSWORD 'hunter2' $$;":                               "ALTER ROLE r",
		`ALTER ROLE r PASSWORD $x$hun $$ ter2$x$ VALID UNTIL 'infinity';`:                                       "'infinity'",
		`ALTER ROLE r PASSWORD $$hun ter2`:                                                                      "ALTER ROLE r",
		`create user r password U&'hunter2' login;`:                                                             "login",
		`CREATE ROLE r PASSWORD'hunter2' LOGIN;`:                                                                "LOGIN",
		`CREATE ROLE r PASSWORD "hun ter2" LOGIN;`:                                                              "LOGIN",
		`CREATE ROLE r PASSWORD hunter2 LOGIN;`:                                                                 "LOGIN",
	} {
		f := MaskFailure(restore.Failure{Command: command, Context: fmt.Sprintf(`SQL statement "%s"`, command)})
		for _, got := range []string{f.Command, f.Context} {
			if strings.Contains(got, "hun") || strings.Contains(got, "ter2") || !strings.Contains(got, kept) {
				t.Errorf("got %s\nwant the password gone and %s kept", got, kept)
			}
		}
	}
}

func TestAnUnquotedPasswordIsMaskedInTheServersAnswer(t *testing.T) {
	f := MaskFailure(restore.Failure{Command: "CREATE ROLE r PASSWORD hunter2;", Message: `syntax error at or near "hunter2"`})
	if want := `syntax error at or near "'********'"`; f.Message != want {
		t.Errorf("got %s, want %s", f.Message, want)
	}
}

func TestOrdinaryStatementsAreNotMasked(t *testing.T) {
	for _, command := range []string{
		`CREATE TABLE users (password text DEFAULT 'none', url text DEFAULT 'https://example.org/a@b');`,
		`COMMENT ON COLUMN users.password IS 'hashed';`,
		`ALTER ROLE r PASSWORD NULL;`,
		`ALTER ROLE r SET password_encryption TO md5;`,
	} {
		if got := MaskFailure(restore.Failure{Command: command}).Command; got != command {
			t.Errorf("got %s", got)
		}
	}
}
