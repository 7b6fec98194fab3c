package preflight

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/dump/sqlgen"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
	"github.com/pgrush/pgrush/restore/option"
)

// scripted answers each query that contains one of its texts, and refuses the others.
type scripted struct {
	catalog.Querier
	answers map[string]catalog.Rows
	trips   int
	// failAt, if not 0, is the round trip that loses the connection.
	failAt int
}

func (s *scripted) QueryEach(queries ...string) ([]catalog.Answer, error) {
	s.trips++
	if s.trips == s.failAt {
		return nil, diag.ErrConnectionLost
	}
	answers := make([]catalog.Answer, len(queries))
	for i, sql := range queries {
		answers[i].Err = errors.New("refused")
		for text, rows := range s.answers {
			if strings.Contains(sql, text) {
				answers[i] = catalog.Answer{Rows: rows}
			}
		}
	}
	return answers, nil
}

// targetWith returns a superuser's database that has so many of the archive's tables, each with a key and rows.
func targetWith(tables int) *scripted {
	var relations, oids catalog.Rows
	for i := range tables {
		relations = append(relations, []string{"public", fmt.Sprint("t", i), fmt.Sprint(i), "r", "f", "t"})
		oids = append(oids, []string{fmt.Sprint(i)})
	}
	return &scripted{answers: map[string]catalog.Rows{
		sessionSQL: {{"postgres", "db", "UTF8", "t"}}, relationsSQL: relations, availableSQL: {{"citext"}},
		"SELECT rolname FROM": {{"postgres"}}, "SELECT extname": {{"plpgsql"}},
		"pg_relation_size": oids, peekSQL: {{"1"}},
		"indisprimary": {{"key", "f", "", "", "f", "v", "", "=", "int4", "int4"}},
	}}
}

// restoreOf returns the restore of an extension, and of so many tables that use it.
func restoreOf(t *testing.T, extension string, tables int, options option.Statements, warnings *[]string) Input {
	t.Helper()
	public := archive.NullString{String: "public", Valid: true}
	toc := &archive.TOC{Entries: []*archive.Entry{
		{DumpID: 1, Desc: "ENCODING", Defn: "SET client_encoding = 'UTF8';"},
		{DumpID: 2, Desc: "EXTENSION", Tag: extension, Defn: "CREATE EXTENSION e;", DropStmt: "DROP", HasDropStmt: true},
		{DumpID: 3, Desc: "COMMENT", Tag: "EXTENSION e", Defn: "COMMENT", Dependencies: []int{2}},
	}}
	for i := range tables {
		id, tag := 4+2*i, fmt.Sprint("t", i)
		toc.Entries = append(toc.Entries,
			&archive.Entry{DumpID: id, Desc: "TABLE", Namespace: public, Tag: tag, Defn: "CREATE TABLE t (v public.e);", DropStmt: "DROP", HasDropStmt: true, Dependencies: []int{2}},
			&archive.Entry{DumpID: id + 1, Desc: "TABLE DATA", Namespace: public, Tag: tag, HadDumper: true, Dependencies: []int{id}})
	}
	sel := inputtest.Must(selection.Select(toc, selection.Options{}))(t)
	return Input{
		Selection: sel, Items: sel.Ordered(), Generator: inputtest.Must(sqlgen.New(toc, sel, options))(t), Server: &catalog.Server{},
		Notify:    diag.Sink{Warn: func(message, _ string) { *warnings = append(*warnings, message) }},
		Undropped: func(sqltext.Name) bool { return false },
	}
}

func TestRoundTripsAndWarningsAreBounded(t *testing.T) {
	for _, c := range []struct{ existing, trips, warnings int }{{0, 1, 0}, {1, 4, 1}, {1000, 4, maxWarnings + 1}} {
		var warnings []string
		server := targetWith(c.existing)
		found := inputtest.Must(Check(server, restoreOf(t, "citext", 1000, option.Statements{}, &warnings)))(t)
		if server.trips != c.trips || len(warnings) != c.warnings || len(found.Occupied) != c.existing {
			t.Errorf("%d tables: %d round trips, %d occupied, warnings %q", c.existing, server.trips, len(found.Occupied), warnings)
		}
	}
}

func TestAProblemFailsWhatDependsOnIt(t *testing.T) {
	var warnings []string
	found := inputtest.Must(Check(targetWith(0), restoreOf(t, "nosuch", 2, option.Statements{Clean: true}, &warnings)))(t)
	if missing := found.About(MissingExtension); len(missing) != 1 || !slices.Equal(missing[0].Fails, []Class{Comment, Data, Schema}) {
		t.Errorf("got %+v", found.Problems)
	}
	found, err := Check(targetWith(2), restoreOf(t, "nosuch", 2, option.Statements{Clean: true}, &warnings))
	inputtest.WantError(t, err, `table "public.t0" and 1 more would be dropped`)
	if !errors.Is(err, diag.ErrRefused) || len(found.About(NotCreatable)) != 1 {
		t.Errorf("got %v and %+v", err, found.Problems)
	}
}

func TestWhatCannotBeReadTellsNothing(t *testing.T) {
	var warnings []string
	found := inputtest.Must(Check(&scripted{}, restoreOf(t, "nosuch", 2, option.Statements{Clean: true}, &warnings)))(t)
	if len(found.Problems) > 0 {
		t.Errorf("got %+v", found.Problems)
	}
}

func TestALostConnectionIsNoFinding(t *testing.T) {
	for trip := 1; trip <= 4; trip++ {
		var warnings []string
		server := targetWith(1)
		server.failAt = trip
		if _, err := Check(server, restoreOf(t, "citext", 1, option.Statements{}, &warnings)); !errors.Is(err, diag.ErrConnectionLost) || len(warnings) > 0 {
			t.Errorf("at round trip %d: got %v and %q", trip, err, warnings)
		}
	}
}
