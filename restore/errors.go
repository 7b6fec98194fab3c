package restore

import "github.com/pgrush/pgrush/restore/internal/diag"

// The kinds of error that a caller can act on. Test for them with [errors.Is].
var (
	// ErrDamaged is an archive whose bytes are cut or corrupt. Another copy may work.
	ErrDamaged = diag.ErrDamaged
	// ErrConnectionLost is a connection that ended during the run. With
	// Load.Resume, running again continues the restore.
	ErrConnectionLost = diag.ErrConnectionLost
	// ErrRefused is a run that pgrush declined because of its options or the
	// state of the target. It fails the same way until one of them changes.
	ErrRefused = diag.ErrRefused
)
