package run

import (
	"cmp"
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/run/engine"
	"github.com/pgrush/pgrush/restore/internal/run/roles"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/fakeserver"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

// databases stands in for a server. The user names "postgres".
type databases map[string]*fakeserver.Server

func (d databases) dial(ctx context.Context, name string) (session.Conn, error) {
	if server := d[cmp.Or(name, "postgres")]; server != nil {
		return server.Dial(ctx, name)
	}
	return nil, &pgconn.PgError{Code: "3D000", Message: "no such database"}
}

// restore returns what was reported and echoed, in order.
func (d databases) restore(t *testing.T, script string) (said []string, err error) {
	a := inputtest.Must(input.Open(t.Context(), input.Config{Reader: strings.NewReader(script)}))(t)
	defer func() { _ = a.Close() }()
	say := func(text string) { said = append(said, text) }
	notify := diag.Sink{Warn: diag.Quiet.Warn, Info: func(message string) {
		if strings.HasPrefix(message, "checking the script") {
			say("checked")
		}
	}}
	r := New(Config{
		Dump:   inputtest.Must(source.Open(t.Context(), a, dump.Options{Notify: diag.Quiet}))(t),
		Engine: engine.Config{Dial: d.dial, Notify: notify, Echo: say, Fail: func(_ *archive.Entry, f diag.Failure) { say(f.Message) }},
		Done:   func(engine.Account) {},
	})
	r.server.known = &facts{Database: "postgres"}
	r.roles = inputtest.Must(roles.Read(func(sql string) ([][]string, error) {
		if strings.Contains(sql, "pg_roles") {
			return [][]string{{"admin", "t", "t", "t", "t", "t", "t"}}, nil
		}
		return [][]string{{"admin", "admin", "admin", "t", "t"}}, nil
	}))(t)
	err = r.Run(t.Context())
	return said, err
}

func dumpOf(name, drop string) string {
	return "-- PostgreSQL database dump\n" + drop + "-- Name: " + name + "; Type: DATABASE; Schema: -; Owner: -\nCREATE DATABASE " + name + ";\n" +
		"\\connect " + name + "\n-- Name: t; Type: TABLE; Schema: public; Owner: -\nCREATE TABLE public.of_" + name + " ();\n-- PostgreSQL database dump complete\n"
}

func TestEachStatementReachesItsDatabase(t *testing.T) {
	d := databases{"postgres": {}, "first": {}, "last": {}}
	said, err := d.restore(t, "-- PostgreSQL database cluster dump\nCREATE ROLE admin;\nCREATE ROLE clerk;\n"+
		dumpOf("first", "")+dumpOf("missing", "")+dumpOf("postgres", "DROP DATABASE postgres;\n")+dumpOf("last", "DROP DATABASE last;\n")+
		"\\echo done\n-- PostgreSQL database cluster dump complete\n")
	if err != nil || len(said) != 3 || said[0] != "checked" || !strings.Contains(said[1], `"missing", so none of its entries`) || said[2] != "done" {
		t.Errorf("got %v and %q", err, said)
	}
	for statement, want := range map[string]string{
		"CREATE ROLE admin": "", "CREATE ROLE clerk": "postgres", "of_first": "first", "CREATE DATABASE missing": "postgres", "of_missing": "",
		"DROP DATABASE postgres": "first", "of_postgres": "postgres", "CREATE DATABASE last": "postgres", "of_last": "last",
	} {
		for name, server := range d {
			if count := server.Committed(statement); count > 1 || (count == 1) != (name == want) || !server.Durable() {
				t.Errorf("%s has %d of %s, which belongs in %q; durable: %t", name, count, statement, want, server.Durable())
			}
		}
	}
}

func TestAnyOtherScriptStopsAtAMissingDatabase(t *testing.T) {
	d := databases{"postgres": {}, "last": {}}
	_, err := d.restore(t, dumpOf("missing", "")+dumpOf("last", ""))
	if err == nil || !strings.Contains(err.Error(), `line 4: could not connect to database "missing"`) || len(d["last"].Received()) > 0 {
		t.Errorf("got %v, and sent %q", err, d["last"].Received())
	}
}
