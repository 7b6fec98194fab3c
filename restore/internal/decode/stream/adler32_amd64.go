package stream

import "golang.org/x/sys/cpu"

// groupSums are spread over the lanes of three registers.
type groupSums struct {
	bytes [4]uint64
	// earlier counts each byte once for every group after its own.
	earlier [4]uint64
	// weighted counts each byte once for every byte from it to its group's end.
	weighted [8]uint32
}

var adlerWeights = [adlerGroup]byte{32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1}

//go:noescape
func sumGroupsAVX2(sums *groupSums, weights *[adlerGroup]byte, p []byte)

func addGroups(low, high uint64, p []byte) (uint64, uint64) {
	if !cpu.X86.HasAVX2 || len(p) == 0 {
		return addGroupsPlainly(low, high, p)
	}
	var sums groupSums
	sumGroupsAVX2(&sums, &adlerWeights, p)
	high += uint64(len(p)) * low
	for i := range sums.bytes {
		low += sums.bytes[i]
		high += adlerGroup*sums.earlier[i] + uint64(sums.weighted[2*i]) + uint64(sums.weighted[2*i+1])
	}
	return low, high
}
