package cmdline

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/message"
)

// isURL reports whether an operand looks like a URL, and names no local file.
func isURL(operand string) bool {
	_, err := os.Lstat(operand)
	return err != nil && strings.Contains(operand, "://")
}

// inLocalFolder reports whether a file of this name could be created, however odd the name.
func inLocalFolder(name string) bool {
	_, err := os.Stat(filepath.Dir(name))
	return err == nil
}

// withoutSecrets returns an operand fit for a message: a URL loses its user info and its query.
// A connection URI keeps its user, to be recognisable.
func withoutSecrets(operand string) string {
	if !isURL(operand) {
		return operand
	}
	scheme, rest, _ := strings.Cut(operand, "://")
	rest, _, _ = strings.Cut(rest, "?")
	if scheme == "postgres" || scheme == "postgresql" {
		return message.Mask(scheme + "://" + rest)
	}
	return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
}
