package summary

import (
	"slices"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

// A section is a part of a restore's summary. It is left out if it has no lines.
type section struct {
	// title, if there is one, stands above the lines, which are then indented.
	title string
	// lines returns escaped text, which the caller wraps.
	lines func(*restore.Report) []string
}

// sections follows the summary's first line and its slowest entries. What cost rows comes first.
var sections = []section{
	{"DATA NOT RESTORED:", lostData},
	{"ROWS ADDED TO TABLES THAT HELD SOME, AND PERHAPS DOUBLED:", addedRows},
	{"Other data errors:", errorsOf(restore.ClassData)},
	{"Schema errors:", errorsOf(restore.ClassSchema)},
	{"Access errors:", errorsOf(restore.ClassAccess)},
	{"Comment errors:", errorsOf(restore.ClassComment)},
	{"", skippedRows},
	{"", verdict},
	{"", swapped},
}

// maxTables bounds a list of tables. The report has them all.
const maxTables = 100

func list(names []string) string {
	if more := len(names) - maxTables; more > 0 {
		return strings.Join(names[:maxTables], ", ") + ", and " + text.Number(more) + " more"
	}
	return strings.Join(names, ", ")
}

func lostData(r *restore.Report) []string {
	lines := causes(r.Errors, func(f restore.Failure) bool { return whatFailed(f) == loads })
	for _, gap := range []struct{ reason, wording string }{
		{"skipped", "skipped, because a statement for the table failed"},
		{"unfinished", "the run ended first"},
	} {
		var names []string
		for _, entry := range r.NotLoaded {
			if entry.Reason == gap.reason {
				names = append(names, text.DataName(entry.EntryRef))
			}
		}
		if len(names) > 0 {
			lines = append(lines, gap.wording+": "+text.Count(len(names), loads.one, loads.many)+" ("+list(names)+")")
		}
	}
	return lines
}

func addedRows(r *restore.Report) []string {
	var names []string
	for _, e := range r.Entries {
		if e.HeldRows {
			names = append(names, text.Name(e.EntryRef)+" ("+text.Count(e.Rows, "row", "rows")+")")
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{list(names)}
}

func errorsOf(class restore.Class) func(*restore.Report) []string {
	return func(r *restore.Report) []string {
		return causes(r.Errors, func(f restore.Failure) bool { return f.Class == class && whatFailed(f) != loads })
	}
}

// verdict says what the errors of a finished run amount to.
func verdict(r *restore.Report) (lines []string) {
	if r.Status != restore.StatusErrors {
		return nil
	}
	dataErrors := slices.ContainsFunc(r.Errors, func(f restore.Failure) bool { return f.Class == restore.ClassData })
	if !dataErrors && len(r.NotLoaded) == 0 && len(addedRows(r)) == 0 {
		lines = append(lines, "No data failed to load.")
	}
	if r.Succeeded() {
		lines = append(lines, "No error is of a class that fails the run.")
	}
	return lines
}

func swapped(r *restore.Report) []string {
	if r.Previous == "" {
		return nil
	}
	return []string{`The database was swapped. The old one is now "` + text.Escape(r.Previous) + `".`}
}
