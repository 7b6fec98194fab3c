package main_test

import (
	"fmt"
	"strings"
	"testing"
)

// encodings covers names and data outside ASCII. In SJIS, 表 and ソ end in the byte of a backslash.
func (o oracle) encodings(t *testing.T) {
	source := startDumpSource(t, "18")
	for _, c := range []struct{ server, client, word string }{
		{"LATIN1", "LATIN1", "café ÿ"},
		{"UTF8", "SJIS", "表ソｱ"},
		{"EUC_JP", "EUC_JP", "表ソｱ"},
		{"UTF8", "GB18030", "誠🙂"},
		{"SQL_ASCII", "SQL_ASCII", "naïve"},
	} {
		db := strings.ToLower(c.client)
		source.sql(t, "postgres", fmt.Sprintf(`CREATE DATABASE %s ENCODING '%s' TEMPLATE template0`, db, c.server))
		source.sql(t, db, strings.ReplaceAll(`SET client_encoding = UTF8;
			CREATE ROLE "WORD\'";
			CREATE SCHEMA "WORD";
			CREATE TABLE "WORD"."WORD""" ("WORD" text PRIMARY KEY);
			ALTER TABLE "WORD"."WORD""" OWNER TO "WORD\'";
			INSERT INTO "WORD"."WORD""" VALUES ('WORD'), ('WORD\');
			SELECT lo_from_bytea(0, 'bytes');
			ALTER DATABASE `+db+` SET escape_string_warning = off;`, "WORD", c.word))
		o.agreeOnBasics(t, source.dump(t, db, "-Fc", "-E", c.client))
		source.sql(t, db, `ALTER DATABASE `+db+` SET standard_conforming_strings = off`)
		escaped := source.dump(t, db, "-Fc", "--inserts", "-E", c.client)
		o.agreeOnSuccess(t, escaped, "--use-set-session-authorization")
		for _, broken := range []string{"a\xe2'b", "a\x95", "\x81\"x"} {
			o.agreeOnSuccess(t, escaped, "-a", "--role", broken, "--disable-triggers", "-S", broken)
		}
		// Roles are shared, and this one's name is not valid in the next encoding.
		source.sql(t, "postgres", `DROP DATABASE `+db+`; DELETE FROM pg_authid WHERE rolname LIKE '%\\'''`)
	}
	for _, name := range []string{"Mixed.Case", "select", `it's "a" \ name`, "naïve", "a=b"} {
		source.sql(t, "postgres", `CREATE DATABASE "`+strings.ReplaceAll(name, `"`, `""`)+`"`)
		o.agreeOnSuccess(t, source.dump(t, name, "-Fc"), "-C", "-c")
	}
}

// edits covers what no pg_dump at hand writes, by changing bytes of the golden
// archives, and the files that select entries.
func (o oracle) edits(t *testing.T) {
	current := dumpInput{path: "../../testdata/differential/pg18.dump"}
	old := dumpInput{path: "../../testdata/differential/pg9.6.dump"}
	for _, c := range []struct {
		in       dumpInput
		old, new string
	}{
		{old, "PGDMP\x01\x0c", "PGDMP\x01\x0b"}, // the load creates large objects
		{current, "\x00COMMENT\x00", "\x00NOVELTY\x00"},
		{current, "\x00TABLE\x00", "\x00NOVEL\x00"}, // has an owner, which nobody knows how to set
		{current, "\x00TABLE DATA\x00", "\x00NOVEL DATA\x00"},
		{current, "\x00golden\x00", "\x00gol\nen\x00"},
		{current, "'UTF8'", "'UTF9'"},
		{current, "\x00ENCODING\x00", "\x00WHATEVER\x00"},
	} {
		original := string(readWhole(t, c.in.path))
		if !strings.Contains(original, c.old) {
			t.Fatalf("%s lacks %q", c.in.path, c.old)
		}
		edited := dumpInput{path: writeScratch(t, "edited", strings.ReplaceAll(original, c.old, c.new))}
		for _, args := range everyArchiveOptions {
			o.agree(t, edited, args...)
		}
		o.agree(t, edited, "-C", "-O")
	}
	for _, list := range []string{"", "junk\n0\n-3\n99999\n", "1\n", "; only a comment", "\t +220 trailing words\n220\n"} {
		o.agree(t, current, "-l", "-L", writeScratch(t, "list", list))
	}
	for _, filter := range []string{
		"", "# nothing\n\n", "include table item", "  INCLUDE\tTable   item # why\r\ninclude index by_name\n",
		"include schema shop\nexclude schema public", "include function  twice ( integer ,text )", "include trigger item   stamped",
		`include table "item"`, "include table \"two\nlines\"\ninclude table item", "include table # none",
		"include table", "include", "table item", "exclude index item", "include extension x", "include table_data item",
		"include tables item", "include table\"item\"", `include table "open`,
	} {
		o.agree(t, current, "-l", "--filter", writeScratch(t, "filter", filter))
	}
}
