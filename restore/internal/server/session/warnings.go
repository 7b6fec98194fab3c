package session

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/server/wire"
)

// warnAtCommit passes on what the deferred triggers of plain SQL said to a COMMIT of pgrush's own.
func (s *Session) warnAtCommit(commit wire.Result) {
	if s.gen.IsScript() {
		s.Warn("at commit", commit.Warnings, s.gen.Encoding().ToUTF8)
	}
}

// Warn passes on the server's warnings for the statement at a place in a file.
func (s *Session) Warn(place string, warnings wire.Warnings, toUTF8 func(string) string) {
	for _, w := range warnings.First {
		s.notify.Warn(place+": "+toUTF8(w.Message), toUTF8(strings.TrimSpace(w.Detail+" "+w.Hint)))
	}
	if warnings.More > 0 {
		s.notify.Warn(fmt.Sprintf("%s: %d more warnings", place, warnings.More), "")
	}
}
