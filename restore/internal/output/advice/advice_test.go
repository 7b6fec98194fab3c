package advice

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/run/journal"
	"github.com/pgrush/pgrush/restore/internal/server/ledger"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func entry(id int, k kind.Kind, name, defn string, needs ...int) *selection.Item {
	e := &archive.Entry{DumpID: id, Desc: k.String(), Tag: name, Defn: defn, DropStmt: "DROP", Dependencies: needs}
	e.Owner.String = "app"
	if k != kind.Schema && k != kind.Database && k != kind.Extension {
		e.Namespace.String = "public"
	}
	return &selection.Item{Entry: e, Kind: k, Schema: true}
}

var (
	table      = entry(1, kind.Table, "t", "")
	data       = entry(2, kind.TableData, "t", "", 1)
	database   = entry(3, kind.Database, "shop", "")
	function   = entry(4, kind.Function, "f(integer)", "")
	broken     = entry(5, kind.Type, "broken", "")
	unselected = &selection.Item{Entry: entry(6, kind.Type, "left_out", "").Entry, Kind: kind.Type}
	grant      = entry(7, kind.ACL, "TABLE t", "")
	comment    = entry(8, kind.Comment, "TABLE t", "")
	policy     = entry(9, kind.Policy, "t p", "")
	index      = entry(10, kind.Index, "i", "CREATE UNIQUE INDEX i ON public.t USING btree (lower(a) DESC) WHERE (b > 0);\n")
	key        = entry(11, kind.FKConstraint, "t k", "ALTER TABLE ONLY public.t\n    ADD CONSTRAINT k FOREIGN KEY (a, \"B\") REFERENCES public.t(c, d);\n")
)

func failing(step ledger.Kind, it *selection.Item, undefined bool, failures ...diag.Failure) journal.Outcome {
	return journal.Outcome{Key: ledger.Key{Kind: step, DumpID: it.DumpID}, Item: it, Undefined: undefined, Failures: failures}
}

func creating(it *selection.Item, state, message string) journal.Outcome {
	return failing(ledger.Defined, it, true, diag.Failure{SQLState: state, Message: message})
}

func owning(state, message string) journal.Outcome {
	return failing(ledger.Defined, table, false, diag.Failure{SQLState: state, Message: message})
}

func dropping(it *selection.Item, state string) journal.Outcome {
	return failing(ledger.Dropped, it, false, diag.Failure{SQLState: state})
}

func loading(f diag.Failure) journal.Outcome {
	f.DataLost = true
	return failing(ledger.Loaded, data, false, f)
}

