//go:build !amd64

package page

func mixPage(sums *[lanes]uint32, p *Page) { mixPlainly(sums, p) }
