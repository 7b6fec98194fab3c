package advice

import (
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// A rule explains one kind of failure. Its cures are alternatives, the best
// first. Those that are empty, or that do not fit the options given, are left out.
type rule struct {
	name   string
	fits   func(r *Run, f *failure) bool
	advise func(r *Run, f *failure) (cause string, cures []cure)
}

// rules is tried from the top, so a special case stands above the general one.
var rules = []rule{
	{"nothing to drop", func(_ *Run, f *failure) bool { return f.action == Drop && f.lacksObject() },
		nothingToDrop},
	{"drop is blocked", func(_ *Run, f *failure) bool { return f.is(dependentObjects) },
		fixed("other objects depend on what was to be dropped", emptyDatabase, suggest("drop what each DETAIL names, which destroys it for good"))},
	{"database is in use", func(_ *Run, f *failure) bool {
		return f.action == Drop && f.item.Kind == kind.Database && f.is(objectInUse)
	}, fixed("the database is in use", suggest("end its other sessions, and connect to another database, such as postgres"))},

	{"role is missing", func(_ *Run, f *failure) bool { return f.missing("role") != "" }, missingRole},
	{"tablespace is missing", func(_ *Run, f *failure) bool { return f.missing("tablespace") != "" }, missingTablespace},
	{"extension is not installed", func(_ *Run, f *failure) bool {
		return f.creates(kind.Extension) && f.is(featureNotSupported, undefinedFile)
	}, unavailableExtension},
	{"locale is missing", func(_ *Run, f *failure) bool {
		return f.creates(kind.Database) && !isDuplicateObject(f.Failure) && f.says("locale")
	}, fixed("the server lacks the database's locale",
		suggest("create the database yourself and leave out --create").removing("--create"), suggest("install it"))},
	{"statistics are too new", func(_ *Run, f *failure) bool {
		return f.creates(kind.StatisticsData, kind.ExtendedStatisticsData) && f.is(undefinedFunction)
	}, fixed("the server is too old to take planner statistics", suggest("pass --no-statistics, and run ANALYZE afterwards").adding("--no-statistics"))},
	{"array function changed in 14", usesOldArrayFunction, redeclare},
	{"needs what failed", func(r *Run, f *failure) bool { return r.failedNeed(f) != nil }, needsFailed},
	{"function needs a search_path", needsSearchPath, setSearchPath},
	{"function is not immutable", func(_ *Run, f *failure) bool {
		return f.is(invalidObjectDefinition) && strings.Contains(strings.ToLower(f.Message), "immutable")
	}, markImmutable},
	{"schema is missing", func(_ *Run, f *failure) bool { return f.missing("schema") != "" }, missingSchema},
	{"needs what was not selected", func(r *Run, f *failure) bool { return r.unselectedNeed(f) != nil }, needsUnselected},
	{"needs what the archive lacks", func(_ *Run, f *failure) bool { return f.is(undefinedObject, undefinedFunction) }, missingFromArchive},

	{"schema public exists", func(_ *Run, f *failure) bool {
		return f.is(duplicateSchema) && f.item.Tag == "public"
	}, fixed("schema public exists already, which is harmless")},
	{"was not dropped", func(r *Run, f *failure) bool { return isDuplicateObject(f.Failure) && r.undropped[f.item.DumpID] },
		fixed("objects that could not be dropped are still there")},
	{"database exists", func(_ *Run, f *failure) bool { return f.is(duplicateDatabase) }, existingDatabase},
	{"object exists", func(_ *Run, f *failure) bool { return isDuplicateObject(f.Failure) }, existingObject},

	{"triggers need a superuser", func(_ *Run, f *failure) bool { return f.is(insufficientPrivilege) && f.says("system trigger") },
		lockedTriggers},
	{"row security applies", func(_ *Run, f *failure) bool { return f.is(insufficientPrivilege) && f.says("row-level security") },
		fixed("row security applies to the restoring role", suggest("connect as a role with BYPASSRLS"))},
	{"schema is closed", func(_ *Run, f *failure) bool { return f.action != Own && closedSchema(f) != "" }, grantOnSchema},
	{"extension is another's", func(_ *Run, f *failure) bool { return f.action == Drop && foreignExtension(f) != "" }, excludeExtension},
	{"grantor may not grant", func(r *Run, f *failure) bool { return f.is(insufficientPrivilege) && r.grantorOf(f) != "" }, unfitGrantor},
	{"owner cannot be had", func(_ *Run, f *failure) bool { return f.action == Own && closedRole(f) != "" }, joinOwner},
	{"permission is denied", func(_ *Run, f *failure) bool { return f.is(insufficientPrivilege) }, deniedPermission},

	{"load meets a duplicate", func(_ *Run, f *failure) bool { return f.action == Load && f.is(uniqueViolation) }, duplicateInLoad},
	{"load meets a generated column", func(_ *Run, f *failure) bool {
		return f.action == Load && (f.is(generatedAlways) || f.is(invalidColumnReference) && f.says("generated"))
	}, fixed("a dumped column is generated in the target",
		suggest("pass --on-conflict-do-nothing, which leaves such a column to the server").adding("--on-conflict-do-nothing"))},
	{"load breaks a foreign key", func(_ *Run, f *failure) bool { return f.action == Load && f.is(foreignKeyViolation) }, orphanInLoad},
	{"index meets duplicates", func(_ *Run, f *failure) bool { return f.creates(kind.Index, kind.Constraint) && f.is(uniqueViolation) }, duplicateRows},
	{"foreign key meets orphans", func(_ *Run, f *failure) bool { return f.creates(kind.FKConstraint) && f.is(foreignKeyViolation) }, orphanRows},

	{"/dev/shm is full", func(_ *Run, f *failure) bool { return f.is(diskFull, outOfMemory) && f.says("shared memory segment") },
		fixed("the server's /dev/shm is too small", suggest("enlarge it (in Docker, with --shm-size)"),
			suggest("set max_parallel_maintenance_workers and max_parallel_workers_per_gather to 0"))},
	{"disk is full", func(_ *Run, f *failure) bool { return f.is(diskFull) }, fixed("the server's disk is full", suggest("free some space"))},
	{"lock table is full", func(_ *Run, f *failure) bool {
		return f.is(outOfMemory) && strings.Contains(f.Hint, "max_locks_per_transaction")
	}, fullLockTable},
	{"memory is short", func(_ *Run, f *failure) bool { return f.is(outOfMemory) }, shortMemory},
}

var emptyDatabase = suggest("restore into an empty database")

// fixed is the advice of a rule that always says the same.
func fixed(cause string, cures ...cure) func(*Run, *failure) (string, []cure) {
	return func(*Run, *failure) (string, []cure) { return cause, cures }
}

func nothingToDrop(r *Run, f *failure) (string, []cure) {
	ifExists := pass("--if-exists")
	if given := r.in.Given; given[PlainSQL] && !given["--clean"] {
		ifExists = when(strings.HasPrefix(f.item.Desc, "DROP ") && f.item.Desc != "DROP ROLE", suggest("pass -c --if-exists").adding("--if-exists"))
	}
	return "there was nothing to drop", []cure{ifExists}
}

func missingRole(_ *Run, f *failure) (string, []cure) {
	return "role " + f.missing("role") + " is missing", []cure{suggest("create it"), skipOption(f), suggest("name another with --map-role").adding("--map-role")}
}

// skipOption returns the cure that leaves out a statement which the data and the schema do not need, if there is one.
func skipOption(f *failure) cure {
	switch {
	case f.action == Own:
		return pass("--no-owner")
	case f.creates(kind.ACL, kind.ACLLanguage, kind.DefaultACL):
		return pass("--no-privileges")
	case f.creates(kind.Comment, kind.BlobComments):
		return pass("--no-comments")
	case f.creates(kind.SecurityLabel):
		return pass("--no-security-labels")
	}
	return cure{}
}

func missingTablespace(_ *Run, f *failure) (string, []cure) {
	return "tablespace " + f.missing("tablespace") + " is missing", []cure{suggest("create it"), pass("--no-tablespaces")}
}

func unavailableExtension(r *Run, f *failure) (string, []cure) {
	return "extension " + r.utf8(f.item.Tag) + " is not available", []cure{suggest("install its package on the server")}
}

func missingSchema(_ *Run, f *failure) (string, []cure) {
	name := f.missing("schema")
	return "schema " + name + " is missing", []cure{suggest("run CREATE SCHEMA " + ident(name) + " before restoring")}
}

func existingDatabase(r *Run, _ *failure) (string, []cure) {
	return "the database exists already", []cure{
		suggest("create one of another name and leave out --create").removing("--create"),
		when(!r.in.Given.isPartial(), suggest("pass --clean, which destroys the existing one").adding("--clean")),
	}
}

func existingObject(r *Run, _ *failure) (string, []cure) {
	return "objects already exist", []cure{
		emptyDatabase,
		when(r.in.Given["--table"], suggest("pass --into-schema=NAME for a copy beside them").adding("--into-schema")),
		when(!r.in.Given.isPartial(), suggest("pass --clean --if-exists, which destroys them and their rows").adding("--clean", "--if-exists")),
		when(r.addedRows, suggest("pass --no-data-for-failed-tables to add no rows to existing tables").adding("--no-data-for-failed-tables")),
	}
}

func duplicateInLoad(r *Run, f *failure) (string, []cure) {
	table := f.item.Relation()
	// An extension fills its own tables, as PostGIS does spatial_ref_sys.
	ofExtension := f.item.Kind == kind.TableData && !r.defines(table) && len(r.extensionSchemas()) > 0
	return "rows have duplicate keys", []cure{
		when(r.in.Findings.Occupied[table] || ofExtension, suggest("pass --on-conflict-do-nothing to add only the rows that it lacks").adding("--on-conflict-do-nothing")),
		when(ofExtension, suggest("pass --exclude-table-data="+shellquote.Join(r.relation(table))+" to keep the extension's own").adding("--exclude-table-data")),
	}
}

// defines reports whether the dump has a table's definition.
func (r *Run) defines(table sqltext.Name) bool {
	return slices.ContainsFunc(r.byName[r.utf8(table.Name)], func(it *selection.Item) bool { return it.Kind == kind.Table && it.Relation() == table })
}

func orphanInLoad(r *Run, _ *failure) (string, []cure) {
	return "rows refer to rows that the target lacks", []cure{
		suggest("restore the referenced rows first"),
		when(r.in.Given["--no-schema"], suggest("pass --disable-triggers as a superuser or with the right to set session_replication_role, which leaves the keys unchecked").
			adding("--disable-triggers")),
	}
}

func fullLockTable(r *Run, _ *failure) (string, []cure) {
	return "the server's lock table is full", []cure{
		suggest("leave out --single-transaction and pass --transaction-size=1000, which commits in parts").
			removing("--single-transaction").adding("--transaction-size"),
		when(r.in.Given["--transaction-size"], suggest("make the transactions smaller")),
		when(r.in.Jobs > 1, suggest("use fewer jobs")),
		suggest("raise max_locks_per_transaction"),
	}
}

func shortMemory(r *Run, f *failure) (string, []cure) {
	return "the server ran out of memory", []cure{
		when(r.in.Jobs > 1, suggest("use fewer jobs")),
		when(f.creates(kind.Index, kind.Constraint), suggest("lower maintenance_work_mem")),
	}
}
