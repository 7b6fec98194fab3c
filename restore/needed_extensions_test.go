package restore_test

import (
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
)

func TestACopyInstallsOnlyTheExtensionsThatItNeeds(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE SCHEMA ext; SET search_path = ext;
		CREATE EXTENSION btree_gin; CREATE EXTENSION btree_gist; CREATE EXTENSION earthdistance CASCADE; CREATE EXTENSION fuzzystrmatch; CREATE EXTENSION pg_trgm;
		CREATE TABLE ext.bare (id int, doc jsonb, tags text[], span int4range, EXCLUDE USING gist (span WITH &&)); CREATE INDEX ON bare USING gin (doc, tags);
		CREATE STATISTICS ext.pairs ON id, tags FROM bare;
		CREATE TABLE public.sounds (id int, v text CHECK (soundex(v) <> '')); CREATE INDEX ON public.sounds USING gin (v gin_trgm_ops, id);
		CREATE TABLE public.places (at earth)`)
	// This server has no such extension, as it has none of a hosting service's.
	path := saveScript(t, strings.Replace(readFile(t, source.dump(t, "-Fp")), "--\n-- Name: btree_gin;",
		"-- Name: hosted; Type: EXTENSION; Schema: -; Owner: -\nCREATE EXTENSION IF NOT EXISTS hosted WITH SCHEMA ext;\n--\n-- Name: btree_gin;", 1))
	db := newDatabase(t, source.server)
	for _, c := range []struct{ table, want string }{
		{"bare", ""}, {"sounds", "btree_gin fuzzystrmatch pg_trgm"}, {"places", "btree_gin cube earthdistance fuzzystrmatch pg_trgm"},
	} {
		o := optionsInto(db, path, oneJob)
		o.Select.Tables, o.Rename = []string{c.table}, restore.Rename{IntoSchema: "copy"}
		warnings := warningsOf(&o)
		mustSucceed(t, o)
		wantWarnings(t, *warnings)
		db.want(t, "SELECT string_agg(extname, ' ' ORDER BY extname) FROM pg_extension WHERE extname <> 'plpgsql'", c.want)
	}
}
