package restore_test

import (
	"bytes"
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

const checksFirst = "checking the compressed input"

func TestACompressedPipeIsCheckedFirstIfItsRowsCouldNotBeRemoved(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, "CREATE TABLE a (v text); INSERT INTO a VALUES ('balance 100');"+padding)
	const tables = "CREATE TABLE a (v text); CREATE TABLE padding (g int, repeat text); CREATE TABLE log (v text);"
	for name, setUp := range map[string]string{
		"rows":        "INSERT INTO a VALUES ('theirs')",
		"publication": "CREATE PUBLICATION p FOR TABLE a",
		"trigger": `CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO public.log VALUES (NEW.v); RETURN NEW; END$$;
			CREATE TRIGGER note BEFORE INSERT ON a FOR EACH ROW EXECUTE FUNCTION note()`,
		"key": "ALTER TABLE a ADD UNIQUE (v); ALTER TABLE log ADD FOREIGN KEY (v) REFERENCES a (v); INSERT INTO log VALUES (NULL)",
	} {
		for _, flag := range []string{"-Z0", "-Fp"} {
			sampled(t, 3, name+flag, func(t *testing.T) {
				db, sound := sourceOf(t, tables+setUp), storedInGzip(t, source.dump(t, "-a", flag))
				o := withLittleMemory(throughPipe(t, optionsInto(db, "", oneJob), saved(t, withWrongBalance(sound))))
				if _, err := restore.Run(t.Context(), o); !errors.Is(err, restore.ErrDamaged) {
					t.Errorf("got %v", err)
				}
				const balances = "SELECT string_agg(DISTINCT v, ',') FROM (TABLE a UNION ALL TABLE log) t WHERE v LIKE 'balance%'"
				db.want(t, balances, "")
				mustSucceed(t, withLittleMemory(throughPipe(t, o, saved(t, sound))))
				db.want(t, balances, "balance 100")
				db.want(t, "SELECT count(*) FROM padding", "20000")
			})
		}
	}
}

func TestAScriptsOwnStatementsInAPipeWaitForTheChecksum(t *testing.T) {
	t.Parallel()
	rest := "\\echo next\nCOPY public.b FROM stdin;\n" + strings.Repeat(strings.Repeat("x", 10_000)+"\n", 200) + "\\.\n"
	for _, start := range []string{"INSERT INTO a VALUES ('balance 100');\n", "CREATE TABLE c AS SELECT 'balance 100';\n"} {
		db := sourceOf(t, "CREATE TABLE a AS SELECT 'theirs' AS v; CREATE TABLE b (v text)")
		damaged := saved(t, withWrongBalance(storedInGzip(t, saveScript(t, start+rest))))
		wantRefusal(t, withLittleMemory(throughPipe(t, optionsInto(db, "", oneJob), damaged)), "checksum")
		db.want(t, "SELECT v, to_regclass('c') FROM a", "theirs|")
	}
}

func TestACheckHalfwayRemovesTheRowsBeforeIt(t *testing.T) {
	t.Parallel()
	rows := "COPY public.b FROM stdin;\n" + strings.Repeat(strings.Repeat("x", 10_000)+"\n", 200) + "\\.\n"
	script := "COPY public.a FROM stdin;\nbalance 100\n\\.\n" + rows + "\\echo next\nINSERT INTO public.b VALUES (NULL);\n" + rows
	damaged := saved(t, withWrongBalance(storedInGzip(t, saveScript(t, script))))
	for _, piped := range []bool{false, true} {
		db := sourceOf(t, "CREATE TABLE a (v text); CREATE TABLE b (v text)")
		o := optionsInto(db, damaged, oneJob)
		if piped {
			o = throughPipe(t, o, damaged)
		}
		wantRefusal(t, withLittleMemory(o), "checksum")
		db.want(t, bothAccounts, "{}|{}")
	}
}

func TestACompressedPipeIsCopiedOnlyForAReason(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, twoSmallAndKey+"CREATE TABLE unfilled ();")
	for _, flag := range []string{"-Z0", "-Fp"} {
		db, packed := newDatabase(t, source.server), saved(t, storedInGzip(t, source.dump(t, flag)))
		o := onMessage(optionsInto(db, "", oneJob), checksFirst, func() { t.Errorf("%s: it was copied", flag) })
		mustSucceed(t, throughPipe(t, o, packed))
		o.Select.NoSchema, o.Select.Tables, o.Load.NoPrecheck = true, []string{"b"}, true
		mustSucceed(t, throughPipe(t, o, packed))
		db.want(t, countsOfBoth, "2|6|1")
	}
}

func TestAResumedPipeIsCheckedBeforeItsFinishedDataIsCompared(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, accounts+padding)
	db, sound := newDatabase(t, source.server), storedInGzip(t, source.dump(t, "-Z0", "-B"))
	o := optionsInto(db, saved(t, sound[:len(sound)*9/10]), oneJob)
	wantRefusal(t, withLittleMemory(o), "cut short")
	db.exec(t, "CREATE PUBLICATION p FOR TABLE a")
	checked := false
	mustSucceed(t, onMessage(throughPipe(t, resumed(o), saved(t, sound)), checksFirst, func() { checked = true }))
	if !checked {
		t.Error("the pipe was not checked")
	}
	db.want(t, bothAccounts+", (SELECT count(*) FROM padding)", soundRows+"|20000")
}

func TestBothReadingsAreOfOneDump(t *testing.T) {
	t.Parallel()
	source := sourceOf(t, accounts+padding)
	for _, flags := range [][]string{{"-Z0"}, {"-Fp", "--clean"}} {
		sound := storedInGzip(t, source.dump(t, flags...))
		damaged := withWrongBalance(sound)
		cleaning := func(path string) restore.Options {
			o := optionsInto(source, path, oneJob)
			o.Statements.Clean = true
			return withLittleMemory(o)
		}

		link := filepath.Join(t.TempDir(), "latest")
		restoretest.Require(t, os.Symlink(saved(t, damaged), link))
		move := func() { restoretest.Require(t, errors.Join(os.Remove(link), os.Symlink(saved(t, sound), link))) }
		wantRefusal(t, onMessage(cleaning(link), "wrapped in", move), "replaced between two readings")

		// Only an opening asks without a condition.
		var openings atomic.Int32
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			content, tag := damaged, `"one"`
			if asked := r.Header.Get("If-Match"); asked == `"two"` || asked == "" && openings.Add(1) > 1 {
				content, tag = sound, `"two"`
			}
			w.Header().Set("ETag", tag)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		}))
		t.Cleanup(web.Close)
		wantRefusal(t, cleaning(web.URL+"/latest"), "replaced between two readings")
		source.want(t, bothAccounts, soundRows)
	}
}