// samples holds failures by the rule that must fit them, with a part of what it must say when no option is given.
var samples = []struct {
	rule string
	step journal.Outcome
	want string
}{
	{"nothing to drop", dropping(table, undefinedTable), "pass --if-exists"},
	{"drop is blocked", dropping(table, dependentObjects), "empty database"},
	{"database is in use", dropping(database, objectInUse), "such as postgres"},
	{"role is missing", owning(undefinedObject, `role "app" does not exist`), "create it, or pass --no-owner"},
	{"role is missing", creating(grant, undefinedObject, `role "app" does not exist`), "create it, or pass --no-privileges"},
	{"tablespace is missing", failing(ledger.Defined, table, false, diag.Failure{
		SQLState: invalidParameterValue, Message: `invalid value for parameter "default_tablespace": "ssd"`, Detail: `Tablespace "ssd" does not exist.`,
	}), "--no-tablespaces"},
	{"extension is not installed", creating(entry(20, kind.Extension, "vector", ""), featureNotSupported, ""), "extension vector is not available"},
	{"locale is missing", creating(database, "42809", `invalid LC_COLLATE locale name: "en.1252"`), "install it"},
	{"statistics are too new", creating(entry(20, kind.StatisticsData, "t", ""), undefinedFunction, ""), "--no-statistics"},
	{"array function changed in 14", creating(entry(20, kind.Aggregate, "a(anyelement)", "CREATE AGGREGATE a(anyelement) (\n    STYPE = anyarray,\n    INITCOND = 'anyarray'\n);\n"),
		undefinedFunction, "function array_append(anyarray, anyelement) does not exist"),
		"CREATE AGGREGATE a(anycompatible) ( STYPE = anycompatiblearray, INITCOND = 'anyarray' )"},
	{"needs what failed", creating(entry(20, kind.View, "v", "", 5), undefinedObject, ""), "TYPE public.broken could not be created"},
	{"needs what failed", creating(table, undefinedObject, `type "public.broken[]" does not exist`), "TYPE public.broken could not be created"},
	{"function needs a search_path", loading(diag.Failure{
		SQLState: undefinedTable, Message: `relation "t" does not exist`, Context: "PL/pgSQL function public.f(integer) line 1 at RETURN\nCOPY t, line 1",
	}), "ALTER FUNCTION public.f(integer) SET search_path = public"},
	{"schema is missing", creating(table, invalidSchemaName, `schema "My App" does not exist`), `CREATE SCHEMA "My App"`},
	{"needs what was not selected", creating(table, undefinedObject, `type "public.left_out" does not exist`), "TYPE public.left_out is missing, and was not selected"},
	{"needs what the archive lacks", creating(table, undefinedObject, `type "public.hstore" does not exist`), "CREATE EXTENSION hstore"},
	{"schema public exists", creating(entry(20, kind.Schema, "public", ""), duplicateSchema, ""), "harmless"},
	{"was not dropped", creating(function, duplicateFunction, ""), "could not be dropped"},
	{"database exists", creating(database, duplicateDatabase, ""), "--clean"},
	{"object exists", creating(table, duplicateTable, ""), "--no-data-for-failed-tables"},
	{"triggers need a superuser", failing(ledger.Loaded, data, false, diag.Failure{SQLState: insufficientPrivilege, Message: `permission denied: "RI_1" is a system trigger`}), "superuser"},
	{"row security applies", loading(diag.Failure{SQLState: insufficientPrivilege, Message: `query would be affected by row-level security policy for table "t"`}), "BYPASSRLS"},
	{"schema is closed", creating(table, insufficientPrivilege, "permission denied for schema public"), "GRANT USAGE, CREATE ON SCHEMA public"},
	{"permission is denied", creating(comment, insufficientPrivilege, "must be owner of extension pg_trgm"), "--no-comments"},
	{"owner cannot be had", owning(insufficientPrivilege, `must be able to SET ROLE "app"`), "--no-owner, or run GRANT app TO CURRENT_USER"},
	{"extension is another's", failing(ledger.Dropped, table, false, diag.Failure{SQLState: insufficientPrivilege, Message: "must be owner of extension My ext"}),
		`--exclude-extension='"My ext"'`},
	{"grantor may not grant", failing(ledger.Defined, policy, true, diag.Failure{SQLState: insufficientPrivilege, Command: "GRANT a TO b GRANTED BY ops;"}), "without its GRANTED BY ops"},
	{"function is not immutable", creating(index, invalidObjectDefinition, "functions in index expression must be marked IMMUTABLE"), "must be marked"},
	{"load meets a generated column", loading(diag.Failure{SQLState: generatedAlways}), "--on-conflict-do-nothing"},
	{"load meets a duplicate", loading(diag.Failure{SQLState: uniqueViolation}), "--on-conflict-do-nothing"},
	{"load breaks a foreign key", loading(diag.Failure{SQLState: foreignKeyViolation}), "referenced rows"},
	{"index meets duplicates", failing(ledger.Defined, index, true, diag.Failure{SQLState: uniqueViolation, Detail: "Key (lower(a))=(x) is duplicated."}),
		"SELECT lower(a), count(*) FROM public.t WHERE (lower(a)) IS NOT NULL AND (b > 0) GROUP BY lower(a) HAVING count(*) > 1"},
	{"foreign key meets orphans", creating(key, foreignKeyViolation, ""), `WHERE (p.c, p.d) = (c.a, c."B"))`},
	{"/dev/shm is full", creating(index, diskFull, `could not resize shared memory segment "/PostgreSQL.1" to 265 bytes: No space left on device`), "--shm-size"},
	{"disk is full", loading(diag.Failure{SQLState: diskFull}), "free some space"},
	{"lock table is full", failing(ledger.Defined, table, true, diag.Failure{SQLState: outOfMemory, Hint: `You might need to increase "max_locks_per_transaction".`}), "raise max_locks"},
	{"memory is short", creating(index, outOfMemory, "out of memory"), "maintenance_work_mem"},
}

