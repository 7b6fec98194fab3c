package stream

import "encoding/binary"

// updateAdler32 adds p to an Adler-32 checksum, eight bytes at a time. The
// standard library's takes over twice as long (BenchmarkAdler32), and on data
// that packs well that is longer than inflating it.
//
// A word's even and odd bytes are summed in four 16-bit lanes each. One
// multiplication then adds the lanes, with weights, into the top lane.
func updateAdler32(checksum uint32, p []byte) uint32 {
	const (
		modulus     = 65521
		group       = 32 // bytes whose weighted sum fits in a lane
		run         = 1 << 20
		lanes       = 0x00ff00ff00ff00ff
		ones        = 0x0001000100010001
		evenWeights = 0x0008000600040002
	)
	low, high := uint64(checksum&0xffff), uint64(checksum>>16)
	for len(p) > 0 {
		part := p[:min(len(p), run)]
		p = p[len(part):]
		for ; len(part) >= group; part = part[group:] {
			a, b := binary.LittleEndian.Uint64(part), binary.LittleEndian.Uint64(part[8:])
			c, d := binary.LittleEndian.Uint64(part[16:]), binary.LittleEndian.Uint64(part[24:])
			odd := a>>8&lanes + b>>8&lanes + c>>8&lanes + d>>8&lanes
			sum := a&lanes + a>>8&lanes
			earlier := sum // each word counts once more for every word after it
			sum += b&lanes + b>>8&lanes
			earlier += sum
			sum += c&lanes + c>>8&lanes
			earlier += sum
			sum += d&lanes + d>>8&lanes
			high += group*low + 8*(earlier*ones>>48) + (sum*evenWeights-odd*ones)>>48
			low += sum * ones >> 48
		}
		for _, b := range part {
			low += uint64(b)
			high += low
		}
		low, high = low%modulus, high%modulus
	}
	return uint32(high<<16 | low)
}
