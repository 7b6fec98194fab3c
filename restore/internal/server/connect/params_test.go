package connect

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// isolate hides the user's variables, files and sockets, and returns the new home.
func isolate(t *testing.T) string {
	t.Helper()
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.HasPrefix(name, "PG") && !strings.HasPrefix(name, "PGRUSH_") {
			t.Setenv(name, "")
			must(t, os.Unsetenv(name))
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("APPDATA", home)
	t.Setenv("PGSYSCONFDIR", home)
	saved := socketDirs
	socketDirs = []string{home}
	t.Cleanup(func() { socketDirs = saved })
	return home
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// wantError checks for an error that mentions want, or for none if want is empty.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	switch {
	case want == "" && err != nil:
		t.Errorf("unexpected error: %v", err)
	case want != "" && (err == nil || !strings.Contains(err.Error(), want)):
		t.Errorf("got error %v, want one with %q", err, want)
	case err != nil && strings.Contains(err.Error(), "sesame"):
		t.Errorf("the error shows a password: %v", err)
	}
}

func TestParseDatabase(t *testing.T) {
	for input, want := range map[string]params{
		"":                                    {},
		"my db":                               {"dbname": "my db"},
		"postgres":                            {"dbname": "postgres"},
		` host = h  dbname='a \'b\' c'port=1`: {"host": "h", "dbname": "a 'b' c", "port": "1"},
		`password=a\ b\\ user=''`:             {"password": `a b\`, "user": ""},
		"user=a user=b host=":                 {"user": "b", "host": ""},
		"password=a://b:c@d":                  {"password": "a://b:c@d"},
		"requiressl=1":                        {"sslmode": "require"},
		"postgresql://":                       {},
		"postgres://u:p%40:+?@h:1/d%2Fb":      {"user": "u", "password": "p@:+?", "host": "h", "port": "1", "dbname": "d/b"},
		"postgresql://a:1,[::1],b/d":          {"host": "a,::1,b", "port": "1,,", "dbname": "d"},
		"postgresql://%2Fa%20b":               {"host": "/a b"},
		"postgresql://h/d?host=/s&ssl=true&":  {"host": "/s", "dbname": "d", "sslmode": "require"},
		"postgresql:///?options=-c%20a%3Db+c": {"options": "-c a=b+c"},
	} {
		got, err := parseDatabase(input)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", input, err, diff)
		}
	}
}

func TestRefusedSettings(t *testing.T) {
	isolate(t)
	for input, want := range map[string]string{
		"hots=h":                                  `invalid connection option "hots"`,
		"password=open sesame":                    `missing "="`,
		"password=open sesame=1":                  "invalid connection option",
		"password='sesame":                        "unterminated",
		"postgresql://u:open@sesame@h/d":          "%40",
		"postgresql://u:sesame/x@h/d":             "invalid port",
		"postgresql://u:sesame%@h/d":              "%25",
		"postgresql://u:sesame@[::1/d":            "IPv6",
		"postgresql://h?password=a&sesame":        `exactly one "="`,
		"postgresql://h/a%00b":                    "zero byte",
		"postgresql+psycopg://u:sesame@h/d":       "must start with",
		`"postgresql://u:sesame@h/d"`:             "no quotes",
		" postgres://u:sesame@h/d":                "or spaces",
		"port=65536":                              "invalid port",
		"host=a,b,c port=1,2":                     "2 port numbers to 3 hosts",
		"host=a,b hostaddr=::1":                   "2 host names to 1 hostaddr",
		"hostaddr=name":                           "numeric address",
		"keepalives_idle=soon":                    "keepalives_idle",
		"sslmode=yes":                             "verify-full",
		"gssencmode=require":                      "cannot be honoured",
		"oauth_client_secret=sesame":              "cannot be honoured",
		"scram_client_key=sesame":                 "cannot be honoured",
		"replication=database":                    "replication",
		"sslrootcert=system sslmode=require":      "too weak",
		"sslnegotiation=direct":                   "too weak",
		"ssl_min_protocol_version=SSLv3":          "TLSv1.3",
		"ssl_max_protocol_version=TLSv1.1":        "below",
		"password=sesame require_auth=telepathy":  "require_auth",
		"password=sesame min_protocol_version=17": "min_protocol_version",
		"service=absent":                          "not found",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := New(Settings{Database: input})
			wantError(t, err, want)
		})
	}
	t.Setenv("PGGSSENCMODE", "require")
	_, err := New(Settings{})
	wantError(t, err, "cannot be honoured")
}

func TestPrecedence(t *testing.T) {
	home := isolate(t)
	write(t, userFile(".pg_service.conf", ".pg_service.conf"), "# mine\n[app]\nhost=service\nport=3\nuser=service\n[typo]\nsslmod=require\n")
	write(t, filepath.Join(home, "pg_service.conf"), "[app]\ndbname=hidden\n[system]\ndbname=system\n")
	for name, value := range map[string]string{
		"PGHOST": "env", "PGPORT": "4", "PGUSER": "env", "PGDATABASE": "env", "PGSERVICE": "app", "PGREQUIRESSL": "1",
	} {
		t.Setenv(name, value)
	}
	for _, c := range []struct {
		settings Settings
		want     params
	}{
		{Settings{Database: "host=string", Host: "flag", Port: "2"}, params{"host": "string", "port": "2", "user": "service", "dbname": "env"}},
		{Settings{Database: "postgresql://string/d", Port: "2"}, params{"host": "string", "port": "2", "dbname": "d"}},
		{Settings{Database: "service=system"}, params{"host": "env", "dbname": "system", "sslmode": "require", "application_name": "pgrush"}},
		{Settings{Database: "dbname='' fallback_application_name=x", User: "flag"}, params{"dbname": "flag", "application_name": "x"}},
		{Settings{Database: "sslrootcert=system sslmode=''"}, params{"sslmode": "verify-full"}},
	} {
		got, err := resolve(c.settings)
		must(t, err)
		for k, want := range c.want {
			if got[k] != want {
				t.Errorf("%+v: %s = %q, want %q", c.settings, k, got[k], want)
			}
		}
		_, err = New(c.settings)
		must(t, err)
	}
	_, err := New(Settings{Database: "service=typo"})
	wantError(t, err, `"sslmod"`)
}

func TestPasswordFile(t *testing.T) {
	home := isolate(t)
	path := write(t, filepath.Join(home, "passwords"), strings.Join([]string{
		"#h:1:*:*:comment",
		"h:1:one:u:first:ignored\r",
		`h:1:t\:wo:u: a\:b\\ `,
		`h:1:\*:u:star`,
		"localhost:1:*:u:local",
		"/elsewhere:1:*:u:by path",
		"*:2:*:*:any",
	}, "\n"))
	var warnings []string
	load := func() *passwords {
		return newPasswords(Settings{}, params{"passfile": path}, func(w string) { warnings = append(warnings, w) })
	}
	for _, c := range []struct {
		host           host
		database, want string
	}{
		{host{name: "h", port: 1}, "one", "first"},
		{host{name: "h", port: 1}, "t:wo", ` a:b\ `},
		{host{name: "h", port: 1}, "three", ""},
		{host{name: "h", port: 1}, "*", "star"},
		{host{name: "#h", port: 1}, "one", ""},
		{host{name: "other", port: 2}, "one", "any"},
		{host{name: home, port: 1}, "one", "local"},
		{host{name: "/elsewhere", port: 1}, "one", "by path"},
		{host{name: "/third", port: 1}, "one", ""},
	} {
		if got, _ := load().find(c.host, c.database, "u"); got != c.want {
			t.Errorf("%v, database %q: got %q, want %q", c.host, c.database, got, c.want)
		}
	}
	if runtime.GOOS == "windows" {
		return
	}
	must(t, os.Chmod(path, 0o640))
	if got, _ := load().find(host{name: "h", port: 1}, "one", "u"); got != "" || len(warnings) != 1 {
		t.Errorf("a file that the group can read gave %q and the warnings %q", got, warnings)
	}
}

func TestLocal(t *testing.T) {
	isolate(t)
	for input, want := range map[string]bool{
		"": true, "host=localhost": true, "host=127.0.0.1": true, "hostaddr=::1": true,
		"host=db.invalid": false, "host=localhost hostaddr=192.0.2.255": false,
	} {
		d, err := New(Settings{Database: input})
		must(t, err)
		if d.Local() != want {
			t.Errorf("%q: Local() = %v", input, !want)
		}
	}
}

func FuzzParseDatabase(f *testing.F) {
	f.Add(`host=h password='a\'b'`)
	f.Add("postgresql://u:p@[::1]:5,h/d?sslmode=require")
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	f.Fuzz(func(t *testing.T, input string) {
		p, err := parseDatabase(input)
		if err != nil {
			return
		}
		var text string
		for k, v := range p {
			text += k + "='" + quote.Replace(v) + "' "
		}
		again, err := parseDatabase(text)
		if diff := cmp.Diff(p, again); err != nil || diff != "" {
			t.Errorf("%q does not survive as %q: %v\n%s", input, text, err, diff)
		}
	})
}
