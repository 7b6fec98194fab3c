package stream

import "encoding/binary"

const (
	// adlerGroup is the bytes that are summed at once.
	adlerGroup = 32
	// adlerRun is few enough bytes for no sum to overflow.
	adlerRun = 1 << 20
)

// updateAdler32 adds p to an Adler-32 checksum. The standard library's takes several times
// as long (BenchmarkAdler32), and on data that packs well that is longer than inflating it.
func updateAdler32(checksum uint32, p []byte) uint32 {
	const modulus = 65521
	low, high := uint64(checksum&0xffff), uint64(checksum>>16)
	for len(p) > 0 {
		run := p[:min(len(p), adlerRun)]
		p = p[len(run):]
		whole := len(run) - len(run)%adlerGroup
		low, high = addGroups(low, high, run[:whole])
		for _, b := range run[whole:] {
			low += uint64(b)
			high += low
		}
		low, high = low%modulus, high%modulus
	}
	return uint32(high<<16 | low)
}

// addGroupsPlainly sums a word's even and odd bytes in four 16-bit lanes each.
// One multiplication then adds the lanes, with weights, into the top lane.
func addGroupsPlainly(low, high uint64, p []byte) (uint64, uint64) {
	const (
		lanes       = 0x00ff00ff00ff00ff
		ones        = 0x0001000100010001
		evenWeights = 0x0008000600040002
	)
	for ; len(p) >= adlerGroup; p = p[adlerGroup:] {
		a, b := binary.LittleEndian.Uint64(p), binary.LittleEndian.Uint64(p[8:])
		c, d := binary.LittleEndian.Uint64(p[16:]), binary.LittleEndian.Uint64(p[24:])
		odd := a>>8&lanes + b>>8&lanes + c>>8&lanes + d>>8&lanes
		sum := a&lanes + a>>8&lanes
		earlier := sum // each word counts once more for every word after it
		sum += b&lanes + b>>8&lanes
		earlier += sum
		sum += c&lanes + c>>8&lanes
		earlier += sum
		sum += d&lanes + d>>8&lanes
		high += adlerGroup*low + 8*(earlier*ones>>48) + (sum*evenWeights-odd*ones)>>48
		low += sum * ones >> 48
	}
	return low, high
}
