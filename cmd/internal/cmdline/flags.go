package cmdline

import (
	"fmt"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/uring"
)

// Flag is one option.
type Flag struct {
	Short, Name string
	Alias       string // a second long name
	Arg         string // what its value is called; empty if it takes none
	Help        string
	Choices     []string // the words that a shell offers as its value
	Own         bool     // pg_restore lacks it

	// modes is where it has an effect. pg_restore's own flags are also
	// accepted wherever pg_restore accepts them.
	modes Mode
	set   setter // nil for --help and --version
}

// Label is the flag's name in messages, such as "-j/--jobs".
func (f Flag) Label() string {
	if f.Short == "" {
		return "--" + f.Name
	}
	return "-" + f.Short + "/--" + f.Name
}

// Group is a section of the help text.
type Group struct {
	Title string
	Flags []Flag
}

// Groups returns every option, in the order of the help text.
func Groups() []Group {
	return []Group{
		{"General", generalFlags()},
		{"Choosing what to restore", selectionFlags()},
		{"Restoring a part, or under other names", partialFlags()},
		{"Masking", maskFlags()},
		{"Shaping the SQL", statementFlags()},
		{"Loading", loadFlags()},
		{"Starting without a server", clusterFlags()},
		{"Running your own SQL", hookFlags()},
		{"Reading the archive", readFlags()},
		{"Connecting", connectionFlags()},
	}
}

// Flags returns the options of all groups.
func Flags() []Flag {
	var flags []Flag
	for _, g := range Groups() {
		flags = append(flags, g.Flags...)
	}
	return flags
}

// reading is the modes that open an archive and select from it.
const reading = Restore | Script | List | Verify | Compare | DryRun

// The order of these words is that of the constants they stand for.
var (
	switchWords  = []string{"auto", "on", "off"}
	backendWords = []string{"auto", "uring", "pread"}
)

func generalFlags() []Flag {
	return []Flag{
		{Short: "d", Name: "dbname", Arg: "NAME", Help: "restore into this database: a name, a URI or a keyword string", modes: Compare,
			set: store(func(p *parser) *string { return &p.Options.Target.Database })},
		{Short: "f", Name: "file", Arg: "FILE", Help: "write a script, or the listing, to FILE (- for standard output)",
			set: filled(store(func(p *parser) *string { return &p.Output }))},
		{Short: "l", Name: "list", Help: "list the archive's entries", set: present},
		{Name: "verify", Help: "check the archive's data and count its rows, without a server", Own: true, modes: Verify, set: present},
		{Name: "compare", Help: "find what differs between the archive and the database of -d, and change nothing", Own: true, modes: Compare, set: present},
		{Name: "differences", Arg: "FILE", Help: "with --compare, write the rows that differ to FILE, as JSON lines", Own: true, modes: Compare,
			set: once(func(p *parser) *string { return &p.Differences })},
		{Name: "dry-run", Help: "show the plan and change nothing; with -d, check the target too", Own: true, modes: DryRun, set: present},
		{Name: "calibrate", Help: "measure the archive's disk and suggest reading options", Own: true, modes: Calibrate, set: present},
		{Short: "F", Name: "format", Arg: "c|d|t|p", Help: "the archive's format (default: detect it)", Choices: []string{"custom", "directory", "tar", "plain"}, modes: reading,
			set: store(func(p *parser) *string { return &p.format })},
		{Short: "v", Name: "verbose", Help: "say what is being done", modes: reading,
			set: enable(func(p *parser) *bool { return &p.Options.Statements.Verbose })},
		{Name: "progress", Arg: "auto|on|off", Help: "show a restore's progress and summary (auto: on a terminal)", Choices: switchWords, Own: true, modes: Restore,
			set: choose(func(p *parser, i int) { p.Progress = Switch(i) })},
		{Name: "report", Arg: "FILE", Help: "write a JSON account of the run to FILE (- for standard output)", Own: true, modes: Restore | Script | List | Verify | Compare,
			set: filled(store(func(p *parser) *string { return &p.Report }))},
		{Name: "generate", Arg: "WHAT", Help: "print the man page (man) or completions (bash, zsh, fish)", Choices: []string{"man", "bash", "zsh", "fish"}, Own: true, modes: Generate,
			set: setDocument},
		{Short: "V", Name: "version", Help: "print the version"},
		{Short: "?", Name: "help", Help: "print the help text"},
	}
}

