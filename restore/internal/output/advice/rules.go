package advice

import (
	"cmp"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/preflight"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// A rule explains one kind of failure. Its cures are alternatives, the best
// first. Those that are empty, or that ask for an option which was given, are left out.
type rule struct {
	name   string
	fits   func(r *Run, f *failure) bool
	advise func(r *Run, f *failure) (cause string, cures []string)
}

// rules is tried from the top, so a special case stands above the general one.
var rules = []rule{
	{"nothing to drop", func(_ *Run, f *failure) bool { return f.action == Drop && f.lacksObject() },
		nothingToDrop},
	{"drop is blocked", func(_ *Run, f *failure) bool { return f.is(dependentObjects) },
		fixed("other objects depend on what was to be dropped", emptyDatabase, "drop what each DETAIL names, which destroys it for good")},
	{"database is in use", func(_ *Run, f *failure) bool {
		return f.action == Drop && f.item.Kind == kind.Database && f.is(objectInUse)
	}, fixed("the database is in use", "end its other sessions, and connect to another database, such as postgres")},

	{"role is missing", func(_ *Run, f *failure) bool { return f.missing("role") != "" }, missingRole},
	{"tablespace is missing", func(_ *Run, f *failure) bool { return f.missing("tablespace") != "" }, missingTablespace},
	{"extension is not installed", func(_ *Run, f *failure) bool {
		return f.creates(kind.Extension) && f.is(featureNotSupported, undefinedFile)
	}, unavailableExtension},
	{"locale is missing", func(_ *Run, f *failure) bool {
		return f.creates(kind.Database) && !isDuplicateObject(f.Failure) && f.says("locale")
	}, fixed("the server lacks the database's locale", "create the database yourself and leave out --create", "install it")},
	{"statistics are too new", func(_ *Run, f *failure) bool {
		return f.creates(kind.StatisticsData, kind.ExtendedStatisticsData) && f.is(undefinedFunction)
	}, fixed("the server is too old to take planner statistics", "pass --no-statistics, and run ANALYZE afterwards")},
	{"array function changed in 14", usesOldArrayFunction, redeclare},
	{"needs what failed", func(r *Run, f *failure) bool { return r.failedNeed(f) != nil }, needsFailed},
	{"function needs a search_path", needsSearchPath, setSearchPath},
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
		fixed("row security applies to the restoring role", "connect as a role with BYPASSRLS")},
	{"schema is closed", func(_ *Run, f *failure) bool { return f.action != Own && closedSchema(f) != "" }, grantOnSchema},
	{"permission is denied", func(_ *Run, f *failure) bool { return f.is(insufficientPrivilege) }, deniedPermission},

	{"load meets a duplicate", func(_ *Run, f *failure) bool { return f.action == Load && f.is(uniqueViolation) }, duplicateInLoad},
	{"load breaks a foreign key", func(_ *Run, f *failure) bool { return f.action == Load && f.is(foreignKeyViolation) }, orphanInLoad},
	{"index meets duplicates", func(_ *Run, f *failure) bool { return f.creates(kind.Index, kind.Constraint) && f.is(uniqueViolation) }, duplicateRows},
	{"foreign key meets orphans", func(_ *Run, f *failure) bool { return f.creates(kind.FKConstraint) && f.is(foreignKeyViolation) }, orphanRows},

	{"/dev/shm is full", func(_ *Run, f *failure) bool { return f.is(diskFull, outOfMemory) && f.says("shared memory segment") },
		fixed("the server's /dev/shm is too small", "enlarge it (in Docker, with --shm-size)", "set max_parallel_maintenance_workers and max_parallel_workers_per_gather to 0")},
	{"disk is full", func(_ *Run, f *failure) bool { return f.is(diskFull) }, fixed("the server's disk is full", "free some space")},
	{"lock table is full", func(_ *Run, f *failure) bool {
		return f.is(outOfMemory) && strings.Contains(f.Hint, "max_locks_per_transaction")
	}, fullLockTable},
	{"memory is short", func(_ *Run, f *failure) bool { return f.is(outOfMemory) }, shortMemory},
}

const emptyDatabase = "restore into an empty database"

// fixed is the advice of a rule that always says the same.
func fixed(cause string, cures ...string) func(*Run, *failure) (string, []string) {
	return func(*Run, *failure) (string, []string) { return cause, append([]string(nil), cures...) }
}

