// Package testhost holds what the throwaway servers of the tests need from the machine.
//
// PostgreSQL and PgBouncer refuse to run as root, and must not outlive a test
// that is killed. An Account runs them as another user where that is needed,
// and starts the watchdog that cleans up after them.
package testhost

import (
	"net"
	"os"
	"strings"
)

// Loopback is the only address that a test server listens on.
const Loopback = "127.0.0.1"

// FreePort returns a loopback port that was free a moment ago.
func FreePort() (int, error) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(Loopback)})
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

// UnderCI reports whether a missing program must fail a test instead of skipping it.
func UnderCI() bool { return strings.EqualFold(os.Getenv("CI"), "true") }

// WriteFile writes a file that only the account can read.
func (a Account) WriteFile(path, content string) error {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return err
	}
	return a.Own(path)
}