func selectionFlags() []Flag {
	flags := []Flag{
		{Short: "a", Name: "data-only", Help: "only the data", set: present},
		{Short: "s", Name: "schema-only", Help: "only the schema", set: present},
		{Name: "statistics-only", Help: "only the planner statistics", set: present},
		{Name: "statistics", Help: "include the planner statistics (the default)", set: present},
		{Name: "section", Arg: "SECTION", Help: "only pre-data, data or post-data; repeatable", Choices: []string{"pre-data", "data", "post-data"}, set: addSection},
		{Short: "n", Name: "schema", Arg: "NAME", Help: "only objects in this schema; repeatable",
			set: collect(func(p *parser) *[]string { return &p.Options.Select.Schemas })},
		{Short: "N", Name: "exclude-schema", Arg: "NAME", Help: "no objects in this schema; repeatable",
			set: collect(func(p *parser) *[]string { return &p.Options.Select.ExcludeSchemas })},
		{Short: "t", Name: "table", Arg: "NAME", Help: "only this table, view or sequence; repeatable",
			set: collect(func(p *parser) *[]string { return &p.Options.Select.Tables })},
		{Short: "I", Name: "index", Arg: "NAME", Help: "only this index; repeatable",
			set: collect(func(p *parser) *[]string { return &p.Options.Select.Indexes })},
		{Short: "P", Name: "function", Arg: "NAME(ARGS)", Help: "only this function; repeatable",
			set: collect(func(p *parser) *[]string { return &p.Options.Select.Functions })},
		{Short: "T", Name: "trigger", Arg: "NAME", Help: "only this trigger, named as in the listing; repeatable",
			set: collect(func(p *parser) *[]string { return &p.Options.Select.Triggers })},
		{Name: "filter", Arg: "FILE", Help: "read include and exclude lines from FILE (- for standard input)", set: addFilter},
		{Short: "L", Name: "use-list", Arg: "FILE", Help: "pick and order entries by an edited listing",
			set: filled(store(func(p *parser) *string { return &p.Options.Select.UseList }))},
		{Name: "from-database", Arg: "NAME", Help: "only this database of pg_dumpall's output, restored into the one that -d names", Own: true, modes: reading,
			set: filled(store(func(p *parser) *string { return &p.Options.Select.FromDatabase }))},
		{Name: "strict-names", Help: "fail if a name given above matches nothing",
			set: enable(func(p *parser) *bool { return &p.Options.Select.StrictNames })},
		{Short: "x", Name: "no-privileges", Alias: "no-acl", Help: "skip grants and revokes",
			set: enable(func(p *parser) *bool { return &p.Options.Select.NoPrivileges })},
		{Name: "no-comments", Help: "skip comments",
			set: enable(func(p *parser) *bool { return &p.Options.Select.NoComments })},
		{Name: "no-data", Help: "skip the data", set: present},
		{Name: "no-policies", Help: "skip row security policies",
			set: enable(func(p *parser) *bool { return &p.Options.Select.NoPolicies })},
		{Name: "no-publications", Help: "skip publications",
			set: enable(func(p *parser) *bool { return &p.Options.Select.NoPublications })},
		{Name: "no-schema", Help: "skip the schema", set: present},
		{Name: "no-security-labels", Help: "skip security labels",
			set: enable(func(p *parser) *bool { return &p.Options.Select.NoSecurityLabels })},
		{Name: "no-statistics", Help: "skip the planner statistics", set: present},
		{Name: "no-subscriptions", Help: "skip subscriptions",
			set: enable(func(p *parser) *bool { return &p.Options.Select.NoSubscriptions })},
	}
	for i := range flags {
		flags[i].modes = reading
	}
	return flags
}

