package restore

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/source"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func headed(desc, tag, sql string) string {
	return "-- Name: " + tag + "; Type: " + desc + "; Schema: s; Owner: o\n" + sql + "\n"
}

func dumpOf(body string) string {
	return "-- PostgreSQL database dump\n" + body + "-- PostgreSQL database dump complete\n"
}

var (
	drops  = "DROP INDEX s.i;\nDROP TABLE s.u;\nDROP TABLE s.t;\n"
	tables = headed("TABLE", "t", "CREATE TABLE s.t ();") + headed("TABLE", "u", "CREATE TABLE s.u ();")
	rest   = headed("TABLE DATA", "t", "COPY s.t FROM stdin;\n\\.") + headed("INDEX", "i", "CREATE INDEX i ON s.t USING btree (a);") +
		headed("ACL", "TABLE t", "GRANT ALL ON TABLE s.t TO a;")
	creates = headed("DATABASE", "shop", "CREATE DATABASE shop;") + "\\connect shop\n"
	cluster = "-- PostgreSQL database cluster dump\nCREATE ROLE a;\n\\connect template1\n" + dumpOf("") + dumpOf(creates+tables) +
		"-- PostgreSQL database cluster dump complete\n"
)

// outline writes down databases as "@database", parts in brackets, and then the error.
func outline(t *testing.T, cfg input.Config, opts Options, purpose dump.Purpose) string {
	a := inputtest.Must(input.Open(t.Context(), cfg))(t)
	defer func() { _ = a.Close() }()
	var text string
	s, err := source.Open(t.Context(), a, newJob(opts, purpose).dumpOptions())
	for err == nil {
		var c *dump.Database
		if c, err = s.NextDatabase(t.Context()); err != nil {
			break
		}
		text += "@" + c.Name
		var part *dump.Part
		for part, err = s.NextPart(t.Context()); err == nil; part, err = s.NextPart(t.Context()) {
			var names []string
			for _, it := range part.Items {
				name, _, _ := strings.Cut(it.Desc+" "+it.Tag, " line")
				names = append(names, name)
			}
			text += "[" + strings.Join(names, ", ") + "]"
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
	}
	if !errors.Is(err, io.EOF) {
		return "error: " + err.Error()
	}
	return text
}

func TestTheDatabasesAndPartsOfAScript(t *testing.T) {
	onlyT := Selection{Tables: []string{"t"}}
	edited := dumpOf(tables + "UPDATE x SET a = 1;\n" + rest)
	for name, c := range map[string]struct {
		script string
		opts   Options
		want   string
	}{
		"whole":           {dumpOf(tables + rest), Options{}, "@[TABLE t, TABLE u, TABLE DATA t, INDEX i, ACL TABLE t]"},
		"-t drops little": {dumpOf(drops + tables + rest), Options{Select: onlyT}, "@[DROP TABLE t][TABLE t, TABLE DATA t, ACL TABLE t]"},
		"-a drops none":   {dumpOf(drops + tables + rest), Options{Select: Selection{NoSchema: true}}, "@[TABLE DATA t]"},
		"post-data":       {dumpOf(drops + tables + rest), Options{Select: Selection{Sections: []archive.Section{archive.PostData}}}, "@[DROP INDEX i][INDEX i]"},
		"an edit":         {edited, Options{}, "@[TABLE t, TABLE u][SQL][TABLE DATA t, INDEX i, ACL TABLE t]"},
		"an edit and -t":  {edited, Options{Select: onlyT}, "@[TABLE t, TABLE DATA t, ACL TABLE t]"},
		"an edit and -L":  {edited, Options{Select: Selection{UseList: inputtest.Save(t, "list", []byte("2\n3\n"))}}, "@[TABLE u][SQL]"},
		"a cluster":       {cluster, Options{}, "@[CREATE ROLE a]@template1@[DATABASE shop]@shop[TABLE t, TABLE u]"},
		"one database":    {cluster, Options{Select: Selection{FromDatabase: "shop"}}, "@[TABLE t, TABLE u]"},
		"one, created":    {cluster, Options{Select: Selection{FromDatabase: "shop"}, Statements: Statements{Create: true}}, "@[DATABASE shop]@shop[TABLE t, TABLE u]"},
		"-t keeps the database": {
			dumpOf("DROP DATABASE shop;\n" + creates + tables), Options{Select: onlyT, Statements: Statements{Create: true}}, "@[DATABASE shop]@shop[TABLE t]",
		},
		"-t -f":            {dumpOf(creates + tables), Options{Select: onlyT}, "@[TABLE t]"},
		"-t, but where":    {dumpOf(creates + tables), Options{Select: onlyT}, "error: line 3: the script has databases of its own"},
		"no such database": {cluster, Options{Select: Selection{FromDatabase: "shops"}}, `error: the script has no database "shops"; it has "template1", "shop"`},
		"-c":               {dumpOf(tables), Options{Statements: Statements{Clean: true}}, "error: the dump has no drop statements"},
		"-C":               {dumpOf(tables), Options{Statements: Statements{Create: true}}, "error: the dump does not create its database"},
		"-1":               {cluster, Options{Statements: Statements{SingleTransaction: true}}, "error: line 3: one transaction cannot span"},
		"no headers":       {"CREATE TABLE t ();", Options{Select: onlyT}, "error: the script lacks the comments"},
	} {
		purpose := dump.Restoring
		if strings.HasSuffix(name, "-f") {
			purpose = dump.Scripting
		}
		for way, cfg := range inputtest.Ways(t, []byte(c.script)) {
			if got := outline(t, cfg, c.opts, purpose); got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
				t.Errorf("%s, %s:\n got %s\nwant %s", name, way, got, c.want)
			}
		}
	}
}

func TestAnArchiveIsOneDatabaseOfOnePart(t *testing.T) {
	opts := Options{Select: Selection{Tables: []string{"b_empty"}, NoStatistics: true}}
	if got := outline(t, input.Config{Path: inputtest.Fixture("pg18-gzip.dump")}, opts, dump.Restoring); got != "@[TABLE b_empty, TABLE DATA b_empty]" {
		t.Error(got)
	}
}

func TestAFileAndAPipeCanBeReordered(t *testing.T) {
	opts := Options{Select: Selection{UseList: inputtest.Save(t, "list", []byte("2\n1\n"))}}
	if got := outline(t, input.Config{Path: inputtest.Save(t, "dump.sql", []byte(dumpOf(tables)))}, opts, dump.Restoring); got != "@[TABLE u, TABLE t]" {
		t.Errorf("a file: %s", got)
	}
	if got := outline(t, input.Config{Reader: strings.NewReader(dumpOf(tables))}, opts, dump.Restoring); got != "@[TABLE u, TABLE t]" {
		t.Errorf("a pipe: %s", got)
	}
}
