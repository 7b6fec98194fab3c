package task

import (
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
)

// The SQLSTATEs that change what happens next.
const (
	deadlockDetected  = "40P01"
	outOfSharedMemory = "53200"
	ioError           = "58030"
	// insufficientResources is a class: disk, memory, connections and configured limits.
	insufficientResources = "53"
)

// transient reports a failure that another try may not meet.
func transient(f *diag.Failure) bool {
	return f != nil && (f.SQLState == deadlockDetected || f.SQLState == outOfSharedMemory || lacksSharedMemory(f))
}

// lacksSharedMemory reports a failure to set up the memory that parallel workers
// share. A full /dev/shm has the SQLSTATE of a full disk, so the origin tells.
func lacksSharedMemory(f *diag.Failure) bool { return f.SourceFile == "dsm_impl.c" }

// lacksResource reports a failure that is the server's state and not the entry's fault.
func lacksResource(f diag.Failure) bool {
	return strings.HasPrefix(f.SQLState, insufficientResources) || f.SQLState == ioError
}
