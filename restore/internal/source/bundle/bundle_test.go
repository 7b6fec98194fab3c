package bundle_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type files = map[string][]byte

// packers are the real programs, each writing all of its folder to standard output.
var packers = map[string]string{
	"zip":             "zip -qr ../$$.zip . && cat ../$$.zip",
	"stored zip":      "zip -0qr ../$$.zip . && cat ../$$.zip",
	"zip64":           "zip -fz -qr ../$$.zip . && cat ../$$.zip",
	"zip from a pipe": "zip -qr - . | cat",
	"bzip2 in a zip":  "zip -Z bzip2 -qr - . | cat",
	"tar":             "tar -cf - .",
	"tar.gz":          "tar -czf - *",
}

func pack(t *testing.T, packer string, content files) []byte {
	return inputtest.Shell(t, inputtest.Folder(t, content), packers[packer], "zip", "tar")
}

func eachPacker(t *testing.T, test func(t *testing.T, pack func(files) []byte)) {
	t.Parallel()
	for packer := range packers {
		t.Run(packer, func(t *testing.T) { test(t, func(content files) []byte { return pack(t, packer, content) }) })
	}
}

func eachWay(t *testing.T, packed []byte, member string, check func(inputtest.Contents, error)) {
	t.Helper()
	for _, cfg := range inputtest.Ways(t, packed) {
		cfg.Member = member
		check(inputtest.ReadAll(t.Context(), cfg))
	}
}

func wantSource(t *testing.T, packed []byte, member string) {
	t.Helper()
	eachWay(t, packed, member, func(got inputtest.Contents, err error) { inputtest.WantSource(t, got, err) })
}

func wantError(t *testing.T, packed []byte, member string, parts ...string) {
	t.Helper()
	eachWay(t, packed, member, func(_ inputtest.Contents, err error) { inputtest.WantError(t, err, parts...) })
}

func TestTheOnlyDumpIsFound(t *testing.T) {
	eachPacker(t, func(t *testing.T, pack func(files) []byte) {
		dump := inputtest.FixtureBytes(t, "pg18-none.dump")
		directory := files{"globals.sql": []byte("CREATE ROLE a;")}
		for _, f := range inputtest.FilesOf(t, "pg18-zstd.dir") {
			directory["night/shop/"+f.Name] = f.Data
		}
		for _, content := range []files{
			{"db/shop.DUMP": dump, "__MACOSX/db/._shop.DUMP": {0, 5}, "filestore/ab/upload": inputtest.FixtureBytes(t, "pg13-gzip.dump")},
			{"db/database.dump.gz": inputtest.Wrap(t, "gzip", dump)},
			{"without a suffix": dump},
			{"shop.tar": inputtest.FixtureBytes(t, "pg18.tar")},
			directory,
		} {
			content["manifest.json"], content["uploads.tar.gz"] = []byte("{}"), pack(files{"a.png": {1}})
			wantSource(t, pack(content), "")
		}
	})
}

func TestSeveralDumpsAreListed(t *testing.T) {
	eachPacker(t, func(t *testing.T, pack func(files) []byte) {
		content := files{"db/main.dump": inputtest.FixtureBytes(t, "pg18-lz4.dump"), "db/ci.sql.gz": {}, "other": inputtest.FixtureBytes(t, "pg18-gzip.dump")}
		for _, f := range inputtest.FilesOf(t, "pg18-lz4.dir") {
			content["dir/"+f.Name] = f.Data
		}
		packed := pack(content)
		wantError(t, packed, "", "holds 3 dumps", `"db/main.dump"`, `"db/ci.sql.gz"`, `"dir"`, "--member=NAME")
		wantError(t, packed, "main.dump", `has no "main.dump"`, `"db/main.dump"`)
		for _, member := range []string{"db/main.dump", "./db/main.dump", "other", "dir", "dir/", "dir/toc.dat"} {
			wantSource(t, packed, member)
		}
		wantError(t, pack(files{"a.png": {1}}), "", "no other dump", `"a.png"`)
	})
}

func TestRolesDoNotStandInForTheDump(t *testing.T) {
	eachPacker(t, func(t *testing.T, pack func(files) []byte) {
		for _, name := range []string{"a.bak", "shop.bak"} {
			packed := pack(files{"globals.sql": []byte("CREATE ROLE a;\n"), name: inputtest.FixtureBytes(t, "pg18.tar")})
			wantError(t, packed, "", "holds 2 dumps", name)
			wantSource(t, packed, name)
		}
	})
}

func TestAZipOfStandardInput(t *testing.T) {
	dir := inputtest.Folder(t, files{"dump": inputtest.FixtureBytes(t, "pg18-none.dump")})
	for _, command := range []string{"cat dump | zip -q a.zip - && cat a.zip", "cat dump | zip -q | cat"} {
		wantSource(t, inputtest.Shell(t, dir, command, "zip"), "")
	}
}

func TestAdviceForABundleInABundleWorks(t *testing.T) {
	inner := pack(t, "zip", files{"a.dump": {}, "b.dump": inputtest.FixtureBytes(t, "pg18-gzip.dump")})
	path := inputtest.Save(t, "outer", pack(t, "tar", files{"in.zip": inner}))
	_, err := inputtest.ReadAll(t.Context(), input.Config{Path: path, Member: "in.zip"})
	inputtest.WantError(t, err, "holds 2 dumps")
	_, command, _ := strings.Cut(err.Error(), "is off: ")
	wantSource(t, inputtest.Shell(t, t.TempDir(), strings.Replace(command, "pgrush OPTIONS", "cat", 1)), "b.dump")
}

