package forward

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

func TestATemporaryFileHoldsNoClearText(t *testing.T) {
	temp, err := NewTempFile()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = temp.Close() }()
	const offset = 7
	text := bytes.Repeat([]byte("a secret row\n"), 50_000)
	store := func() []byte {
		_, writeErr := temp.WriteAt(text, offset)
		stored, err := io.ReadAll(io.NewSectionReader(temp.file, offset, int64(len(text))))
		if err := errors.Join(writeErr, err); err != nil || bytes.Contains(stored, []byte("secret")) {
			t.Fatalf("the disk has the text, or: %v", err)
		}
		return stored
	}
	first := store()
	if temp.Forget(); bytes.Equal(store()[:16], first[:16]) {
		t.Error("one key covered a place twice")
	}
	for _, from := range []int{0, 9, 10, sealedPiece - 1, len(text) - 40} {
		got := make([]byte, 40)
		if _, err := temp.ReadAt(got, int64(offset+from)); err != nil || !bytes.Equal(got, text[from:from+40]) {
			t.Errorf("at %d: got %q, %v", from, got, err)
		}
	}
}
