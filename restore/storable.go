package restore

import (
	"fmt"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/output/verify"
	"github.com/pgrush/pgrush/restore/internal/run/cluster"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// refuseUnstorable stops a restore that would drop a table, and then find that the server refuses its text.
func refuseUnstorable(results []verify.Result, toUTF8 func(string) string) error {
	for _, r := range results {
		found := r.Unstorable
		if found == nil {
			continue
		}
		place := fmt.Sprintf(`%s "%s"`, r.Entry.Desc, toUTF8(r.Entry.Tag))
		if found.Line > 0 {
			place = fmt.Sprint("line ", found.Line)
		}
		return diag.Refusef("%s: %s, so the server would refuse it, and nothing was dropped: %s; --no-precheck goes on all the same", place, found.Cause, found.Cure)
	}
	return nil
}

// conversions is for a script that is restored to a target, which is nil if it is not known.
func (p *plainWork) conversions(target *cluster.Facts) verify.Conversions {
	if target == nil {
		return verify.NoTarget
	}
	return func(it *selection.Item) sqltext.Conversion {
		conversion, settings := target.Conversion, it.Text.Data.Settings
		if !it.HadDumper && len(it.Text.Statements) > 0 {
			settings = it.Text.Statements[0].Settings
		}
		if settings == nil {
			return sqltext.Conversion{}
		}
		if p.script.FollowsScript() && p.script.DatabaseOf(it) != "" { // which the script may create in any encoding
			conversion = sqltext.Conversion{}
		}
		if setting := settings.Find(psql.ClientEncoding); setting != nil && len(setting.Values) > 0 {
			conversion.From, _ = sqltext.LookupEncoding(setting.Values[0])
		}
		return conversion
	}
}
