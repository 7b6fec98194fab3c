package verify

import (
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

// Conversions tells how the target will take in an item's text.
type Conversions func(*selection.Item) sqltext.Conversion

// NoTarget takes any text.
func NoTarget(*selection.Item) sqltext.Conversion { return sqltext.Conversion{} }

// noteUnstorable keeps the first find. start is the line at which its text starts in plain SQL, or 0 in an archive.
func (r *Result) noteUnstorable(found *sqltext.Unstorable, start int64) {
	if found == nil || r.Unstorable != nil {
		return
	}
	r.Unstorable = found
	if found.Line += start; start == 0 {
		found.Line = 0
	}
}

// definitions returns a result for each item whose SQL the target cannot store. A comment is no loss, and does not count.
func definitions(items []*selection.Item, conversions Conversions) (results []Result) {
	for _, it := range items {
		if !it.Schema && it.Text == nil || it.Kind == kind.Comment {
			continue
		}
		text := sqltext.TextChecker{Conversion: conversions(it)}
		text.Feed([]byte(it.Defn + it.CopyStmt))
		if text.Found != nil {
			result, start := Result{Entry: it.Entry}, int64(0)
			if it.Text != nil {
				start = it.Text.Line
			}
			result.noteUnstorable(text.Found, start)
			results = append(results, result)
		}
	}
	return results
}
