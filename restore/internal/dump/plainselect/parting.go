package plainselect

import (
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump"
	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// Each part reads the target's catalog anew, which takes longer the more entries have run. So a script
// with an edit before every table would take time in the square of its tables. Once there have been
// some parts, an edit ends one only if that is long enough to pay for it. Within a part, the planner
// takes no shortcut after an edit.
const (
	freeParts = 8
	// partShare is how much shorter than all earlier parts together a part may be.
	partShare = 4
	// largeData is worth a part of its own.
	largeData = 8 << 20
	// maxUnheadedPart bounds the memory of planning SQL that runs in order anyway.
	maxUnheadedPart = 2048
)

// parting counts what has been handed out.
type parting struct{ parts, items int }

func (p *parting) count(part *dump.Part) {
	if len(part.Items) > 0 {
		p.parts, p.items = p.parts+1, p.items+len(part.Items)
	}
}

// spares reports whether a step that would start a part is to join the current one.
func (p *parting) spares(part *dump.Part, next step) bool {
	if next.item == nil || p.parts < freeParts || len(part.Items) >= maxUnheadedPart || len(part.Items)*partShare >= p.items {
		return false
	}
	e, last := next.entry, part.Items[len(part.Items)-1]
	isEdit := func(it *selection.Item) bool { return it.Desc == "SQL" && !it.Text.Verbatim() }
	switch {
	case e.Dump != part.Dump || e.Text.Verbatim() || e.End-e.Start >= largeData:
		return false
	case e.Origin == plain.Headed:
		// Indexes and keys gain most from being built side by side.
		startsPostData := next.item.Section == archive.PostData && len(selection.Streams(part.Items)) > 0
		return isEdit(last) && !startsPostData && e.Subject != kind.Database && e.Subject != kind.DatabaseProperties
	}
	// Only the next part's check shows which rows a DELETE with a condition has left.
	deletesSome := stmt.Verb(e.Connection.Session.Dialect, e.TOC.Defn) == "delete" && e.Connection.Session.Dialect.Scan(e.TOC.Defn).Seek("WHERE")
	return isEdit(next.item) && !deletesSome
}
