package room

import (
	"slices"

	"golang.org/x/sys/unix"
)

// compressing are the file systems on which data may take much less than its size.
var compressing = []uint32{0x2fc12fc1 /* ZFS */, unix.BTRFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC}

// At returns the room on the file system that holds a path.
func At(path string) Room {
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil || fs.Blocks == 0 || slices.Contains(compressing, uint32(fs.Type)) {
		return Room{}
	}
	return Room{Path: path, Free: int64(fs.Bavail) * int64(fs.Frsize)}
}