func nothingToDrop(r *Run, f *failure) (string, []string) {
	cure := "pass --if-exists"
	if given := r.in.Given; given[PlainSQL] && !given["--clean"] {
		cure = when(strings.HasPrefix(f.item.Desc, "DROP ") && f.item.Desc != "DROP ROLE", "pass -c --if-exists")
	}
	return "there was nothing to drop", []string{cure}
}

func missingRole(_ *Run, f *failure) (string, []string) {
	return "role " + f.missing("role") + " is missing", []string{"create it", skipOption(f), "name another with --map-role"}
}

// skipOption returns the cure that leaves out a statement which the data and the schema do not need, or "".
func skipOption(f *failure) string {
	switch {
	case f.action == Own:
		return "pass --no-owner"
	case f.creates(kind.ACL, kind.ACLLanguage, kind.DefaultACL):
		return "pass --no-privileges"
	case f.creates(kind.Comment, kind.BlobComments):
		return "pass --no-comments"
	case f.creates(kind.SecurityLabel):
		return "pass --no-security-labels"
	}
	return ""
}

func missingTablespace(_ *Run, f *failure) (string, []string) {
	return "tablespace " + f.missing("tablespace") + " is missing", []string{"create it", "pass --no-tablespaces"}
}

func unavailableExtension(r *Run, f *failure) (string, []string) {
	return "extension " + r.utf8(f.item.Tag) + " is not available", []string{"install its package on the server"}
}

func missingSchema(_ *Run, f *failure) (string, []string) {
	name := f.missing("schema")
	return "schema " + name + " is missing", []string{"run CREATE SCHEMA " + ident(name) + " before restoring"}
}

func existingDatabase(r *Run, _ *failure) (string, []string) {
	return "the database exists already", []string{
		"create one of another name and leave out --create",
		when(!r.in.Given.isPartial(), "pass --clean, which destroys the existing one"),
	}
}

func existingObject(r *Run, _ *failure) (string, []string) {
	return "objects already exist", []string{
		emptyDatabase,
		when(r.in.Given["--table"], "pass --into-schema=NAME for a copy beside them"),
		when(!r.in.Given.isPartial(), "pass --clean --if-exists, which destroys them and their rows"),
		when(r.addedRows, "pass --no-data-for-failed-tables to add no rows to existing tables"),
	}
}

func lockedTriggers(r *Run, _ *failure) (string, []string) {
	return "only a superuser may turn off the triggers of foreign keys", []string{
		cmp.Or(r.foreseenCure(preflight.LockedTriggers, ""), "connect as one"), "leave out --disable-triggers",
	}
}

func closedSchema(f *failure) string {
	name, closed := strings.CutPrefix(f.Message, "permission denied for schema ")
	return when(closed, name)
}

func grantOnSchema(r *Run, f *failure) (string, []string) {
	name := closedSchema(f)
	grant := "have its owner run GRANT USAGE, CREATE ON SCHEMA " + ident(name) + " TO the restoring role"
	return "schema " + name + " is closed to the restoring role", []string{cmp.Or(r.foreseenCure(preflight.NoRight, name), grant)}
}

func deniedPermission(_ *Run, f *failure) (string, []string) {
	return "permission was denied", []string{
		skipOption(f),
		when(f.creates(kind.Extension), "have a superuser create the extension first"),
		"connect as a superuser",
	}
}

func duplicateInLoad(r *Run, f *failure) (string, []string) {
	heldRows := r.in.Findings.Occupied[graph.NameOf(f.item)]
	return "rows have duplicate keys", []string{
		when(heldRows, "pass --on-conflict-do-nothing to add only the rows that it lacks"),
	}
}

func orphanInLoad(r *Run, _ *failure) (string, []string) {
	return "rows refer to rows that the target lacks", []string{
		"restore the referenced rows first",
		when(r.in.Given["--no-schema"], "pass --disable-triggers as a superuser or with the right to set session_replication_role, which leaves the keys unchecked"),
	}
}

func fullLockTable(r *Run, _ *failure) (string, []string) {
	return "the server's lock table is full", []string{
		"leave out --single-transaction and pass --transaction-size=1000, which commits in parts",
		when(r.in.Given["--transaction-size"], "make the transactions smaller"),
		when(r.in.Jobs > 1, "use fewer jobs"),
		"raise max_locks_per_transaction",
	}
}

func shortMemory(r *Run, f *failure) (string, []string) {
	return "the server ran out of memory", []string{
		when(r.in.Jobs > 1, "use fewer jobs"),
		when(f.creates(kind.Index, kind.Constraint), "lower maintenance_work_mem"),
	}
}
