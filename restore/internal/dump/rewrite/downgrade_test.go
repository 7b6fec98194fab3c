package rewrite

import (
	"slices"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestCreateDatabase(t *testing.T) {
	const (
		head = `CREATE DATABASE "LOCALE = 'x'" WITH TEMPLATE = template0 ENCODING = 'UTF8'`
		libc = head + " LOCALE_PROVIDER = libc LOCALE = 'C';\n"
		icu  = head + " LOCALE_PROVIDER = icu LOCALE = 'C' ICU_LOCALE = 'de';\n"
	)
	for _, c := range []struct {
		major     int
		sql, want string
	}{
		{15, libc, libc},
		{14, libc, head + " LOCALE = 'C';\n"},
		{12, libc, head + " LC_COLLATE = 'C' LC_CTYPE = 'C';\n"},
		{14, icu, icu},
	} {
		it := &selection.Item{Entry: &archive.Entry{Defn: c.sql}, Kind: kind.Database, Text: &psql.Text{Statements: []psql.Statement{{SQL: c.sql}}}}
		fitted, leftOut := Downgrade(c.major, []*selection.Item{it}, sqltext.Dialect{StandardStrings: true})
		if got := fitted[0]; got.Defn != c.want || got.Text.Statements[0].SQL != c.want || (len(leftOut) == 1) != (c.want != c.sql) {
			t.Errorf("%d: got %q without %q, want %q", c.major, got.Defn, leftOut, c.want)
		}
		if it.Defn != c.sql || it.Text.Statements[0].SQL != c.sql {
			t.Errorf("%d: the archive's own entry changed", c.major)
		}
	}
}

func TestStatistics(t *testing.T) {
	var items []*selection.Item
	for _, k := range []kind.Kind{kind.Statistics, kind.StatisticsData, kind.StatisticsData, kind.ExtendedStatisticsData} {
		items = append(items, &selection.Item{Entry: &archive.Entry{}, Kind: k})
	}
	for _, c := range []struct {
		major, kept int
		leftOut     []string
	}{{17, 1, []string{Statistics, ExtendedStatistics}}, {18, 3, []string{ExtendedStatistics}}, {19, 4, nil}} {
		if fitted, leftOut := Downgrade(c.major, items, sqltext.Dialect{}); !slices.Equal(fitted, items[:c.kept]) || !slices.Equal(leftOut, c.leftOut) {
			t.Errorf("%d: %d items without %q", c.major, len(fitted), leftOut)
		}
	}
}
