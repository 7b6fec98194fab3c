//go:build unix

package connect

import (
	"io/fs"
	"syscall"
)

// keyIsExposed allows root to share a key with a group, as system-wide keys are.
func keyIsExposed(info fs.FileInfo) bool {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid == 0 {
		return info.Mode()&0o037 != 0
	}
	return info.Mode()&0o077 != 0
}
