//go:build !amd64

package stream

func addGroups(low, high uint64, p []byte) (uint64, uint64) { return addGroupsPlainly(low, high, p) }
