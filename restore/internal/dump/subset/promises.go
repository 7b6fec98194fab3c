package subset

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pgrush/pgrush/restore/internal/dump/objects"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Promises checks SQL that is none of pg_dump's entries against the options that leave something out.
//
// What such SQL does cannot be known, so it is judged by its words, also those in its strings and in the
// routines and views that it names. That errs towards a refusal.
type Promises struct {
	Dialect sqltext.Dialect
	Select  selection.Options
	NoOwner bool
	// Where says that only some rows are wanted.
	Where bool
	// Exclusion is nil without one.
	Exclusion *Exclusion
	// IsMasked tells the words that may name a masked table. It is nil without masks.
	IsMasked func(word string) bool

	bodies map[string][]string
	views  objects.Set
	known  map[string]reach
}

// reach is what some SQL may do.
type reach struct {
	// broken is a promise that it breaks in any case, and emptied one that it breaks if it adds rows.
	broken, emptied string
	// masked is a masked table that it names.
	masked string

	addsRows, changesRows, dynamic bool
}

func (r reach) with(other reach) reach {
	return reach{
		cmp.Or(r.broken, other.broken), cmp.Or(r.emptied, other.emptied), cmp.Or(r.masked, other.masked),
		r.addsRows || other.addsRows, r.changesRows || other.changesRows, r.dynamic || other.dynamic,
	}
}

// class is a sort of statement that an option leaves out. One of its phrases shows it.
type class struct {
	isLeftOut bool
	option    string
	phrases   [][]string
}

func (p *Promises) classes() []class {
	s := &p.Select
	return slices.DeleteFunc([]class{
		{p.NoOwner, "-O (--no-owner)", [][]string{{"owner", "to"}, {"reassign", "owned"}, {"schema", anyWords, "authorization"}}},
		{s.NoPrivileges, "-x (--no-privileges)", [][]string{{"grant", anyWords, "on"}, {"revoke", anyWords, "on"}}},
		{s.NoComments, "--no-comments", [][]string{{"comment", "on"}}},
		{s.NoSecurityLabels, "--no-security-labels", [][]string{{"security", "label"}}},
		{s.NoPolicies, "--no-policies", [][]string{{"create", "policy"}, {"alter", "policy"}, {"enable", "row", "level"}}},
		{s.NoPublications, "--no-publications", [][]string{{"create", "publication"}, {"alter", "publication"}}},
		{s.NoSubscriptions, "--no-subscriptions", [][]string{{"create", "subscription"}, {"alter", "subscription"}}},
		{s.NoStatistics, "--no-statistics", [][]string{{"pg_restore_relation_stats"}, {"pg_restore_attribute_stats"}, {"pg_restore_extended_stats"}}},
	}, func(c class) bool { return !c.isLeftOut })
}

