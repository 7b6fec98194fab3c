package plainselect

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
	"github.com/pgrush/pgrush/restore/option"
)

func entry(desc, tag, sql string) string {
	return "-- Name: " + tag + "; Type: " + desc + "; Schema: s; Owner: o\n" + sql + "\n"
}

func dump(body string) string {
	return "-- PostgreSQL database dump\n" + body + "-- PostgreSQL database dump complete\n"
}

var (
	drops  = "DROP INDEX s.i;\nDROP TABLE s.u;\nDROP TABLE s.t;\n"
	tables = entry("TABLE", "t", "CREATE TABLE s.t ();") + entry("TABLE", "u", "CREATE TABLE s.u ();")
	rest   = entry("TABLE DATA", "t", "COPY s.t FROM stdin;\n\\.") + entry("INDEX", "i", "CREATE INDEX i ON s.t USING btree (a);") +
		entry("ACL", "TABLE t", "GRANT ALL ON TABLE s.t TO a;")
	creates = entry("DATABASE", "shop", "CREATE DATABASE shop;") + "\\connect shop\n"
	cluster = "-- PostgreSQL database cluster dump\nCREATE ROLE a;\n\\connect template1\n" + dump("") + dump(creates+tables) +
		"-- PostgreSQL database cluster dump complete\n"
)

// outline writes down connections as "@database", parts in brackets, and then the error.
func outline(t *testing.T, cfg input.Config, opts Options) string {
	a := inputtest.Must(input.Open(t.Context(), cfg))(t)
	defer func() { _ = a.Close() }()
	opts.Warn = func(string, string) {}
	var text string
	s, err := New(t.Context(), a.Script(), opts)
	for err == nil {
		var c *Connection
		if c, err = s.NextConnection(t.Context()); err != nil {
			break
		}
		text += "@" + c.Database
		var part *Part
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

func TestWork(t *testing.T) {
	onlyT := selection.Options{Tables: []string{"t"}}
	edited := dump(tables + "UPDATE x SET a = 1;\n" + rest)
	for name, c := range map[string]struct {
		script string
		opts   Options
		want   string
	}{
		"whole":           {dump(tables + rest), Options{}, "@[TABLE t, TABLE u, TABLE DATA t, INDEX i, ACL TABLE t]"},
		"-t drops little": {dump(drops + tables + rest), Options{Select: onlyT}, "@[DROP TABLE t][TABLE t, TABLE DATA t, ACL TABLE t]"},
		"-a drops none":   {dump(drops + tables + rest), Options{Select: selection.Options{NoSchema: true}}, "@[TABLE DATA t]"},
		"post-data":       {dump(drops + tables + rest), Options{Select: selection.Options{Sections: []archive.Section{archive.PostData}}}, "@[DROP INDEX i][INDEX i]"},
		"an edit":         {edited, Options{}, "@[TABLE t, TABLE u][SQL][TABLE DATA t, INDEX i, ACL TABLE t]"},
		"an edit and -t":  {edited, Options{Select: onlyT}, "@[TABLE t, TABLE DATA t, ACL TABLE t]"},
		"an edit and -L":  {edited, Options{Select: selection.Options{UseList: true, List: []int{2, 3}}}, "@[TABLE u][SQL]"},
		"a cluster":       {cluster, Options{}, "@[CREATE ROLE a]@template1@[DATABASE shop]@shop[TABLE t, TABLE u]"},
		"one database":    {cluster, Options{FromDatabase: "shop"}, "@[TABLE t, TABLE u]"},
		"one, created":    {cluster, Options{FromDatabase: "shop", Statements: option.Statements{Create: true}}, "@[DATABASE shop]@shop[TABLE t, TABLE u]"},
		"-t keeps the database": {
			dump("DROP DATABASE shop;\n" + creates + tables), Options{Select: onlyT, Statements: option.Statements{Create: true}}, "@[DATABASE shop]@shop[TABLE t]",
		},
		"-t -f":            {dump(creates + tables), Options{Purpose: Scripting, Select: onlyT}, "@[TABLE t]"},
		"-t, but where":    {dump(creates + tables), Options{Select: onlyT}, "error: line 3: the script has databases of its own"},
		"no such database": {cluster, Options{FromDatabase: "shops"}, `error: the script has no database "shops"; it has "template1", "shop"`},
		"-c":               {dump(tables), Options{Statements: option.Statements{Clean: true}}, "error: the dump has no drop statements"},
		"-C":               {dump(tables), Options{Statements: option.Statements{Create: true}}, "error: the dump does not create its database"},
		"-1":               {cluster, Options{Statements: option.Statements{SingleTransaction: true}}, "error: line 3: one transaction cannot span"},
		"no headers":       {"CREATE TABLE t ();", Options{Select: onlyT}, "error: the script lacks the comments"},
	} {
		for way, cfg := range inputtest.Ways(t, []byte(c.script)) {
			if got := outline(t, cfg, c.opts); got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
				t.Errorf("%s, %s:\n got %s\nwant %s", name, way, got, c.want)
			}
		}
	}
}

func TestAFileAndAPipeCanBeReordered(t *testing.T) {
	opts := Options{Select: selection.Options{UseList: true, List: []int{2, 1}}}
	if got := outline(t, input.Config{Path: inputtest.Save(t, "dump.sql", []byte(dump(tables)))}, opts); got != "@[TABLE u, TABLE t]" {
		t.Errorf("a file: %s", got)
	}
	if got := outline(t, input.Config{Reader: strings.NewReader(dump(tables))}, opts); got != "@[TABLE u, TABLE t]" {
		t.Errorf("a pipe: %s", got)
	}
}
