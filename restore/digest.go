package restore

import (
	"crypto/sha256"
	"fmt"
)

// digest sums up the options that decide what a script restores, given the
// entries that Selection.UseList lists. Its form is part of the ledger's format.
func (o *Options) digest(list []int) string {
	picked := ""
	if o.Select.UseList != "" {
		picked = fmt.Sprint(list)
	}
	if encoding, _ := o.Source.statedEncoding(); encoding != nil { // the script has been opened with it
		picked += encoding.Name()
	}
	return o.digestWith(picked)
}

// formerDigest is what ledgers before format 3 hold. They know a list by its path.
func (o *Options) formerDigest() string {
	if o.Source.Encoding != "" {
		return ""
	}
	return o.digestWith(o.Select.UseList)
}

func (o *Options) digestWith(picked string) string {
	sum, s, t := sha256.New(), &o.Select, &o.Statements
	fmt.Fprintln(sum, s.NoSchema, s.NoData, s.NoStatistics, s.NoPrivileges, s.NoComments, s.NoSecurityLabels, s.NoPolicies, s.NoPublications, s.NoSubscriptions,
		t.Clean, t.IfExists, t.Create, t.NoOwner, t.NoTablespaces, t.NoTableAccessMethod, t.DisableTriggers, t.EnableRowSecurity, o.Load.NoDataForFailedTables)
	fmt.Fprintf(sum, "%d %q\n", s.Sections, [][]string{s.Schemas, s.ExcludeSchemas, s.Tables, s.Indexes, s.Functions, s.Triggers, {picked, s.FromDatabase, t.Superuser, t.Role}})
	if o.amendment != nil {
		fmt.Fprintln(sum, o.amendment.Name())
	}
	fmt.Fprint(sum, o.refinement())
	return fmt.Sprintf("%x", sum.Sum(nil))
}
