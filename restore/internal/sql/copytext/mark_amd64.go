package copytext

import "golang.org/x/sys/cpu"

//go:noescape
func markAVX2(marks []uint64, text []byte)

func mark(marks []uint64, text []byte) {
	if cpu.X86.HasAVX2 && len(marks) > 0 {
		markAVX2(marks, text[:len(marks)*maskBytes])
	} else {
		markPlainly(marks, text)
	}
}
