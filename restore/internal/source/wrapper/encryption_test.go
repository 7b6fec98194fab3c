package wrapper_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

// ageFolder holds the keys "key" and "other", and "key.pub".
func ageFolder(t *testing.T, content []byte) string {
	dir := inputtest.Folder(t, map[string][]byte{"dump": content})
	inputtest.Shell(t, dir, "age-keygen -o key; age-keygen -o other; age-keygen -y key >key.pub", "age", "age-keygen")
	return dir
}

func readWith(t *testing.T, sealed []byte, check func(inputtest.Contents, error), keyFiles ...string) {
	t.Helper()
	for _, cfg := range inputtest.Ways(t, sealed) {
		cfg.Keys = inputtest.Must(wrapper.ReadKeys(keyFiles))(t)
		cfg.IO.QueueDepth = 1 // a view must not wait for the slot that it holds
		check(inputtest.ReadAll(t.Context(), cfg))
	}
}

func isSource(t *testing.T) func(inputtest.Contents, error) {
	return func(got inputtest.Contents, err error) { t.Helper(); inputtest.WantSource(t, got, err) }
}

func isError(t *testing.T, kind error, parts ...string) func(inputtest.Contents, error) {
	return func(_ inputtest.Contents, err error) {
		t.Helper()
		if inputtest.WantError(t, err, parts...); !errors.Is(err, kind) {
			t.Errorf("%v is not of the kind %q", err, kind)
		}
	}
}

func wantDamageShows(t *testing.T, sealed []byte, keyFiles ...string) {
	t.Helper()
	changed := bytes.Clone(sealed)
	changed[len(changed)/2] ^= 1
	for _, bad := range [][]byte{changed, sealed[:len(sealed)/2], sealed[:len(sealed)-60]} {
		readWith(t, bad, isError(t, diag.ErrDamaged), keyFiles...)
	}
}

func TestAge(t *testing.T) {
	dir := ageFolder(t, inputtest.FixtureBytes(t, "pg18-none.dump"))
	key, other := filepath.Join(dir, "key"), filepath.Join(dir, "other")
	for _, script := range []string{
		"age -R key.pub dump",
		"age -a -R key.pub dump",
		`printf '\xef\xbb\xbf'; age -a -R key.pub dump | sed 's/$/\r/'`,
		"gzip <dump | age -R key.pub",
		"tar -cf - dump key.pub | age -R key.pub",
		"zip -q - dump key.pub | age -R key.pub",
	} {
		t.Run(script, func(t *testing.T) {
			sealed := inputtest.Shell(t, dir, script, "zip")
			readWith(t, sealed, isSource(t), other, key)
			readWith(t, sealed, isError(t, diag.ErrRefused, "encrypted with age", "--identity=FILE"))
			readWith(t, sealed, isError(t, diag.ErrRefused, `no key in "`+other+`" opens it`), other)
			wantDamageShows(t, sealed, key)
		})
	}
}

func TestAnAgeFileIsReadAnywhere(t *testing.T) {
	const chunk = 64 << 10
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, chunk - 1, chunk, chunk + 1, 5 * chunk} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		dir := ageFolder(t, content)
		sealed := inputtest.Shell(t, dir, "age -R key.pub dump | tee sealed")
		pool := inputtest.Must(readahead.New(readahead.Config{}))(t)
		tools := wrapper.Tools{Keys: inputtest.Must(wrapper.ReadKeys([]string{filepath.Join(dir, "key")}))(t), Memory: chunk}
		file := inputtest.Must(pool.Open(filepath.Join(dir, "sealed")))(t)
		plain := inputtest.Must(wrapper.Match(sealed).OpenFile(t.Context(), tools, file))(t)
		for range 50 {
			from, before := random.IntN(size), pool.Stats().Reads
			got := make([]byte, 1+random.IntN(size-from))
			inputtest.Must(plain.ReadRange(t.Context(), got, int64(from)))(t)
			if reads := pool.Stats().Reads - before; !bytes.Equal(got, content[from:from+len(got)]) || reads != 1 {
				t.Fatalf("%d bytes at %d of %d are wrong, or took %d reads", len(got), from, size, reads)
			}
		}
		inputtest.Check(t, pool.Close())
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	dir := ageFolder(t, inputtest.FixtureBytes(t, "pg18-gzip.dump"))
	sealed := inputtest.Shell(t, dir, "ssh-keygen -qt ed25519 -N '' -f ssh; age -R key.pub -R ssh.pub dump", "ssh-keygen")
	for _, name := range []string{"key", "ssh"} {
		key := string(inputtest.Must(os.ReadFile(filepath.Join(dir, name)))(t))
		crlf := strings.ReplaceAll(key, "\n", "\r\n")
		utf16 := inputtest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf))(t)
		for _, text := range []string{"\ufeff" + key, crlf, utf16, strings.TrimSpace(key), "\n  # for the nightly dump\n" + strings.TrimSpace(key) + " \n\n"} {
			readWith(t, sealed, isSource(t), inputtest.Save(t, "key", []byte(text)))
		}
	}
}

