package session

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/wire"
)

// Warn passes on the warnings that a statement of plain SQL drew, as psql prints them. Call it only for
// the try that counts, so that a replay repeats none. A line of 0 stands for that of the task's entry.
func (r *Runner) Warn(t *Task, line int64, warnings wire.Warnings) {
	if it := t.Step.Item; len(warnings.First) > 0 && it != nil && it.Text != nil {
		r.Session.Warn(fmt.Sprint("line ", cmp.Or(line, it.Text.Line)), warnings, r.Session.gen.Encoding().ToUTF8)
	}
}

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
