package restore_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

const keysNotValid = "SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND NOT convalidated AND conparentid = 0"

func validatingLater(t *testing.T, o restore.Options) restore.Options {
	o.Load.ValidateLater = filepath.Join(t.TempDir(), "validate.sql")
	return o
}

// runFile runs the file that a restore has left, as its instructions say.
func (db database) runFile(t *testing.T, o restore.Options) {
	t.Helper()
	out, err := db.server.Command("psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", db.name, "-f", o.Load.ValidateLater).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// wantLeft checks the report and the file against a count of keys.
func wantLeft(t *testing.T, report *restore.Report, o restore.Options, want int) {
	t.Helper()
	sql, err := os.ReadFile(o.Load.ValidateLater)
	restoretest.Require(t, err)
	left := report.Unvalidated
	if left == nil || left.File != o.Load.ValidateLater || len(left.Keys) != want || strings.Count(string(sql), " VALIDATE CONSTRAINT ") != want {
		t.Errorf("want %d keys; the report has %+v, and the file:\n%s", want, left, sql)
	}
}

func TestValidatingLaterGivesTheSameDatabase(t *testing.T) {
	slow(t)
	t.Parallel()
	forEachKeyCase(t, func(t *testing.T, c keyCase, tr trial) {
		want, db := tr.judge(t), newDatabase(t, tr.server)
		o := validatingLater(t, optionsInto(db, tr.archive, splitUp))
		warnings := warningsOf(&o)
		report := mustRun(t, o)
		tooOld := majorVersion(t, tr.server) < 18 && strings.Contains(c.sql, "parted")
		if warned := len(*warnings) > 0; warned != tooOld {
			t.Errorf("warnings: %q", *warnings)
		}
		if validInArchive := !strings.HasPrefix(c.key, "t k") || c.apartSince > 0; validInArchive && !tooOld && len(report.Unvalidated.Keys) == 0 {
			t.Error("no key was left")
		}
		db.runFile(t, o)
		want.mustEqual(t, outcome{exits: []exit{{Errors: report.ErrorCount()}}, snapshot: tr.observe(t, db)})
	})
}

func TestValidatingLaterInEveryWay(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, starOfKeys)
	for name, change := range map[string]func(*testing.T, *restore.Options){
		"one job":          func(_ *testing.T, o *restore.Options) { o.Load.Jobs = 1 },
		"one transaction":  func(_ *testing.T, o *restore.Options) { o.Load.Jobs, o.Statements.SingleTransaction = 1, true },
		"transaction size": func(_ *testing.T, o *restore.Options) { o.Load.Jobs, o.Statements.TransactionSize = 1, 3 },
		"plain SQL":        func(t *testing.T, o *restore.Options) { o.Source.Path = source.dump(t, "-Fp") },
		"plain SQL in a pipe": func(t *testing.T, o *restore.Options) {
			o.Source = restore.Source{Reader: pipeFrom(t, source.dump(t, "-Fp"))}
		},
	} {
		parallel(t, name, func(t *testing.T) {
			db := newDatabase(t, source.server)
			o := validatingLater(t, optionsInto(db, source.dump(t), fourJobs))
			change(t, &o)
			wantLeft(t, mustSucceed(t, o), o, 4)
			db.want(t, keysNotValid, "4")
			if _, err := db.server.Exec(db.name, "INSERT INTO ray1 VALUES (0)"); err == nil {
				t.Error("the key does not hold for a new row")
			}
			db.runFile(t, o)
			db.runFile(t, o)
			db.mustEqualSource(t, source)
		})
	}
}

func TestTheFileIsWholeAfterAResume(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, starOfKeys+"CREATE MATERIALIZED VIEW last AS SELECT 1")
	for _, format := range []string{"-Fc", "-Fp"} {
		db := newDatabase(t, source.server)
		o := validatingLater(t, resumable(db.url(), source.dump(t, format), ""))
		ctx, cancel := context.WithCancel(t.Context())
		_, err := restore.Run(ctx, onMessage(o, "creating MATERIALIZED VIEW DATA", func() {
			await(t, func() bool { return db.exec(t, keysNotValid) == "4" })
			cancel()
		}))
		cancel()
		if sql, _ := os.ReadFile(o.Load.ValidateLater); err == nil || strings.Count(string(sql), "VALIDATE CONSTRAINT") != 4 {
			t.Fatalf("%s: the interrupted run gave %v, and left:\n%s", format, err, sql)
		}

		without := o
		without.Load.ValidateLater = ""
		wantRefusal(t, without, "different options")
		if _, err := restore.DryRun(t.Context(), o, true); err != nil {
			t.Errorf("%s: a dry run with the same options: %v", format, err)
		}

		o = validatingLater(t, o) // the first file may be on another machine
		o.Load.Jobs = 1
		wantLeft(t, mustSucceed(t, o), o, 4)
		db.runFile(t, o)
		db.mustEqualSource(t, source)
	}
}

