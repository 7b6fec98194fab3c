package selection

import (
	"io"
	"strconv"
	"strings"
)

// ReadList returns the dump ids of an edited listing, in order. It calls ignored
// with each line that has no id, repeats one, or has one above maxID.
func ReadList(r io.Reader, maxID int, ignored func(line string)) ([]int, error) {
	var ids []int
	seen := map[int]bool{}
	text := newLines(r)
	for {
		line, ok := text.next()
		if !ok {
			return ids, text.err
		}
		line, _, _ = strings.Cut(line, ";")
		number := strings.TrimLeft(line, space)
		if number == "" {
			continue
		}
		number = strings.TrimPrefix(number, "+")
		number = number[:len(number)-len(strings.TrimLeft(number, "0123456789"))]
		id, err := strconv.Atoi(number)
		if err != nil || id == 0 || id > maxID || seen[id] {
			ignored(line)
			continue
		}
		seen[id] = true
		ids = append(ids, id)
	}
}