// runWith returns a run in which, besides the step, a type could not be created, a function
// could not be dropped, and a table that held rows got more.
func runWith(given Given, step journal.Outcome) *Run {
	return New(Input{
		Given: given, Jobs: 1, Archive: []*selection.Item{table, data, function, broken, unselected},
		Results: journal.Results{
			Entries: []journal.Outcome{{Item: data, Rows: 1}},
			Failed:  []journal.Outcome{dropping(function, dependentObjects), creating(broken, "42601", ""), step},
		},
		Findings: preflight.Findings{
			Occupied: map[sqltext.Name]bool{{Schema: "public", Name: "t"}: true},
			Problems: []preflight.Problem{{Topic: preflight.MissingExtension, Name: "hstore", Cure: "run CREATE EXTENSION hstore"}},
		},
	})
}

func TestEveryRuleHasASampleThatItExplains(t *testing.T) {
	sampled := map[string]bool{}
	for _, s := range samples {
		r := runWith(nil, s.step)
		f, d := r.failureAt(&s.step, 0), r.Diagnose(&s.step, 0)
		i := slices.IndexFunc(rules, func(rule rule) bool { return rule.fits(r, f) })
		if i < 0 || rules[i].name != s.rule || !strings.Contains(d.Cause+"; "+d.Cure, s.want) {
			t.Errorf("%s: rule %d says %+v, want %q", s.rule, i, d, s.want)
		}
		sampled[s.rule] = true
	}
	for _, rule := range rules {
		if !sampled[rule.name] {
			t.Errorf("%q has no sample", rule.name)
		}
	}
}

var options = strings.Fields(`--no-schema --no-data --no-statistics --section --table --use-list --no-privileges --no-comments
	--no-security-labels --clean --if-exists --create --no-owner --no-tablespaces --disable-triggers --single-transaction
	--transaction-size --exit-on-error --no-data-for-failed-tables --resume --swap
	--with-dependents --into-schema --map-role --where --on-conflict-do-nothing --search-path`)

var (
	optionName  = regexp.MustCompile(`--[a-z-]+`)
	destructive = regexp.MustCompile(`--clean|\bdrop |DROP`)
	emptying    = regexp.MustCompile(`TRUNCATE|DELETE|\bempty the|remove them`)
)

func checkPromises(t *testing.T, given Given, advice string) {
	t.Helper()
	for _, at := range optionName.FindAllStringIndex(advice, -1) {
		option := advice[at[0]:at[1]]
		if option != "--shm-size" && option != "--exclude-extension" && !slices.Contains(options, option) {
			t.Fatalf("%q names %s: add it to options", advice, option)
		}
		if takenAway := strings.HasSuffix(advice[:at[0]], "leave out "); given[option] != takenAway {
			t.Fatalf("%q does not fit %v", advice, given)
		}
	}
	if strings.Contains(advice, "--clean") && (given["--table"] || given["--use-list"] || given["--no-data"]) {
		t.Fatalf("%q would drop more than %v brings back", advice, given)
	}
	if emptying.MatchString(advice) {
		t.Fatalf("%q would cost a live table its newer rows", advice)
	}
	if destructive.MatchString(advice) && !strings.Contains(advice, "destroys") {
		t.Fatalf("%q does not say that it destroys data", advice)
	}
}

func TestAdviceKeepsItsPromisesUnderAnyOptions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	coin := func() bool { return random.IntN(2) == 0 }
	for range 1000 {
		given, share := Given{}, random.Float64()
		for _, option := range options {
			if random.Float64() < share*share {
				given[option] = true
			}
		}
		given["--clean"] = given.any("--clean", "--if-exists")
		for _, s := range samples {
			checkPromises(t, given, runWith(given, s.step).Diagnose(&s.step, 0).Cure)
		}
		checkPromises(t, given, Next(given, Ending{Stopped: coin(), Interrupted: coin(), Began: coin(), LackedResources: coin(), IntoExistingTables: coin()}))
	}
}