func TestMemberIsRefusedWithoutABundle(t *testing.T) {
	for _, name := range []string{"pg18.tar", "pg18-gzip.dump"} {
		wantError(t, inputtest.FixtureBytes(t, name), "shop.dump", "leave out --member")
	}
}

// An uncompressed archive has no checksum of its own.
func TestAChangedByteOrACutIsDamage(t *testing.T) {
	for _, packer := range []string{"zip", "stored zip", "zip64", "tar.gz"} {
		packed := pack(t, packer, files{"shop.dump": inputtest.FixtureBytes(t, "pg18-none.dump")})
		changed := bytes.Clone(packed)
		changed[len(changed)/2] ^= 1
		for _, member := range []string{"", "shop.dump"} {
			for _, bad := range [][]byte{changed, packed[:len(packed)-5], packed[:len(packed)/2]} {
				eachWay(t, bad, member, func(_ inputtest.Contents, err error) { inputtest.WantDamage(t, err) })
			}
		}
	}
}

func TestADumpBeforeACutCanBeNamed(t *testing.T) {
	dir := inputtest.Folder(t, files{"a.dump": inputtest.FixtureBytes(t, "pg18-gzip.dump"), "uploads": make([]byte, 100_000)})
	packed := inputtest.Shell(t, dir, "tar -cf - a.dump uploads", "tar")
	packed = packed[:len(packed)-50_000]
	wantError(t, packed, "", "cut short", `--member=NAME: "a.dump"`)
	wantSource(t, packed, "a.dump")
}

func TestANameIsNeverAPath(t *testing.T) {
	root := t.TempDir()
	t.Setenv("TMPDIR", filepath.Join(root, "a", "b"))
	inputtest.Check(t, os.MkdirAll(os.TempDir(), 0o700))
	dump := inputtest.FixtureBytes(t, "pg18-gzip.dump")
	for _, name := range []string{"../../out.dump", filepath.ToSlash(filepath.Join(root, "out.dump")), `..\..\out.dump`} {
		var zipped, tarred bytes.Buffer
		z, w := zip.NewWriter(&zipped), tar.NewWriter(&tarred)
		inputtest.Must(inputtest.Must(z.Create(name))(t).Write(dump))(t)
		inputtest.Check(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(dump))}))
		inputtest.Must(w.Write(dump))(t)
		inputtest.Check(t, errors.Join(z.Close(), w.Close()))
		wantSource(t, zipped.Bytes(), "")
		wantSource(t, tarred.Bytes(), "")
	}
	if _, err := os.Stat(filepath.Join(root, "out.dump")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a member's name made a file: %v", err)
	}
}

func TestOnlyADumpThatMustBeIsCopied(t *testing.T) {
	packed := pack(t, "tar.gz", files{"a.dump": inputtest.FixtureBytes(t, "pg18-gzip.dump")})
	behindDirectory := pack(t, "tar.gz", files{"0/3000.dat": {1}, "a.dump": inputtest.FixtureBytes(t, "pg18-gzip.dump")})
	path := inputtest.Save(t, "backup", packed)
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	_, err := inputtest.ReadAll(t.Context(), input.Config{Path: path})
	inputtest.WantError(t, err, "TMPDIR", `--member=NAME, which needs no copy: "a.dump"`)
	got, err := inputtest.ReadAll(t.Context(), input.Config{Path: path, Member: "a.dump"})
	inputtest.WantSource(t, got, err)
	got, err = inputtest.ReadAll(t.Context(), input.Config{Reader: bytes.NewReader(behindDirectory), Member: "a.dump"})
	inputtest.WantSource(t, got, err)
}

func TestAdviceForAZipWithAPasswordWorks(t *testing.T) {
	dump := inputtest.FixtureBytes(t, "pg18-gzip.dump")
	dir := inputtest.Folder(t, files{"it's.dump": dump})
	inputtest.Shell(t, dir, "zip -qP dummy a.zip *.dump", "zip", "unzip")
	_, err := inputtest.ReadAll(t.Context(), input.Config{Path: filepath.Join(dir, "a.zip")})
	inputtest.WantError(t, err, "has a password")
	_, command, _ := strings.Cut(err.Error(), "as in: ")
	if got := inputtest.Shell(t, dir, "export UNZIP=-Pdummy; "+strings.Replace(command, "pgrush OPTIONS", "cat", 1)); !bytes.Equal(got, dump) {
		t.Errorf("%s does not give the dump", command)
	}
}

func FuzzBundle(f *testing.F) {
	var zipped bytes.Buffer
	z := zip.NewWriter(&zipped)
	inputtest.Must(inputtest.Must(z.Create("d/toc.dat"))(f).Write([]byte("PGDMP")))(f)
	inputtest.Check(f, z.Close())
	f.Add(zipped.Bytes())
	f.Add(inputtest.Pack(f, "pg18-lz4.dir", "d")[:4096])
	f.Fuzz(func(t *testing.T, packed []byte) {
		for _, cfg := range []input.Config{{Location: &inputtest.Memory{File: packed}}, {Reader: bytes.NewReader(packed)}} {
			if _, err := inputtest.ReadAll(t.Context(), cfg); errors.Is(err, io.EOF) {
				t.Errorf("the error passes for a clean end: %v", err)
			}
		}
	})
}
