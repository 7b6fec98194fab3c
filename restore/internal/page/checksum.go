package page

// The checksum runs 32 sums side by side, each over every 32nd word of the page, so that
// vector instructions can compute it. These are their first values.
const lanes = 32

var seeds = [lanes]uint32{
	0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
	0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
	0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
	0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
}

func mix(sum, word uint32) uint32 {
	const prime = 16777619
	sum ^= word
	return sum*prime ^ sum>>17
}

// mixPlainly is the twin of the vector code.
func mixPlainly(sums *[lanes]uint32, p *Page) {
	for row := p[:]; len(row) > 0; row = row[4*lanes:] {
		words := (*[4 * lanes]byte)(row)
		for i := range sums {
			sums[i] = mix(sums[i], le.Uint32(words[4*i:]))
		}
	}
}

// SetChecksum follows the last change to a page. The sum covers its place in the relation too.
func (p *Page) SetChecksum(block uint32) {
	p.setField(checksumAt, 0)
	sums := seeds
	mixPage(&sums, p)
	all := block
	for _, sum := range sums {
		all ^= mix(mix(sum, 0), 0)
	}
	p.setField(checksumAt, int(all%65535+1))
}
