//go:build !linux

package room

// At does not know the free space on this platform, whose usual file systems may compress or share it.
func At(string) Room { return Room{} }