func statementFlags() []Flag {
	return []Flag{
		{Short: "c", Name: "clean", Help: "drop objects before creating them",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.Clean })},
		{Name: "if-exists", Help: "with -c, let objects be missing",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.IfExists })},
		{Short: "C", Name: "create", Help: "create the archive's database and restore into it",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.Create })},
		{Short: "O", Name: "no-owner", Help: "leave objects owned by the restoring user",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.NoOwner })},
		{Name: "use-set-session-authorization", Help: "create each object as its owner, without ALTER OWNER",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.UseSetSessionAuthorization })},
		{Name: "no-tablespaces", Help: "put everything in the default tablespace",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.NoTablespaces })},
		{Name: "no-table-access-method", Help: "give every table the default access method",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.NoTableAccessMethod })},
		{Name: "disable-triggers", Help: "turn triggers off during a data-only restore",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.DisableTriggers })},
		{Short: "S", Name: "superuser", Arg: "USER", Help: "the superuser who turns triggers off",
			set: store(func(p *parser) *string { return &p.Options.Statements.Superuser })},
		{Name: "enable-row-security", Help: "keep row security on while loading",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.EnableRowSecurity })},
		{Name: "role", Arg: "ROLE", Help: "SET ROLE before restoring", modes: Compare,
			set: filled(store(func(p *parser) *string { return &p.Options.Statements.Role }))},
		{Name: "search-path", Arg: "LIST", Help: "schemas in which to find what a function names without one", Own: true, modes: Restore | Script | DryRun,
			set: filled(store(func(p *parser) *string { return &p.Options.Statements.SearchPath }))},
		{Short: "1", Name: "single-transaction", Help: "restore everything or nothing; implies -e",
			set: enable(func(p *parser) *bool { return &p.Options.Statements.SingleTransaction })},
		{Name: "transaction-size", Arg: "N", Help: "commit after every N objects; implies -e",
			set: integer(1, maxInt, func(p *parser, n int) { p.Options.Statements.TransactionSize = n })},
		{Name: "restrict-key", Arg: "KEY", Help: "the key of a script's psql restrict line (default: random)",
			set: store(func(p *parser) *string { return &p.Options.Statements.RestrictKey })},
	}
}

func loadFlags() []Flag {
	const loading = Restore | DryRun
	return []Flag{
		{Short: "j", Name: "jobs", Arg: "N|auto", Help: "work on N connections at once (default: auto for a new or empty database, or else 1)", Choices: []string{"auto"}, modes: reading, set: setJobs},
		{Name: "split", Arg: "auto|off|SIZE", Help: "load tables above SIZE over several connections (auto: when some would idle)", Choices: []string{"auto", "off"}, Own: true, modes: loading,
			set: setSplit},
		{Short: "e", Name: "exit-on-error", Help: "stop at the first error",
			set: enable(func(p *parser) *bool { return &p.Options.Load.ExitOnError })},
		{Name: "fail-on", Arg: "CLASSES", Help: "exit 1 only for errors of these classes: data, schema, access, comment (default: all)",
			Choices: []string{"data", "schema", "access", "comment", "all"}, Own: true, modes: loading, set: addClasses},
		{Name: "no-data-for-failed-tables", Help: "skip the data of tables that could not be created",
			set: enable(func(p *parser) *bool { return &p.Options.Load.NoDataForFailedTables })},
		{Name: "analyze", Help: "gather the statistics that the dump does not bring", Own: true, modes: loading,
			set: enable(func(p *parser) *bool { return &p.Options.Load.Analyze })},
		{Name: "resume", Help: "continue from the target's ledger, or keep one even in a database that is in use", Own: true, modes: loading,
			set: enable(func(p *parser) *bool { return &p.Options.Load.Resume })},
		{Name: "swap", Help: "restore into a new database, and on success put it in the target's place", Own: true, modes: loading,
			set: enable(func(p *parser) *bool { return &p.Options.Load.Swap })},
		{Name: "drop-previous", Help: "with --swap, drop the old database that the last swap kept", Own: true, modes: loading,
			set: enable(func(p *parser) *bool { return &p.Options.Load.DropPrevious })},
		{Name: "validate-later", Arg: "FILE", Help: "leave foreign keys NOT VALID, and write the SQL that validates them to FILE", Own: true, modes: loading,
			set: filled(store(func(p *parser) *string { return &p.Options.Load.ValidateLater }))},
		{Name: "no-precheck", Help: "do not check the dump first, and drop even if the target is unfit", Own: true, modes: loading,
			set: enable(func(p *parser) *bool { return &p.Options.Load.NoPrecheck })},
	}
}

