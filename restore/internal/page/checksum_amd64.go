package page

import "golang.org/x/sys/cpu"

//go:noescape
func mixAVX2(sums *[lanes]uint32, p *Page)

func mixPage(sums *[lanes]uint32, p *Page) {
	if cpu.X86.HasAVX2 {
		mixAVX2(sums, p)
	} else {
		mixPlainly(sums, p)
	}
}
