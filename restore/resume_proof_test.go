package restore_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// accounts ends in two materialized views. When the second is reached, all rows are committed.
const (
	accounts = `CREATE TABLE a (v text); INSERT INTO a VALUES ('balance 100');
		CREATE TABLE b (v text); INSERT INTO b VALUES ('other 5');
		SELECT lo_from_bytea(4711, 'object 7');`
	afterAllRows = `CREATE MATERIALIZED VIEW m AS SELECT 1; CREATE MATERIALIZED VIEW n AS TABLE m;`
	lastRefresh  = `creating MATERIALIZED VIEW DATA "public.n"`
	bothAccounts = "SELECT ARRAY(TABLE a), ARRAY(TABLE b)"
	soundRows    = `{"balance 100"}|{"other 5"}`
)

// storedInGzip wraps a file in gzip without compressing it, so that a test can change a byte of a row.
func storedInGzip(t *testing.T, path string) []byte {
	t.Helper()
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	_, err := w.Write([]byte(readFile(t, path)))
	restoretest.Require(t, errors.Join(err, w.Close()))
	return packed.Bytes()
}

func withWrongBalance(content []byte) []byte {
	return bytes.Replace(content, []byte("balance 100"), []byte("balance 900"), 1)
}

func fromFile(o restore.Options, path string) restore.Options {
	o.Source = restore.Source{Path: path}
	return o
}

func throughPipe(t *testing.T, o restore.Options, path string) restore.Options {
	t.Helper()
	o.Source = restore.Source{Reader: pipeFrom(t, path)}
	return o
}

func TestResumeComparesTheFinishedData(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, accounts+afterAllRows)
	for name, flags := range map[string][]string{"archive": {"-Z0"}, "tar": {"-Ft"}, "plain": {"-Fp"}, "INSERTs": {"-Fp", "--inserts"}} {
		sampled(t, 2, name, func(t *testing.T) {
			db, dump := newDatabase(t, source.server), source.dump(t, flags...)
			o := resumed(optionsInto(db, dump, oneJob))
			stopAt(t, o, lastRefresh)
			other := edited(t, dump, "balance 100", "balance 900")
			refusedByBoth(t, fromFile(o, other), `the data of "public.a" is not what was loaded`)
			wantRefusal(t, throughPipe(t, o, other), "is not what was loaded")
			wantRefusal(t, fromFile(o, edited(t, dump, "object 7", "object 8", "6f626a6563742037", "6f626a6563742038")), "is not what was loaded")
			wantMethod(t, mustSucceed(t, throughPipe(t, o, dump)), "TABLE DATA", "a", "resumed")
			db.want(t, bothAccounts, soundRows)
		})
	}
}

func TestAPipeComparesFinishedDataThatFollowsPendingData(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, accounts+afterAllRows)
	db, dump := newDatabase(t, source.server), source.dump(t, "-Z0", "-B")
	o := resumed(optionsInto(db, dump, oneJob))
	stopAt(t, o, lastRefresh)
	// So several jobs may leave it.
	db.exec(t, "TRUNCATE a; DELETE FROM pgrush_ledger.step WHERE dump_id = (SELECT min(dump_id) FROM pgrush_ledger.step WHERE kind = 'load')")
	wantRefusal(t, throughPipe(t, o, edited(t, dump, "other 5", "other 6")), `the data of "public.b" is not what was loaded`)
	mustSucceed(t, throughPipe(t, o, dump))
	db.want(t, bothAccounts, soundRows)
}

func TestResumeComparesTheInsertsThatRan(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE t AS SELECT 'row ' || g AS v FROM generate_series(1, 300) g")
	db, dump := sourceOf(t, "CREATE TABLE t (v text UNIQUE)"), source.dump(t, "-Z0", "--inserts", "-a")
	db.exec(t, "ALTER TABLE t ADD CONSTRAINT stop CHECK (v <> 'row 200')")
	o := resumed(optionsInto(db, dump, oneJob))
	o.Load.ExitOnError = true
	wantRefusal(t, o, `"stop"`)
	db.exec(t, "ALTER TABLE t DROP CONSTRAINT stop")
	wantRefusal(t, fromFile(o, edited(t, dump, "'row 7'", "'rew 7'")), "is not what was loaded")
	mustSucceed(t, o)
	db.want(t, "SELECT count(*) FROM t", "300")
}

