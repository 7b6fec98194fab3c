package wrapper

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"filippo.io/age"
	"filippo.io/age/agessh"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// maxKeyFile is far more than any key takes. It keeps a dump that was named by mistake out of memory.
const maxKeyFile = 1 << 20

// Keys are age's identities. No error holds any part of one.
type Keys struct {
	paths      []string
	identities []age.Identity
	used       atomic.Bool
}

// ReadKeys reads each file once, so it may be a pipe. It returns nil if there are none.
func ReadKeys(paths []string) (*Keys, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	keys := &Keys{paths: paths}
	for _, path := range paths {
		identities, err := readIdentities(path)
		if err != nil {
			return nil, diag.Refusef("--identity: %w", err)
		}
		keys.identities = append(keys.identities, identities...)
	}
	return keys, nil
}

// Unused reports whether there are keys that no input has asked for.
func (k *Keys) Unused() bool { return k != nil && !k.used.Load() }

const pipeFromAge = "run age yourself: age -d -i KEY DUMP | pgrush OPTIONS"

// mayBeKey knows a key's text, bare or in base64, which an error about a missing file would quote.
func mayBeKey(path string) bool {
	const longName = 200
	return len(path) > longName || slices.ContainsFunc([]string{"AGE-SECRET-KEY-", "QUdFLVNFQ1JFVC1L", "AGE-PLUGIN-", "PRIVATE KEY", "\n"}, func(sign string) bool { return strings.Contains(path, sign) })
}

func readIdentities(path string) ([]age.Identity, error) {
	if _, err := os.Stat(path); err != nil && mayBeKey(path) {
		return nil, errors.New("it takes the name of a file, not the key itself")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(psql.Decode(file), maxKeyFile))
	if err != nil {
		return nil, err
	}
	identities, err := parseIdentities(text)
	if err != nil {
		return nil, fmt.Errorf(`"%s" %w`, path, err)
	}
	return identities, nil
}

func parseIdentities(text []byte) ([]age.Identity, error) {
	if w := Match(text); w != nil && w.Encrypts {
		return nil, errors.New("is itself encrypted; if it is a key with a passphrase, " + pipeFromAge)
	}
	if bytes.Contains(text, []byte("PRIVATE KEY-----")) {
		identity, err := agessh.ParseIdentity(text)
		if err != nil {
			return nil, errors.New("is no RSA or Ed25519 key of SSH without a passphrase; if it has one, " + pipeFromAge)
		}
		return []age.Identity{identity}, nil
	}
	var identities []age.Identity
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		parsed, err := age.ParseIdentities(strings.NewReader(line))
		if err != nil {
			return nil, fmt.Errorf("has on line %d %s", i+1, describeNonKey(line))
		}
		identities = append(identities, parsed...)
	}
	if len(identities) == 0 {
		return nil, errors.New("holds no key; name the file that age-keygen wrote")
	}
	return identities, nil
}

func describeNonKey(line string) string {
	switch {
	case strings.HasPrefix(line, "age1"), strings.HasPrefix(line, "ssh-"):
		return "a public key, which only encrypts; name the file with the secret one"
	case strings.HasPrefix(line, "AGE-PLUGIN-"):
		return "a key that needs a plugin; " + pipeFromAge
	case strings.HasPrefix(line, "AGE-SECRET-KEY-"):
		return "a key that is mistyped or cut short; copy it again"
	}
	return "something that is no key; name the file that age-keygen wrote"
}
