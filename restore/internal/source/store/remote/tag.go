package remote

import (
	"context"
	"fmt"
	"strings"
)

// Tag returns a text that is the same only for the same bytes at the same
// address, or "" if the server promises none. The name is that of a file in the
// location's folder, or empty for the location itself. Call it after Open.
func (l *Location) Tag(ctx context.Context, name string) string {
	address, version := l.address, Version{}
	if name == "" && l.file != nil {
		version = l.file.version
	} else if f := l.folder; f != nil {
		if _, err := f.Stat(ctx, name); err != nil {
			return ""
		}
		pinned, _ := f.pins.Load(name)
		address, version = f.address.Child(name), pinned.(pin).version
	}
	if version.ETag == "" || strings.HasPrefix(version.ETag, "W/") {
		return ""
	}
	return fmt.Sprintln(address, version.Size, strings.Trim(version.ETag, `"`))
}