// idleVerbs start the statements that change no object and no row.
var idleVerbs = []string{"", "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "set", "reset", "analyze", "vacuum", "checkpoint"}

// anyWords stands for any number of words in a phrase.
const anyWords = ""

// rowPhrases show SQL that may add rows or their statistics, or open another way for them into a table.
var rowPhrases = [][]string{
	{"into"}, {"copy"}, {"setval"}, {"refresh"}, {"rename"}, {"attach"}, {"inherit"}, {"pg_restore_relation_stats"}, {"pg_restore_attribute_stats"},
	{"create", anyWords, "table", anyWords, "as"}, {"create", anyWords, "view"},
}

// Any reports whether there is a promise to keep.
func (p *Promises) Any() bool { return len(p.classes()) > 0 || p.spareTables() != "" }

// spareTables names an option that leaves out tables or rows, if there is one.
func (p *Promises) spareTables() string {
	switch {
	case p.Exclusion != nil:
		return "the exclusions"
	case len(p.Select.ExcludeSchemas) > 0:
		return "-N (--exclude-schema)"
	case p.Where:
		return "--where"
	case p.IsMasked != nil:
		return "the masks"
	}
	return ""
}

// Define notes the SQL of a routine or a view, which runs when other SQL names it.
func (p *Promises) Define(name, sql string) {
	if p.bodies == nil {
		p.bodies = map[string][]string{}
	}
	p.bodies[name] = append(p.bodies[name], sql)
	p.known = nil
}

// DefineView is Define for a view.
func (p *Promises) DefineView(name sqltext.Name, sql string) {
	if p.views == nil {
		p.views = objects.Set{}
	}
	p.views[name] = true
	p.Define(name.Name, sql)
}

// Check refuses a statement that may break a promise.
func (p *Promises) Check(statement psql.Statement) error {
	verb := stmt.Verb(p.Dialect, statement.SQL)
	if slices.Contains(idleVerbs, verb) {
		return nil
	}
	runsCode := !slices.Contains([]string{"alter", "drop", "grant", "revoke", "comment"}, verb)
	r := p.reachOf(statement.SQL, runsCode)
	for m := range stmt.Mentions(p.Dialect, statement.SQL) {
		r = r.with(p.reachOfTable(m.Name))
	}
	if schema, found := p.excludedOnPath(statement.Settings); found {
		r = r.with(p.reachOfWord(schema, false))
	}
	return p.judge(statement.Line, r)
}

// CheckClasses is Check for a statement whose object the options have let pass.
func (p *Promises) CheckClasses(statement psql.Statement) error {
	if statement.Purpose == psql.SetsOwner {
		return nil
	}
	return p.judge(statement.Line, reach{broken: p.classOf(stmt.Outline(p.Dialect, statement.SQL))})
}

// CheckView is Check for rows that go into a relation which the options have let pass. It may be a view of one that they have not.
func (p *Promises) CheckView(line int64, name sqltext.Name) error {
	if !p.views[name] {
		return nil
	}
	return p.judge(line, p.reachOfBodies(name.Name).with(reach{addsRows: true}))
}

// RefuseUnseen is for SQL that cannot be checked.
func (p *Promises) RefuseUnseen(line int64) error {
	option := p.spareTables()
	if option == "" {
		option = p.classes()[0].option
	}
	return p.judge(line, reach{broken: "is too long to be checked against " + option})
}

func (p *Promises) judge(line int64, r reach) error {
	cause := r.broken
	switch {
	case cause != "":
	case r.addsRows && r.emptied != "":
		cause = r.emptied
	case (r.addsRows || r.changesRows) && r.masked != "":
		cause = "may put unmasked values into " + r.masked
	case r.addsRows && p.Where:
		cause = "may add rows that --where cannot pick from"
	case r.dynamic && p.spareTables() != "":
		cause = "builds statements as it runs, which cannot be checked against " + p.spareTables()
	default:
		return nil
	}
	return psql.Refusef(line, "this SQL is not as pg_dump writes it, and %s; remove it from the script, or leave it out with -L", cause)
}

func (p *Promises) classOf(words []string) string {
	for _, c := range p.classes() {
		if hasPhrase(words, c.phrases) {
			return "may do what " + c.option + " leaves out"
		}
	}
	return ""
}

func (p *Promises) reachOf(sql string, runsCode bool) reach {
	words := slices.Collect(stmt.Words(p.Dialect, sql))
	r := reach{broken: p.classOf(words), addsRows: hasPhrase(words, rowPhrases), dynamic: runsCode && buildsStatements(words)}
	r.changesRows = hasPhrase(words, [][]string{{"update", anyWords, "set"}})
	namesExtension := p.Exclusion != nil && slices.Contains(words, "extension")
	for _, word := range words {
		r = r.with(p.reachOfWord(word, runsCode))
		if namesExtension && p.Exclusion.matches(p.Exclusion.patterns.Extensions, sqltext.Name{Name: word}) {
			r = r.with(reach{broken: "names the excluded extension " + p.quote(word)})
		}
	}
	return r
}

// buildsStatements looks for PL/pgSQL's EXECUTE. A trigger, a grant and a prepared statement have that word too.
func buildsStatements(words []string) bool {
	for i, word := range words {
		if word == "execute" && i > 0 && (i+1 == len(words) || !slices.Contains([]string{"function", "procedure", "on"}, words[i+1])) {
			return true
		}
	}
	return false
}

func (p *Promises) reachOfWord(word string, runsCode bool) (r reach) {
	if slices.Contains(p.Select.ExcludeSchemas, word) {
		r.broken = "may reach into the excluded schema " + p.quote(word)
	}
	if p.IsMasked != nil && p.IsMasked(word) {
		r.masked = p.quote(word)
	}
	if p.Exclusion != nil {
		for _, name := range p.Exclusion.byBareName[word] {
			r = r.with(p.reachOfTable(name))
		}
	}
	if runsCode {
		r = r.with(p.reachOfBodies(word))
	}
	return r
}

func (p *Promises) reachOfTable(name sqltext.Name) (r reach) {
	switch x := p.Exclusion; {
	case x == nil:
	case x.Tables[name] || x.matches(x.patterns.Tables, name):
		r.broken = "names the excluded " + x.ix.Quote(name)
	case x.emptied[name] || x.matches(x.patterns.Data, name) || x.fateOf(name).loses:
		r.emptied = "may add excluded rows to " + x.ix.Quote(name)
	}
	return r
}

// reachOfBodies gathers all that the routines and views of a name lead to.
func (p *Promises) reachOfBodies(name string) reach {
	r, known := p.known[name]
	if known || len(p.bodies[name]) == 0 {
		return r
	}
	if p.known == nil {
		p.known = map[string]reach{}
	}
	p.known[name] = r // which ends a recursion
	for _, sql := range p.bodies[name] {
		r = r.with(p.reachOf(stmt.AfterCreate(p.Dialect, sql), true))
	}
	p.known[name] = r
	return r
}

// excludedOnPath returns an excluded schema that a name without one may be in.
func (p *Promises) excludedOnPath(settings *psql.Settings) (string, bool) {
	path := []string{"public"}
	if setting := settings.Find(stmt.SearchPath); setting != nil {
		path = setting.Values
	}
	i := slices.IndexFunc(path, func(schema string) bool { return slices.Contains(p.Select.ExcludeSchemas, schema) })
	if i < 0 {
		return "", false
	}
	return path[i], true
}

func (p *Promises) quote(name string) string { return strconv.Quote(p.Dialect.Encoding.ToUTF8(name)) }

func hasPhrase(words []string, phrases [][]string) bool {
	return slices.ContainsFunc(phrases, func(phrase []string) bool {
		for rest := words; len(phrase) > 0; {
			run := phrase
			if gap := slices.Index(phrase, anyWords); gap >= 0 {
				run = phrase[:gap]
			}
			for len(rest) >= len(run) && !slices.Equal(rest[:len(run)], run) {
				rest = rest[1:]
			}
			if len(rest) < len(run) {
				return false
			}
			rest, phrase = rest[len(run):], phrase[min(len(run)+1, len(phrase)):]
		}
		return true
	})
}
