package uring

import "fmt"

// Backend selects how requests reach the kernel.
type Backend int

const (
	// Auto uses io_uring where the system allows it, and Pread elsewhere.
	Auto Backend = iota
	// Ring uses io_uring, or fails with the reason.
	Ring
	// Pread uses ordinary positional reads and writes from a pool of goroutines.
	// It never makes an io_uring system call.
	Pread
)

// String returns "auto", "uring" or "pread".
func (b Backend) String() string {
	switch b {
	case Auto:
		return "auto"
	case Ring:
		return "uring"
	case Pread:
		return "pread"
	}
	return fmt.Sprintf("Backend(%d)", int(b))
}

// Driver names the io_uring driver in this build: "giouring", "x/sys" or "none".
func Driver() string { return driverName }
