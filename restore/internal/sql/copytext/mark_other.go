//go:build !amd64

package copytext

func mark(marks []uint64, text []byte) { markPlainly(marks, text) }