func TestACureMayAskForAnotherValueOfAGivenOption(t *testing.T) {
	step := creating(table, undefinedObject, `type "public.hstore" does not exist`)
	for _, option := range []string{"--encoding", "--sql-before", "--sql-before-data", "--sql-after", "--from-database", "--no-precheck"} {
		r, want := runWith(Given{option: true}, step), "try it with "+option
		r.in.Findings.Problems[0].Cure = want
		if got := r.Diagnose(&step, 0).Cure; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestANameThatLooksLikeAnOptionKeepsItsCure(t *testing.T) {
	step := creating(table, invalidSchemaName, `schema "app--clean" does not exist`)
	if got := runWith(Given{"--clean": true}, step).Diagnose(&step, 0).Cure; !strings.Contains(got, `CREATE SCHEMA "app--clean"`) {
		t.Errorf("got %q", got)
	}
}

func TestPlainSQLIsNotOfferedCleanOrCreate(t *testing.T) {
	for _, s := range samples {
		got := runWith(Given{PlainSQL: true, "--create": true}, s.step).Diagnose(&s.step, 0).Cure
		if strings.Contains(got, "--clean") || strings.Contains(got, "--create") {
			t.Errorf("%s: got %q", s.rule, got)
		}
	}
}

func TestALoneFailureBlamesNoOther(t *testing.T) {
	for _, s := range samples {
		r := New(Input{Archive: []*selection.Item{table, data, function, broken}, Results: journal.Results{Failed: []journal.Outcome{s.step}}})
		if d := r.Diagnose(&s.step, 0); strings.Contains(d.Cause, "could not be") {
			t.Errorf("%s: %+v", s.rule, d)
		}
	}
}

func TestAnUnknownErrorGetsNoCure(t *testing.T) {
	step := creating(table, "XX000", "odd")
	if d := runWith(nil, step).Diagnose(&step, 0); d.Cause != "odd" || d.Cure != "" {
		t.Errorf("got %+v", d)
	}
}

func TestClassesNeedNoStatement(t *testing.T) {
	denied := diag.Failure{SQLState: insufficientPrivilege}
	written := entry(20, kind.Unknown, "", "")
	written.Text = &psql.Text{Statements: []psql.Statement{
		{Line: 1, SQL: "CREATE TABLE t ();"}, {Line: 2, SQL: "alter table t owner to a;"}, {Line: 3, SQL: "REVOKE ALL ON t FROM a;"},
		{Line: 4, SQL: "COMMENT ON TABLE t IS 'OWNER TO';"}, {Line: 5, SQL: "ALTER TABLE t ENABLE ROW LEVEL SECURITY;"}, {Line: 6, SQL: "UPDATE t SET a = 1;"},
	}}
	var byLine []diag.Failure
	for _, s := range written.Text.Statements {
		byLine = append(byLine, diag.Failure{Line: s.Line})
	}
	for want, steps := range map[string][]journal.Outcome{
		"data":          {loading(denied), creating(entry(20, kind.SequenceSet, "s", ""), "", ""), creating(entry(20, kind.MaterializedViewData, "m", ""), "", "")},
		"schema":        {creating(table, "", ""), creating(index, "", ""), dropping(policy, ""), {Failures: []diag.Failure{denied}}},
		"access":        {owning("", ""), creating(grant, "", ""), creating(policy, "", ""), creating(entry(20, kind.RowSecurity, "t", ""), "", "")},
		"comment":       {creating(comment, "", "")},
		"schema access": {failing(ledger.Defined, table, true, denied, denied)},
		"data access":   {failing(ledger.Defined, entry(20, kind.BlobMetadata, "1", ""), true, diag.Failure{SQLState: uniqueViolation}, denied)},

		"schema access access comment access data": {failing(ledger.Defined, written, true, byLine...)},
	} {
		for _, step := range steps {
			var got []string
			for i := range step.Failures {
				got = append(got, string(runWith(nil, step).Diagnose(&step, i).Class))
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%+v: got %v, want %s", step, got, want)
			}
		}
	}
}

func TestNextFitsTheEnding(t *testing.T) {
	signalled, cutOff := Ending{Interrupted: true, Began: true}, Ending{Stopped: true, Began: true}
	for _, c := range []struct {
		option string
		end    Ending
		want   string
	}{
		{"", signalled, "--clean --if-exists"},
		{"--clean", signalled, "Add --if-exists"},
		{"--no-schema", Ending{Interrupted: true, IntoExistingTables: true}, "add the loaded rows again"},
		{"--single-transaction", signalled, "changes nothing"},
		{"", cutOff, "partly restored"},
		{"--resume", cutOff, "Remove the cause"},
		{"--resume", Ending{Began: true, LackedResources: true}, "Remove the cause"},
		{"--resume", Ending{Began: true}, ""},
		{"--single-transaction", cutOff, ""},
		{"", Ending{Stopped: true}, ""},
	} {
		if got := Next(Given{c.option: true}, c.end); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s %+v: got %q, want %q", c.option, c.end, got, c.want)
		}
	}
}