func TestResumeKnowsAScriptsListByItsContent(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, accounts+afterAllRows)
	db := newDatabase(t, source.server)
	o := resumed(optionsInto(db, source.dump(t, "-Fp"), oneJob))
	var whole strings.Builder
	_, err := restore.List(t.Context(), &whole, o)
	restoretest.Require(t, err)
	var lines []string
	for line := range strings.Lines(whole.String()) {
		if !strings.Contains(line, "TABLE DATA public a") {
			lines = append(lines, line)
		}
	}
	o.Select.UseList = saveScript(t, strings.Join(lines, ""))
	stopAt(t, o, lastRefresh)
	restoretest.Require(t, os.WriteFile(o.Select.UseList, []byte(whole.String()), 0o600))
	refusedByBoth(t, o, "different options")
	o.Select.UseList = saveScript(t, "; elsewhere\n"+strings.Join(lines, ""))
	mustSucceed(t, o)
	db.want(t, bothAccounts, `{}|{"other 5"}`)
}

func TestResumeFetchesNoFinishedDataThatTheServerVouchesFor(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, accounts+afterAllRows)
	for _, flags := range [][]string{{"-Z0"}, {"-Z0", "-Fd", "-B"}} {
		dump := source.dump(t, flags...)
		var tag atomic.Value
		tag.Store(`"one"`)
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			content, err := os.ReadFile(filepath.Join(dump, strings.TrimPrefix(r.URL.Path, "/dump")))
			if err != nil {
				http.NotFound(w, r)
				return
			}
			if tag.Load() != `"one"` {
				content = withWrongBalance(content)
			}
			w.Header().Set("ETag", tag.Load().(string))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		}))
		t.Cleanup(web.Close)
		o := resumed(optionsInto(newDatabase(t, source.server), web.URL+"/dump", oneJob))
		stopAt(t, o, lastRefresh)
		tag.Store(`"two"`)
		wantRefusal(t, o, "is not what was loaded")
		tag.Store(`"one"`)
		mustSucceed(t, onMessage(o, "comparing the data", func() { t.Errorf("%q: finished data was fetched", flags) }))
	}
}

// padding keeps a stream's end out of sight until its first tables are committed.
const padding = "CREATE TABLE padding AS SELECT g, repeat('x', 100) FROM generate_series(1, 20000) g;"

func withLittleMemory(o restore.Options) restore.Options {
	o.Source.IO.Memory = 1 << 20
	return o
}

func TestNoRowsStayFromAStreamWhoseChecksumFails(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, accounts+padding)
	for name, flags := range map[string][]string{"archive": {"-Z0", "-B"}, "plain": {"-Fp"}, "INSERTs": {"-Z0", "-B", "--rows-per-insert=100"}} {
		sound := storedInGzip(t, source.dump(t, flags...))
		for _, mode := range []string{"default", "no ledger", "swap"} {
			sampled(t, 2, name+", "+mode, func(t *testing.T) {
				db := newDatabase(t, source.server)
				t.Cleanup(func() { database{db.server, db.name + "_previous"}.drop(t) })
				o := optionsInto(db, saved(t, withWrongBalance(sound)), oneJob)
				o.Load.NoLedger, o.Load.Swap = mode == "no ledger", mode == "swap"
				report, err := restore.Run(t.Context(), withLittleMemory(o))
				if !errors.Is(err, restore.ErrDamaged) || report.Rows != 0 {
					t.Fatalf("got %v, and %d rows", err, report.Rows)
				}
				if mode != "swap" {
					db.want(t, bothAccounts+", (SELECT count(*) FROM padding)", "{}|{}|0")
				}
				if mode != "no ledger" {
					mustSucceed(t, throughPipe(t, resumed(o), saved(t, sound)))
					db.want(t, bothAccounts+", (SELECT count(*) FROM padding)", soundRows+"|20000")
				}
			})
		}
	}
}

