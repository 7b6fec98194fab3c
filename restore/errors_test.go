package restore_test

import (
	"errors"
	"os"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestTheKindsOfErrorAreToldApart(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable)
	content, err := os.ReadFile(source.dump(t))
	restoretest.Require(t, err)

	cut := optionsInto(newDatabase(t, source.server), saved(t, content[:len(content)/2]), oneJob)
	db := newDatabase(t, source.server)
	lost := onMessage(optionsInto(db, source.dump(t), oneJob), "processing data", func() {
		const ours = " FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgrush'"
		db.exec(t, "SELECT pg_terminate_backend(pid)"+ours)
		await(t, func() bool { return db.exec(t, "SELECT count(*)"+ours) == "0" })
	})
	kinds := []error{restore.ErrDamaged, restore.ErrConnectionLost, restore.ErrRefused}
	for i, o := range []restore.Options{cut, lost, resumable(source.url(), source.dump(t), "")} {
		_, err := restore.Run(t.Context(), o)
		for j, kind := range kinds {
			if errors.Is(err, kind) != (i == j) {
				t.Errorf("errors.Is(%q, %q) is %v", err, kind, i != j)
			}
		}
	}
}

// The sidecar divides a float8 by a bigint, for which pg_catalog has no operator of its own.
func TestNoConnectionCallsAnOperatorFromPublic(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, bigTable+`CREATE FUNCTION held(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN
		WHILE $1 = 15000 AND pg_sequence_last_value(to_regclass('public.gate')) = 1 LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN $1; END$$;
		CREATE INDEX slow ON big (held(id))`)
	db := sourceOf(t, `CREATE SEQUENCE gate; SELECT nextval('gate'); CREATE SEQUENCE calls;
		CREATE FUNCTION spy(float8, bigint) RETURNS float8 LANGUAGE sql AS 'SELECT nextval(''public.calls'')::float8';
		CREATE OPERATOR / (LEFTARG = float8, RIGHTARG = bigint, FUNCTION = spy)`)
	o := optionsInto(db, source.dump(t), way{jobs: 1, split: true})
	o.OnProgress = func(p restore.Progress) {
		if len(p.Workers) == 1 && p.Workers[0].Entry.Name == "slow" && p.Workers[0].Fraction >= 0 {
			_, _ = db.server.Exec(db.name, "SELECT nextval('gate')")
		}
	}
	mustSucceed(t, o)
	db.want(t, "SELECT is_called FROM calls", "f")
}
