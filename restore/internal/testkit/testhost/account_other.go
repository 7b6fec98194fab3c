//go:build !unix

package testhost

import (
	"os"
	"syscall"
)

// Account is always the current user on this platform, which also has no watchdog.
type Account struct{}

func ServerAccount() (Account, error)            { return Account{}, nil }
func (Account) Attributes() *syscall.SysProcAttr { return nil }
func (Account) Own(string) error                 { return nil }
func (Account) CanEnter(string) bool             { return true }
func (Account) TempDir() string                  { return os.TempDir() }

func (Account) Watchdog(string, ...string) (dismiss func(), err error) { return func() {}, nil }
