package locate

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// DamageError reports that the blocks of an archive do not fit together.
// It wraps io.ErrUnexpectedEOF if the archive is cut short.
type DamageError struct {
	Offset  int64
	Problem string
	Cut     bool
	// AfterGuess says that a wrong guess, and not the archive, may be at fault.
	AfterGuess bool
}

func (e *DamageError) Error() string {
	state, advice := "damaged", "use another copy of the archive, or dump again"
	if e.Cut {
		state = "cut short"
	}
	if e.AfterGuess {
		advice = "try --locate=exact, which guesses nothing; if that fails too, " + advice
	}
	return fmt.Sprintf("the archive is %s at byte %d: %s; %s", state, e.Offset, e.Problem, advice)
}

// Is makes the error one of the kind diag.ErrDamaged.
func (e *DamageError) Is(target error) bool { return target == diag.ErrDamaged }

func (e *DamageError) Unwrap() error {
	if e.Cut {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// explain notes in a DamageError whether a guess was involved. It needs l.mu.
func (l *Locator) explain(cause error) error {
	if damage, ok := errors.AsType[*DamageError](cause); ok {
		damage.AfterGuess = l.guessed && !damage.Cut
	}
	return cause
}

func damagedAt(pos int64, format string, args ...any) *DamageError {
	return &DamageError{Offset: pos, Problem: fmt.Sprintf(format, args...)}
}

func (a *layout) cutShort(format string, args ...any) *DamageError {
	return &DamageError{Offset: a.size, Problem: fmt.Sprintf(format, args...), Cut: true}
}

// name describes block i. Quoting keeps control characters off the terminal.
func (a *layout) name(i int) string {
	return fmt.Sprintf("the data of %q (dump ID %d)", a.blocks[i].Tag, a.blocks[i].DumpID)
}

// missingHeader says that block i should start at pos, where the file holds found.
func (a *layout) missingHeader(i int, pos int64, found []byte) *DamageError {
	switch {
	case int64(len(found)) < a.headerLen():
		return a.cutShort("the file ends before %s", a.name(i))
	case allZero(found):
		return damagedAt(pos, "%s should start here, but there are only zeros", a.name(i))
	}
	return damagedAt(pos, "%s should start here, but there is block type %d with dump ID %d",
		a.name(i), found[0], a.integer(found[1:]))
}

func allZero(b []byte) bool {
	return !slices.ContainsFunc(b, func(c byte) bool { return c != 0 })
}

// checkRange rejects a boundary at which block i cannot start.
func (a *layout) checkRange(i int, at int64) error {
	switch {
	case i == len(a.blocks):
		return nil
	case at < a.toc.Size:
		return damagedAt(at, "%s is said to start inside the table of contents", a.name(i))
	case at >= a.size:
		return a.cutShort("%s should start at byte %d", a.name(i), at)
	}
	return nil
}
