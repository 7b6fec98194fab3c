// Package diag holds what every layer needs to say that something went wrong: the few
// kinds of error that callers tell apart, a statement's failure, and where messages go.
package diag

import (
	"errors"
	"fmt"
)

// The kinds. Package restore exports and documents them.
var (
	ErrDamaged        = errors.New("the archive is damaged")
	ErrConnectionLost = errors.New("lost the connection to the server")
	ErrRefused        = errors.New("the request was refused")
)

// Damaged marks err as a fault in the archive's bytes. It keeps err's text, and nil stays nil.
func Damaged(err error) error { return mark(err, ErrDamaged) }

// Damagef is Damaged for a message formatted as by fmt.Errorf.
func Damagef(format string, args ...any) error { return Damaged(fmt.Errorf(format, args...)) }

// ConnectionLost marks err as the end of a connection that was at work. It keeps err's text, and nil stays nil.
func ConnectionLost(err error) error { return mark(err, ErrConnectionLost) }

// Refused marks err as a decision not to go on. It keeps err's text, and nil stays nil.
func Refused(err error) error { return mark(err, ErrRefused) }

// Refusef is Refused for a message formatted as by fmt.Errorf.
func Refusef(format string, args ...any) error { return Refused(fmt.Errorf(format, args...)) }

type marked struct{ cause, kind error }

func mark(cause, kind error) error {
	if cause == nil {
		return nil
	}
	return &marked{cause, kind}
}

func (m *marked) Error() string        { return m.cause.Error() }
func (m *marked) Unwrap() error        { return m.cause }
func (m *marked) Is(target error) bool { return target == m.kind }
