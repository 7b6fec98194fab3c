package selection

import (
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// FollowsPreData reports whether an item is known to be data or post-data. SQL that was added to a script is not.
func (it *Item) FollowsPreData() bool {
	return (it.Text == nil || it.Kind != kind.Unknown) && (it.Section == archive.Data || it.Section == archive.PostData)
}
