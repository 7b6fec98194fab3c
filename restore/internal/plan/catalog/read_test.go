package catalog_test

import (
	"testing"

	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/testkit/sessiontest"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestRead(t *testing.T) {
	s := sessiontest.Open(t, sessiontest.Start(t))
	restoretest.Require(t, s.Exec(`SET search_path = public;
		CREATE FUNCTION fine(int) RETURNS bool LANGUAGE sql AS 'SELECT true';
		CREATE DOMAIN checked AS int CHECK (fine(VALUE));
		CREATE TABLE plain (a int CHECK (a > 0), b int GENERATED ALWAYS AS (a) STORED);
		CREATE UNLOGGED TABLE tainted (a checked[]);
		CREATE TABLE root (a int PRIMARY KEY) PARTITION BY LIST (a);
		CREATE TABLE leaf PARTITION OF root DEFAULT;
		CREATE TABLE child (a int REFERENCES leaf, b serial)`))
	cat, err := catalog.Read(s, s.Server())
	restoretest.Require(t, err)
	table := func(name string) *catalog.Table { return cat.Tables[sqltext.Name{Schema: "public", Name: name}] }
	plain, tainted, root, leaf, child := table("plain"), table("tainted"), table("root"), table("leaf"), table("child")
	for fact, holds := range map[string]bool{
		"a generated column is not filled by COPY":     plain.Columns == 1 && !plain.Defaults,
		"a built-in check is no user code":             !plain.UserCode,
		"a domain's function reaches through an array": tainted.UserCode && tainted.Unlogged,
		"a partition shares its root's family":         root.Kind == catalog.Partitioned && root.IsParent && root.Family == leaf.Family,
		"a foreign key links two tables":               leaf.Referenced && leaf.Unique && len(child.References) == 1 && child.References[0] == leaf,
		"a foreign key's own triggers do not count":    !child.Triggers && child.Defaults,
		"the database has functions and nothing worse": cat.Functions && !cat.EventTriggers && !cat.Publications,
	} {
		if !holds {
			t.Errorf("not so: %s", fact)
		}
	}
}