func hookFlags() []Flag {
	const loading = Restore | DryRun
	return []Flag{
		{Name: "sql-before", Arg: "FILE", Help: "run FILE once, before anything is dropped or restored", Own: true, modes: loading,
			set: once(func(p *parser) *string { return &p.Options.Hooks.Before })},
		{Name: "sql-before-data", Arg: "FILE", Help: "run FILE once, when the tables exist and before their rows", Own: true, modes: loading,
			set: once(func(p *parser) *string { return &p.Options.Hooks.BeforeData })},
		{Name: "sql-after", Arg: "FILE", Help: "run FILE once, after the last entry and before --swap", Own: true, modes: loading,
			set: once(func(p *parser) *string { return &p.Options.Hooks.After })},
	}
}

func readFlags() []Flag {
	return []Flag{
		{Name: "latest", Help: "take the newest dump in the folder or under the S3 prefix", Own: true, modes: reading,
			set: enable(func(p *parser) *bool { return &p.Options.Source.Latest })},
		{Name: "member", Arg: "NAME", Help: "the dump to take from a zip or a tar that holds several", Own: true, modes: reading,
			set: filled(store(func(p *parser) *string { return &p.Options.Source.Member }))},
		{Name: "identity", Arg: "FILE", Help: "decrypt an age file with the keys in FILE; repeatable", Own: true, modes: reading,
			set: filled(collect(func(p *parser) *[]string { return &p.Options.Identities }))},
		{Name: "encoding", Arg: "NAME", Help: "the dump's true encoding, in place of the one that it names", Own: true, modes: reading,
			set: filled(store(func(p *parser) *string { return &p.Options.Source.Encoding }))},
		{Name: "io", Arg: "auto|uring|pread", Help: "how to read and write files; also spelled -io (auto: io_uring where allowed)", Choices: backendWords, Own: true, modes: reading,
			set: choose(func(p *parser, i int) { p.Options.Source.IO.Backend = uring.Backend(i) })},
		{Name: "window", Arg: "SIZE", Help: "the size of one read (default: " + sizeText(readahead.DefaultWindow) + ")", Own: true, modes: reading,
			set: size(readahead.MinWindow, readahead.MaxWindow, func(p *parser, n int64) { p.Options.Source.IO.Window = int(n) })},
		{Name: "queue-depth", Arg: "N", Help: fmt.Sprintf("the most reads in flight (default: %d)", readahead.DefaultQueueDepth), Own: true, modes: reading,
			set: integer(readahead.MinQueueDepth, readahead.MaxQueueDepth, func(p *parser, n int) { p.Options.Source.IO.QueueDepth = n })},
		{Name: "gap", Arg: "auto|SIZE", Help: "the longest gap to read through; 0 skips them all", Choices: []string{"auto"}, Own: true, modes: reading, set: setGap},
		{Name: "direct", Arg: "auto|on|off", Help: "bypass the page cache (auto: for pages, and large files that are not in it)", Choices: switchWords, Own: true, modes: reading,
			set: choose(func(p *parser, i int) { p.Options.Source.IO.Direct = readahead.Direct(i) })},
		{Name: "memory", Arg: "SIZE", Help: "the budget for all data buffers (default: " + sizeText(readahead.DefaultMemory) + "; with pages, 1GiB)", Own: true, modes: reading,
			set: size(minMemory, readahead.MaxMemory, func(p *parser, n int64) { p.Options.Source.IO.Memory = n })},
		{Name: "locate", Arg: "auto|exact", Help: "exact follows every chunk header when the archive lacks offsets", Choices: []string{"auto", "exact"}, Own: true, modes: reading &^ List,
			set: choose(func(p *parser, i int) { p.Options.Source.ExactLocate = i == 1 })},
	}
}

func connectionFlags() []Flag {
	flags := []Flag{
		{Short: "h", Name: "host", Arg: "HOST", Help: "the server's host or socket directory",
			set: store(func(p *parser) *string { return &p.Options.Target.Host })},
		{Short: "p", Name: "port", Arg: "PORT", Help: "the server's port",
			set: store(func(p *parser) *string { return &p.Options.Target.Port })},
		{Short: "U", Name: "username", Arg: "USER", Help: "the user to connect as",
			set: store(func(p *parser) *string { return &p.Options.Target.User })},
		{Short: "w", Name: "no-password", Help: "never ask for a password", set: setPrompt},
		{Short: "W", Name: "password", Help: "ask for a password before connecting", set: setPrompt},
		{Short: "R", Name: "no-reconnect", Help: "has no effect, as in pg_restore", set: present},
	}
	for i := range flags {
		flags[i].modes = Compare
	}
	return flags
}
