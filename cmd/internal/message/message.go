// Package message words events and errors as pg_restore does, with control
// characters escaped and passwords masked.
package message

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/restore"
)

// Printer writes each message in one call. It is safe for concurrent use.
type Printer struct {
	To      io.Writer
	Program string // starts each message
	Verbose bool
	Color   bool
	// ExitOnError says that the user expects a failure to end the run.
	ExitOnError bool

	mu       sync.Mutex
	lastSeen restore.Failure
}

// Event prints an event, if the verbosity calls for it.
func (p *Printer) Event(e restore.Event) {
	if e.Echo {
		p.write(text.Escape(e.Message) + "\n")
		return
	}
	if e.Level == restore.LevelInfo && !p.Verbose && !e.Notice {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.Failure == nil {
		p.write(p.label(e.Level) + oneLine(Mask(e.Message)) + "\n" + p.hint(e.Hint))
		return
	}
	p.write(p.origin(e.Failure.Entry) + p.label(e.Level) + failureText(MaskFailure(*e.Failure)) + p.hint(e.Hint))
	p.lastSeen = *e.Failure
}

// Warn prints a warning.
func (p *Printer) Warn(message string) {
	p.Event(restore.Event{Level: restore.LevelWarning, Message: message})
}

// Fatal prints the error that ended a run, unless it only repeats the last
// failure, and that was bound to end it. An error with a Hint method gets a hint line.
func (p *Printer) Fatal(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var out string
	expected := p.ExitOnError || errors.Is(err, restore.ErrDamaged)
	if last := p.lastSeen.Message; !expected || last == "" || !strings.Contains(err.Error(), last) {
		out = p.label(restore.LevelError) + indented(Mask(err.Error())) + "\n"
	}
	var hinter interface{ Hint() string }
	if errors.As(err, &hinter) {
		out += p.hint(hinter.Hint())
	}
	p.write(out)
}

// Hint prints a hint on its own.
func (p *Printer) Hint(hint string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.write(p.hint(hint))
}

// EscapedHint is Hint for a line that has been masked and escaped already.
func (p *Printer) EscapedHint(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.write(p.prefix("hint:", "1;36") + line + "\n")
}

// write ignores errors: a restore must go on when nobody reads its messages any more.
func (p *Printer) write(s string) { _, _ = io.WriteString(p.To, s) }

func (p *Printer) label(level restore.Level) string {
	switch level {
	case restore.LevelError:
		return p.prefix("error:", "1;31")
	case restore.LevelWarning:
		return p.prefix("warning:", "1;35")
	default:
		return p.Program + ": "
	}
}

func (p *Printer) prefix(word, color string) string {
	if p.Color {
		word = "\x1b[" + color + "m" + word + "\x1b[0m"
	}
	return p.Program + ": " + word + " "
}

func (p *Printer) hint(hint string) string {
	if hint == "" {
		return ""
	}
	return p.prefix("hint:", "1;36") + oneLine(Mask(hint)) + "\n"
}

// origin names the failing entry under -v, before the first of its failures.
func (p *Printer) origin(e restore.EntryRef) string {
	last := p.lastSeen.Entry
	if !p.Verbose || e.ID == 0 || e.ID == last.ID {
		return ""
	}
	line := fmt.Sprintf("%s: from TOC entry %d; %s\n", p.Program, e.ID, text.Entry(e))
	if last.ID == 0 {
		return p.Program + ": while PROCESSING TOC:\n" + line
	}
	return line
}

func failureText(f restore.Failure) string {
	var b strings.Builder
	if place := fmt.Sprintf("line %d: ", f.Line); f.Line > 0 && !strings.Contains(f.Message, place) {
		b.WriteString(place)
	}
	inCopy := failedAfterRows(f)
	switch {
	case f.SQLState == "":
	case inCopy:
		fmt.Fprintf(&b, `COPY failed for table "%s": ERROR:  `, text.Escape(f.Entry.Name))
	default:
		b.WriteString("could not execute query: ERROR:  ")
	}
	b.WriteString(text.Escape(f.Message) + "\n")
	for _, field := range [][2]string{{"DETAIL", f.Detail}, {"HINT", f.Hint}, {"CONTEXT", f.Context}} {
		if field[1] != "" {
			b.WriteString(field[0] + ":  " + indented(field[1]) + "\n")
		}
	}
	if f.Command != "" && !inCopy {
		b.WriteString("Command was: " + text.EscapeLines(strings.TrimRight(f.Command, "\n")) + "\n\n")
	}
	return b.String()
}

// failedAfterRows reports whether a COPY failed once it had begun, which pg_restore
// words differently. Keys and deferred constraints are checked at its end, with no
// context, and a full disk may be met there.
func failedAfterRows(f restore.Failure) bool {
	if f.Entry.Type != "TABLE DATA" {
		return false
	}
	atTheEnd := strings.HasPrefix(f.Command, "COPY ") && (strings.HasPrefix(f.SQLState, "23") || strings.HasPrefix(f.SQLState, "53"))
	return f.Command == "" || atTheEnd || strings.Contains("\n"+f.Context, "\nCOPY ")
}

var serverFields = strings.NewReplacer(`\nDETAIL:  `, "\nDETAIL:  ", `\nHINT:  `, "\nHINT:  ", `\nCONTEXT:  `, "\nCONTEXT:  ")

// oneLine escapes every newline but those between the fields of a server notice.
func oneLine(s string) string { return serverFields.Replace(text.Escape(s)) }

// indented keeps a text's lines, but lets none of them pass for a new message.
func indented(s string) string {
	s = text.EscapeLines(strings.TrimRight(s, "\n"))
	return strings.ReplaceAll(strings.ReplaceAll(s, "\n\t", "\n"), "\n", "\n\t")
}
