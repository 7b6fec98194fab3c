package restore

import "github.com/pgrush/pgrush/restore/internal/errkind"

// The kinds of error that a caller can act on. Test for them with [errors.Is].
var (
	// ErrDamaged is an archive whose bytes are cut or corrupt. Another copy may work.
	ErrDamaged = errkind.ErrDamaged
	// ErrConnectionLost is a connection that ended during the run. With
	// Load.Resume, running again continues the restore.
	ErrConnectionLost = errkind.ErrConnectionLost
	// ErrRefused is a run that pgrush declined because of its options or the
	// state of the target. It fails the same way until one of them changes.
	ErrRefused = errkind.ErrRefused
)
