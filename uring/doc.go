// Package uring queues positional reads and writes, syncs and page-cache advice, and
// carries them out through io_uring or through a pool of pread and pwrite calls. The two
// back ends keep the same contract, so a program need not know which it got:
// most containers forbid io_uring, and only Linux has it.
//
// A [Queue] takes requests from any goroutine and never makes one wait to
// submit: what does not fit in the queue's depth is parked in order. Short
// and interrupted reads are continued, and completions arrive in any order.
// The queue owns no buffers and waits for no consumer, so a caller that is
// slow to use what it read holds up nobody else.
//
// The kernel may write to a buffer until its request is done, even after a
// cancellation, and closing a ring does not stop it. [Queue.Close] therefore
// waits for every request. Close the queue first, and then its files and any
// [Arena].
//
// On Linux the ring is driven through golang.org/x/sys. On 64-bit Linux the
// build tag giouring selects github.com/pawelgaczynski/giouring, which also
// needs -ldflags=-checklinkname=0.
package uring
