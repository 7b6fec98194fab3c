package advice

// Ending is how a run ended.
type Ending struct {
	// Stopped says that an error ended it early, and Interrupted that its caller did.
	Stopped, Interrupted bool
	// Began says that some entry was tried.
	Began bool
	// LackedResources says that an entry failed for want of disk, memory or the like.
	LackedResources bool
	// IntoExistingTables says that it loads rows into tables which it does not create.
	IntoExistingTables bool
	// LastFileFailed says that it stopped in the SQL of --sql-after.
	LastFileFailed bool
}

// LacksResources reports whether an SQLSTATE is in the server's class of insufficient resources.
func LacksResources(sqlState string) bool { return len(sqlState) == 5 && sqlState[:2] == "53" }

// Next says how to go on after a run. It returns "" if there is nothing to say.
func Next(given Given, end Ending) string {
	exitsOnError := given.any("--exit-on-error", "--single-transaction", "--transaction-size")
	switch {
	case given["--swap"]:
		return "" // the swap says what became of each database
	case given["--resume"] && end.Interrupted:
		return "Run the same command again to continue."
	case given["--resume"] && end.Began && (end.Stopped || end.LackedResources):
		return "Remove the cause, then run the same command again to continue."
	case end.LastFileFailed && !given["--single-transaction"]:
		return "The archive's rows are in the target, and only that file is unfinished. Mend it, and run it with psql. " +
			"Then refresh the materialized views and run ANALYZE, since both may keep the rows from before it."
	case !end.Interrupted && (!end.Stopped || !end.Began || exitsOnError):
		return ""
	case given["--single-transaction"]:
		return "An unfinished restore in one transaction changes nothing. Run the same command again."
	}
	return "The target may be partly restored. " + startOver(given, end) + "; add --resume to be able to continue next time."
}

func startOver(given Given, end Ending) string {
	switch {
	case given.any("--where", "--on-conflict-do-nothing") && (end.IntoExistingTables || !given["--clean"]), end.IntoExistingTables && given["--with-dependents"]:
		return "Run the same command again" + when(!end.IntoExistingTables, " with -a") + ", which adds only the rows that are still missing"
	case end.IntoExistingTables:
		return "A second run would add the loaded rows again, unless it has --on-conflict-do-nothing"
	case given[PlainSQL]:
		return "Start over in an empty database"
	case given["--clean"] && given["--if-exists"]:
		return "Run the same command again to start over"
	case given["--clean"]:
		return "Add --if-exists to start over"
	case given.isPartial():
		return "Objects that were restored stay, and a second run reports that they exist"
	}
	return "Start over in an empty database, or with --clean --if-exists, which destroys the target's copies of the archive's objects"
}