func TestADamagedStreamAddsNothingToATableThatHasRows(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, accounts+padding)
	db := sourceOf(t, "CREATE TABLE a AS SELECT 'theirs' AS v; CREATE TABLE b (v text); CREATE TABLE padding (g int, repeat text)")
	o := optionsInto(db, saved(t, withWrongBalance(storedInGzip(t, source.dump(t, "-Fp", "-a", "-B")))), oneJob)
	if _, err := restore.Run(t.Context(), withLittleMemory(o)); !errors.Is(err, restore.ErrDamaged) {
		t.Errorf("got %v", err)
	}
	db.want(t, bothAccounts, "{theirs}|{}")
}

func TestResumeReloadsWhatCameFromAStreamWhoseChecksumWasNeverReached(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, accounts+padding)
	for name, flags := range map[string][]string{"archive": {"-Z0", "-B"}, "plain": {"-Fp", "-B"}} {
		sound := storedInGzip(t, source.dump(t, flags...))
		cutShort := func(t *testing.T, content []byte) (database, restore.Options) {
			db := newDatabase(t, source.server)
			o := optionsInto(db, saved(t, content[:len(content)*9/10]), oneJob)
			wantRefusal(t, withLittleMemory(o), "cut short")
			return db, fromFile(resumed(o), saved(t, sound))
		}
		sampled(t, 2, name+", sound", func(t *testing.T) {
			_, o := cutShort(t, sound)
			wantMethod(t, mustSucceed(t, o), "TABLE DATA", "a", "resumed")
		})
		sampled(t, 2, name+", damaged", func(t *testing.T) {
			db, o := cutShort(t, withWrongBalance(sound))
			mustSucceed(t, o)
			db.want(t, bothAccounts, soundRows)
		})
		sampled(t, 2, name+", damaged and written to", func(t *testing.T) {
			db, o := cutShort(t, withWrongBalance(sound))
			db.exec(t, "DELETE FROM b; INSERT INTO b VALUES ('theirs')")
			wantRefusal(t, o, "cannot be replaced without touching others")
			db.want(t, "TABLE b", "theirs")
		})
	}
}

func TestNoDatabaseOfAScriptKeepsRowsFromAStreamWhoseChecksumFails(t *testing.T) {
	t.Parallel()
	first, second := sourceOf(t, accounts), sourceOf(t, padding)
	sound := storedInGzip(t, saveScript(t, readFile(t, first.dump(t, "-Fp", "-C", "-B"))+readFile(t, second.dump(t, "-Fp", "-C"))))
	first.drop(t)
	second.drop(t)
	o := optionsInto(newDatabase(t, first.server), saved(t, withWrongBalance(sound)), oneJob)
	wantRefusal(t, withLittleMemory(o), "checksum")
	first.want(t, bothAccounts, "{}|{}")
	mustSucceed(t, fromFile(resumed(o), saved(t, sound)))
	first.want(t, bothAccounts+", ("+hasLedger+")", soundRows+"|f")
	second.want(t, "SELECT count(*) FROM padding", "20000")
}

func TestAScriptsOwnStatementsWaitForTheChecksum(t *testing.T) {
	t.Parallel()
	rest := strings.Repeat("INSERT INTO a VALUES ('"+strings.Repeat("x", 10_000)+"');\n", 200)
	for _, start := range []string{"", "BEGIN; COMMIT;\n"} {
		db := sourceOf(t, "CREATE TABLE a (v text)")
		damaged := withWrongBalance(storedInGzip(t, saveScript(t, start+"INSERT INTO a VALUES ('balance 100');\n\\echo next\n"+rest)))
		wantRefusal(t, withLittleMemory(optionsInto(db, saved(t, damaged), oneJob)), "checksum")
		db.want(t, "SELECT count(*) FROM a", "0")
	}
}
