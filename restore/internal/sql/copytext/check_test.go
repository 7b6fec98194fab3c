package copytext

import "testing"

func TestCheckerPointsAtTheFaultyRow(t *testing.T) {
	c := NewChecker(2)
	index, err := c.Feed([]byte("1\t2\n3\n"))
	if index != 4 || err == nil || c.Rows() != 1 {
		t.Errorf("got index %d after %d rows: %v", index, c.Rows(), err)
	}
}
