//go:build unix

package restore_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestDataDirCases(t *testing.T) {
	t.Parallel()
	forms := []dumpKind{{name: "custom"}, {name: "directory", flags: []string{"-Fd"}}, {name: "piped", pipe: true}, {name: "plain", flags: []string{"-Fp"}}}
	for _, version := range dataDirVersions() {
		for _, script := range hardCases(t, "") {
			name := filepath.Base(script) + " on " + version
			sampled(t, 3, name, func(t *testing.T) {
				source := sourceDatabase(t, sharedServer(t, version), script)
				form := forms[choice(name+"form", len(forms))]
				through := newDatabase(t, source.server)
				mustSucceed(t, optionsInto(through, source.dump(t, form.flags...), oneJob))

				d := intoNewDir(t, version, source.dump(t, form.flags...))
				if form.name == "plain" { // which does not tell its locale
					d.DataDir.Initdb = []string{"--locale=C"}
				}
				if d.Target.Database = through.name; form.pipe {
					d.Source = restore.Source{Reader: pipeFrom(t, d.Source.Path)}
				}
				// Only -D gives the database its own settings.
				report := mustSucceed(t, d.withPages().Options)
				d.checksummed(t, source.server)
				got := database{d.start(t), report.DataDir.Database}
				got.exec(t, "ALTER DATABASE "+got.name+" RESET ALL")
				outcome{snapshot: through.snapshot(t)}.mustEqual(t, outcome{snapshot: got.snapshot(t)})
				audited(t, got)
			})
		}
	}
}

// TestDataDirCorpora gives the server the roles that -D has created, and the database the name and owner that -D has found.
func TestDataDirCorpora(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob(filepath.Join(corpusDir(t), "*"))
	scripts, _ := filepath.Glob(filepath.Join(os.Getenv("PGRUSH_PLAIN_CORPUS"), "*.sql"))
	for _, path := range slices.Concat(paths, scripts) {
		for _, version := range dataDirVersions() {
			if name := filepath.Base(path); !strings.HasPrefix(name, "mistake-") && filepath.Ext(name) != ".tsv" {
				parallel(t, name+" on "+version, func(t *testing.T) { equalsServer(t, version, path) })
			}
		}
	}
}

func equalsServer(t *testing.T, version, path string) {
	d := intoNewDir(t, version, path)
	d.DataDir.Initdb = []string{"--locale=C", "--encoding=UTF8"} // this machine lacks the dumps' locales
	report, err := restore.Run(t.Context(), d.withPages().Options)

	if filepath.Ext(path) == ".sql" {
		path = saveScript(t, regexp.MustCompile(`(?m)^(CREATE DATABASE \S+) WITH .*;`).ReplaceAllString(readFile(t, path), "$1 TEMPLATE template0;"))
	}
	s, startErr := restoretest.Start(restoretest.Config{Version: version})
	restoretest.Require(t, startErr)
	defer func() { _ = s.Close() }()
	through := database{s, "postgres"}
	if err != nil {
		if _, serverErr := restore.Run(t.Context(), optionsInto(through, path, oneJob)); serverErr == nil || serverErr.Error() != err.Error() {
			t.Errorf("-D ended with %v, and a server with %v", err, serverErr)
		}
		d.wantEmpty(t)
		return
	}
	d.checksummed(t, s)
	got := database{d.start(t), report.DataDir.Database}
	if filepath.Ext(path) != ".sql" {
		got.exec(t, "SELECT format('ALTER DATABASE %I RESET ALL', current_database()) \\gexec")
		through.exec(t, got.exec(t, "SELECT format('CREATE DATABASE %I;', current_database()) WHERE current_database() <> 'postgres'"))
		through.name = got.name
	}
	if !strings.Contains(d.Source.Path, "dumpall") {
		through.exec(t, got.exec(t, "SELECT format('CREATE ROLE %I %sSUPERUSER;', rolname, CASE WHEN NOT rolsuper THEN 'NO' END) FROM pg_roles WHERE oid >= 16384"))
	}
	if filepath.Ext(path) != ".sql" {
		through.exec(t, got.exec(t, "SELECT format('ALTER DATABASE %I OWNER TO %s;', datname, datdba::regrole) FROM pg_database WHERE datname = current_database()"))
	}
	want := mustRun(t, optionsInto(through, path, oneJob))
	through.name = got.name
	outcome{exits: []exit{{Errors: want.ErrorCount()}}, snapshot: through.snapshot(t)}.mustEqual(t,
		outcome{exits: []exit{{Errors: report.ErrorCount()}}, snapshot: got.snapshot(t), log: messagesOf(report)})
	audited(t, got)
}

func messagesOf(report *restore.Report) (log string) {
	for _, f := range report.Errors {
		log += f.Entry.Type + ": " + f.Message + "\n"
	}
	return log
}
