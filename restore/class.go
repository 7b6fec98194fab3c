package restore

import "slices"

// Class sorts errors by what they cost.
type Class string

// The classes.
const (
	ClassData    Class = "data"    // rows, large objects and the values of sequences
	ClassSchema  Class = "schema"  // all that no other class covers
	ClassAccess  Class = "access"  // owners, privileges, policies, security labels and user mappings
	ClassComment Class = "comment" // comments
)

// Classes returns every class, the gravest first.
func Classes() []Class { return []Class{ClassData, ClassSchema, ClassAccess, ClassComment} }

// Succeeded reports whether the run came to its end with no error that counts under Options.FailOn,
// and no failed check of a drill.
func (r *Report) Succeeded() bool {
	return r.Status == StatusOK || r.Status == StatusErrors && !r.hasErrorIn(r.FailOn) && !r.hasFailedCheck()
}

// hasErrorIn takes no classes for all. An error that cost rows also counts as ClassData, whatever its own class.
func (r *Report) hasErrorIn(classes []Class) bool {
	return slices.ContainsFunc(r.Errors, func(f Failure) bool {
		return len(classes) == 0 || slices.Contains(classes, f.Class) || f.DataLost && slices.Contains(classes, ClassData)
	})
}