func TestABadKeyFileIsExplainedAndNotQuoted(t *testing.T) {
	dir := ageFolder(t, nil)
	key := strings.TrimSpace(string(inputtest.Shell(t, dir, "tail -n 1 key")))
	for path, want := range map[string]string{
		filepath.Join(dir, "key.pub"):                      "a public key",
		inputtest.Save(t, "a", []byte(key[:len(key)-1])):   "mistyped or cut short",
		inputtest.Save(t, "b", []byte("# none\nkey="+key)): "line 2 something that is no key",
		inputtest.Save(t, "c", nil):                        "holds no key",
		key:                                                "not the key itself",
		"-----BEGIN OPENSSH PRIVATE KEY-----\n" + key[16:]: "not the key itself",
	} {
		_, err := wrapper.ReadKeys([]string{path})
		if inputtest.WantError(t, err, want); strings.Contains(err.Error(), key[20:30]) {
			t.Errorf("the error quotes the key: %v", err)
		}
	}
}

// useGPGHome gives gpg a folder of its own. A test's would be too long a path for the agent's socket.
func useGPGHome(t *testing.T, settings string) {
	home := inputtest.Must(os.MkdirTemp("", "gpg"))(t)
	t.Cleanup(func() {
		_ = exec.Command("gpgconf", "--homedir", home, "--kill", "all").Run()
		_ = os.RemoveAll(home)
	})
	t.Setenv("GNUPGHOME", home)
	inputtest.Check(t, os.WriteFile(filepath.Join(home, "gpg.conf"), []byte("pinentry-mode loopback\nno-symkey-cache\ns2k-count 65536\n"+settings), 0o600))
}

func TestGnuPG(t *testing.T) {
	dir := inputtest.Folder(t, map[string][]byte{"dump": inputtest.FixtureBytes(t, "pg18-none.dump")})
	t.Chdir(t.TempDir())
	useGPGHome(t, "passphrase dummy\nuse-embedded-filename\n")
	inputtest.Shell(t, dir, "gpg --batch --passphrase '' --quick-gen-key backup future-default", "gpg", "gpg-agent")
	var all [][]byte
	for _, options := range []string{"-c", "-ca", "-c -z0", "-se -r backup"} {
		sealed := inputtest.Shell(t, dir, "gpg --batch -o - "+options+" dump")
		readWith(t, sealed, isSource(t))
		wantDamageShows(t, sealed)
		all = append(all, sealed)
	}
	if made := inputtest.Must(os.ReadDir("."))(t); len(made) > 0 {
		t.Errorf("gpg wrote %s", made[0].Name())
	}
	readWith(t, inputtest.Shell(t, dir, "gpg --batch -o - -sa dump"), isError(t, diag.ErrRefused, "only signed"))

	useGPGHome(t, "passphrase wrong\n")
	for _, sealed := range all {
		readWith(t, sealed, isError(t, diag.ErrRefused, "encrypted with GnuPG", "gpg could not open it"))
	}
	t.Setenv("PATH", t.TempDir())
	readWith(t, all[0], isError(t, diag.ErrRefused, "encrypted with GnuPG", "install it"))
}

func TestAnXZFilterIsNoDamage(t *testing.T) {
	dir := inputtest.Folder(t, map[string][]byte{"dump": inputtest.FixtureBytes(t, "pg18-none.dump")})
	readWith(t, inputtest.Shell(t, dir, "xz --x86 --lzma2 <dump", "xz"), func(_ inputtest.Contents, err error) {
		if inputtest.WantError(t, err, "not supported", "xz -dc"); errors.Is(err, diag.ErrDamaged) {
			t.Errorf("a sound file is called damaged: %v", err)
		}
	})
}