func TestTheFileNamesWhatTheTargetHasLeft(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, starOfKeys)
	db := newDatabase(t, source.server, startingState(t, source, "--section=pre-data --section=data", "ALTER TABLE ray2 DROP id"))
	o := validatingLater(t, optionsInto(db, source.dump(t, "--section=post-data"), fourJobs))
	wantLeft(t, mustRun(t, o), o, 3)
	// Now every key exists already, and is still to be validated.
	wantLeft(t, mustRun(t, o), o, 3)
	db.runFile(t, o)
	wantLeft(t, mustRun(t, o), o, 0)

	o = validatingLater(t, optionsInto(newDatabase(t, source.server), source.dump(t, "--section=pre-data"), oneJob))
	wantLeft(t, mustSucceed(t, o), o, 0)
}

func TestTheFileKeepsTheArchivesEncoding(t *testing.T) {
	t.Parallel()
	// In SJIS the second byte of this character is a backslash.
	source := newDatabase(t, sharedServer(t, installed), "TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'")
	source.exec(t, hubTable+`CREATE TABLE U&"\8868" (id int CONSTRAINT U&"\8868" REFERENCES hub)`)
	db := newDatabase(t, source.server, "TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'")
	o := validatingLater(t, optionsInto(db, source.dump(t, "--encoding=SJIS"), oneJob))
	if left := mustSucceed(t, o).Unvalidated.Keys; len(left) != 1 || left[0].Name != "表 表" {
		t.Errorf("left: %+v", left)
	}
	db.runFile(t, o)
	db.mustEqualSource(t, source)
}

func TestAKeyUnderForcedRowSecurityIsValidatedNow(t *testing.T) {
	t.Parallel()
	role := uniqueName("owner")
	source := sourceOf(t, starOfKeys+fmt.Sprintf("CREATE ROLE %s; ALTER TABLE ray3 ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", role))
	db := newDatabase(t, source.server, "OWNER", role)
	o := validatingLater(t, optionsInto(db, source.dump(t), fourJobs))
	o.Statements.Role, o.Statements.NoOwner = role, true
	warnings := warningsOf(&o)
	wantLeft(t, mustSucceed(t, o), o, 3)
	if len(*warnings) != 1 || !strings.Contains((*warnings)[0], "FORCE ROW LEVEL SECURITY") {
		t.Errorf("warnings: %q", *warnings)
	}
	db.runFile(t, o)
	db.want(t, keysNotValid, "0")
}

func TestValidateLaterRefusesBeforeAnyChange(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, starOfKeys)
	db := newDatabase(t, source.server)
	o := optionsInto(db, source.dump(t), oneJob)
	o.Load.ValidateLater = o.Source.Path
	wantRefusal(t, o, "is not replaced")
	if _, err := restore.DryRun(t.Context(), o, false); err == nil {
		t.Error("a dry run does not refuse the file")
	}
	o = validatingLater(t, optionsInto(db, source.dump(t, "-Fp", "--create"), oneJob))
	o.Statements.Create = true
	wantRefusal(t, o, "--validate-later works in the database of -d")
	db.want(t, "SELECT count(*) FROM pg_class WHERE oid >= 16384", "0")
}

// Both extensions are imitated, as far as the keys are concerned.
func TestValidatingLaterUnderCitusAndTimescale(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, `CREATE SCHEMA _timescaledb_catalog; CREATE TABLE _timescaledb_catalog.hypertable ();
		CREATE TABLE device (id int PRIMARY KEY); CREATE TABLE reading (device int REFERENCES device);
		CREATE TABLE chunk (FOREIGN KEY (device) REFERENCES device) INHERITS (reading); CREATE TABLE review (device int REFERENCES device)`)
	db := newDatabase(t, source.server)
	o := validatingLater(t, optionsInto(db, source.dump(t), splitUp))
	// Citus puts a new table in the place of one that gets a key to a reference table.
	o.Hooks.BeforeData = saveScript(t, `CREATE FUNCTION replace_table() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		IF to_regclass('public.shard') IS NULL AND EXISTS (SELECT FROM pg_constraint WHERE conname = 'review_device_fkey') THEN
			ALTER TABLE public.review RENAME TO shard;
			CREATE TABLE public.review (device int);
			ALTER TABLE public.review ADD CONSTRAINT review_device_fkey FOREIGN KEY (device) REFERENCES public.device NOT VALID;
		END IF; END $$;
		CREATE EVENT TRIGGER replacing ON ddl_command_end EXECUTE FUNCTION replace_table()`)
	wantLeft(t, mustSucceed(t, o), o, 1)
	db.runFile(t, o)
	db.want(t, "SELECT conrelid::regclass FROM pg_constraint WHERE contype = 'f' AND NOT convalidated", "shard")
}
