package remote_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
	"github.com/pgrush/pgrush/uring"
)

func withSecrets(url string) string {
	return strings.Replace(url, "://", "://me:HUSH@", 1) + "?X-Amz-Signature=HUSH"
}

func wantNoSecret(t *testing.T, err error, parts ...string) {
	t.Helper()
	inputtest.WantError(t, err, parts...)
	if strings.Contains(err.Error(), "HUSH") {
		t.Errorf("a secret is in %q", err)
	}
}

func readURL(t *testing.T, url string) (inputtest.Contents, error) {
	return inputtest.ReadAll(t.Context(), input.Config{Path: url})
}

func wantSourceAt(t *testing.T, url string) {
	t.Helper()
	got, err := readURL(t, url)
	inputtest.WantSource(t, got, err)
}

func TestEveryFormat(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password != "HUSH" || r.URL.Query().Get("X-Amz-Signature") != "HUSH" || r.Method != http.MethodGet || r.Header.Get("Accept-Encoding") != "identity" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		fixtures(w, r)
	})
	for _, name := range slices.Concat(inputtest.AllFixtures, []string{"pg18.tar.bz2", "pg18-lz4.dir/", "pg18-lz4.dir/toc.dat"}) {
		t.Run(name, func(t *testing.T) { wantSourceAt(t, withSecrets(url+"/"+name)) })
	}
}

func TestATableOfContentsTakesOneRequest(t *testing.T) {
	data := append(inputtest.FixtureBytes(t, "pg18-gzip.dump"), make([]byte, 4<<20)...)
	a := inputtest.Open(t, input.Config{Path: serve(t, func(w http.ResponseWriter, r *http.Request) { sendFile(w, r, data) }) + "/a"})
	if s := a.Stats(); s.Backend != "http" || s.Requests != 1 || s.BytesRead != 256<<10 || a.Sequential() || a.TotalSize() != int64(len(data)) {
		t.Errorf("got %+v for a file of %d bytes", s, a.TotalSize())
	}
}

func TestAServerWithoutRangesIsAPipe(t *testing.T) {
	data := append(inputtest.FixtureBytes(t, "pg18.tar"), make([]byte, 1<<20)...)
	url := serve(t, withoutRanges(func(w http.ResponseWriter, r *http.Request) { sendFile(w, r, data) }))
	var said string
	a := inputtest.Open(t, input.Config{Path: url + "/a", Info: func(s string) { said += s }})
	got, err := inputtest.ReadEntries(t.Context(), a, inputtest.DataEntries(a))
	inputtest.WantSource(t, got, err)
	if !a.Sequential() || !strings.Contains(said, "as a pipe") {
		t.Errorf("Sequential is %t, after %q", a.Sequential(), said)
	}
	_, err = readURL(t, url+"/folder/")
	inputtest.WantError(t, err, "byte ranges, which a directory archive needs")
	wantSourceAt(t, serve(t, withoutRanges(fixtures))+"/pg18-zstd.dir") // its files are small
}

func TestADirectoryWhereMissingFilesAreForbidden(t *testing.T) {
	wantSourceAt(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if info, err := os.Stat(inputtest.Fixture(r.URL.Path)); err != nil || info.IsDir() {
			refuse(http.StatusForbidden, "AccessDenied", "", "")(w, r)
			return
		}
		fixtures(w, r)
	})+"/pg9.6-gzip.dir")
}

func TestEachRefusalHasItsCauseAndCure(t *testing.T) {
	remote.Hurry(t, 0)
	send := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { sendFile(w, r, []byte(text)) }
	}
	const page = "\n<!DOCTYPE html><title>Sign in</title>"
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    []string
	}{
		"404":           {http.NotFound, []string{"/a.dump", "no such file (404", "check the name"}},
		"403":           {refuse(403, "AccessDenied", "Access Denied", ""), []string{"access is denied (403", "credentials"}},
		"401":           {refuse(401, "", "", ""), []string{"wants a login"}},
		"expired":       {refuse(403, "AccessDenied", "Request has expired", ""), []string{"has expired (403", "get a new one"}},
		"expired token": {refuse(400, "ExpiredToken", "", ""), []string{"has expired (400"}},
		"signature":     {refuse(403, "SignatureDoesNotMatch", "", ""), []string{"signature is wrong", "single quotes"}},
		"region":        {refuse(400, "AuthorizationQueryParametersError", "", "<Region>eu-west-1</Region>"), []string{"is in eu-west-1", "AWS_REGION"}},
		"moved":         {refuse(301, "PermanentRedirect", "", ""), []string{"another region", "AWS_REGION"}},
		"archived":      {refuse(403, "InvalidObjectState", "", ""), []string{"archive storage class", "restore-object"}},
		"odd code":      {refuse(418, "key=HUSH", "", ""), []string{"answered 418"}},
		"HTML":          {send(page), []string{"HTML page", "the link that downloads"}},
		"endless HTML":  {withoutRanges(send(page + strings.Repeat(" ", 1<<20))), []string{"HTML page"}},
		"empty":         {send(""), []string{"the input is empty"}},
		"advice":        {send("Password: \nPGDMP\x01\x10\x00"), []string{"tail -c +12 FILE"}},
		"dropped":       {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, []string{"kept failing"}},
		"loop":          {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.String(), http.StatusFound) }, []string{"more than 10 times"}},
		"bad redirect": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/%zz?token=HUSH")
			w.WriteHeader(http.StatusFound)
		}, []string{"not valid"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readURL(t, withSecrets(serve(t, test.handler)+"/a.dump"))
			wantNoSecret(t, err, test.want...)
			if errors.Is(err, fs.ErrNotExist) != (name == "404") {
				t.Errorf("errors.Is(%q, fs.ErrNotExist) is wrong", err)
			}
		})
	}
	for url, want := range map[string]string{
		"http://me:HUSH@127.0.0.1:port/a?HUSH": "not valid",
		"s3://key:HUSH@bucket/a":               "s3://BUCKET/KEY",
		"s3://bucket/a":                        "built without S3",
	} {
		_, err := readURL(t, url)
		wantNoSecret(t, err, want)
	}
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if sent := fmt.Sprint(r.URL, r.Header); strings.Contains(sent, "HUSH") || r.Header.Get("Authorization") != "" || r.Header.Get("Range") == "" {
			t.Errorf("the other host was sent %s", sent)
		}
		fixtures(w, r)
	})
	wantSourceAt(t, withSecrets(serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "HUSH":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/latest":
			http.Redirect(w, r, "http://"+r.Host+"/monday?token=HUSH", http.StatusFound)
		default:
			http.Redirect(w, r, elsewhere+"/pg18-gzip.dump", http.StatusTemporaryRedirect)
		}
	})+"/latest"))
}

func TestTLS(t *testing.T) {
	plain := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request went unencrypted") })
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/downgrade" {
			http.Redirect(w, r, plain+"/a?token=HUSH", http.StatusFound)
			return
		}
		fixtures(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	t.Setenv("CURL_CA_BUNDLE", "")

	_, err := readURL(t, withSecrets(server.URL+"/pg18.tar"))
	wantNoSecret(t, err, "certificate is not trusted", "SSL_CERT_FILE")
	t.Setenv("CURL_CA_BUNDLE", inputtest.Save(t, "ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	wantSourceAt(t, server.URL+"/pg18.tar")
	_, err = readURL(t, server.URL+"/downgrade")
	wantNoSecret(t, err, "from https to http://")
}

func TestAPortWithoutTLSIsNotRetried(t *testing.T) {
	remote.Hurry(t, 0)
	server := httptest.NewUnstartedServer(nil)
	server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			_, _ = io.WriteString(conn, "<html>Bad request</html>")
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	_, err := readURL(t, strings.Replace(server.URL, "http:", "https:", 1)+"/a")
	inputtest.WantError(t, err, "does not speak TLS")
}

func TestOtherStoresAreNamed(t *testing.T) {
	_, err := readURL(t, "gs://backups/a.dump?token=HUSH")
	wantNoSecret(t, err, "gs:// URLs cannot be read", "AWS_ENDPOINT_URL")
}

func TestADirectoryIsNeverAMixOfTwoDumps(t *testing.T) {
	const hour = time.Hour
	for name, c := range map[string]struct {
		tocAge, dataAge time.Duration
		replaced        bool
	}{
		"data uploaded during the run": {hour, -hour, true},
		"data uploaded after toc.dat":  {2 * hour, hour, false},
		"a clock that is ahead":        {-hour, -2 * hour, false},
	} {
		_, err := readURL(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			age := c.dataAge
			if strings.HasSuffix(r.URL.Path, "/toc.dat") {
				age = c.tocAge
			}
			data, err := os.ReadFile(inputtest.Fixture(r.URL.Path))
			if err != nil {
				http.NotFound(w, r)
				return
			}
			now := time.Unix(1e9, 0).UTC()
			w.Header().Set("Date", now.Format(http.TimeFormat))
			http.ServeContent(w, r, "", now.Add(-age), bytes.NewReader(data))
		})+"/pg18-lz4.dir/")
		if (err != nil) != c.replaced || c.replaced && !strings.Contains(err.Error(), "replaced or removed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestNamesStayBeneathThePrefix(t *testing.T) {
	for _, name := range []string{"../secret.dat", "%2e%2e%2fsecret.dat", "..;", "x?y#z", "http:secret.dat"} {
		var mu sync.Mutex
		var paths []string
		_, err := readURL(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			paths = append(paths, r.URL.Path)
			mu.Unlock()
			if strings.HasSuffix(r.URL.Path, "/blobs.toc") {
				sendFile(w, r, []byte("7001 "+name+"\n"))
			} else {
				fixtures(w, r)
			}
		})+"/pg9.6-gzip.dir/")
		inputtest.WantError(t, err, "the large objects")
		mu.Lock()
		for _, path := range paths {
			if rest, ok := strings.CutPrefix(path, "/pg9.6-gzip.dir/"); !ok || strings.Contains(rest, "/") {
				t.Errorf("the name %q led to %s", name, path)
			}
		}
		mu.Unlock()
	}
}

func TestALocalFileWins(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no file name has a colon here")
	}
	url, data := serve(t, http.NotFound)+"/a.dump", inputtest.FixtureBytes(t, "pg18-gzip.dump")
	t.Chdir(t.TempDir())
	inputtest.Check(t, errors.Join(os.MkdirAll(filepath.Dir(url), 0o700), os.WriteFile(url, data, 0o600)))
	wantSourceAt(t, url)
}

func TestFlagsForDisksAreRefused(t *testing.T) {
	url := serve(t, fixtures) + "/pg18.tar"
	for flag, cfg := range map[string]readahead.Config{"--io=pread": {Backend: uring.Pread}, "--direct=off": {Direct: readahead.DirectOff}} {
		_, err := input.Open(t.Context(), input.Config{Path: url, IO: cfg})
		inputtest.WantError(t, err, flag, "only to local files")
	}
}

func TestDamageIsStillDamage(t *testing.T) {
	whole := inputtest.FixtureBytes(t, "pg18-gzip.dump")
	_, err := readURL(t, serve(t, func(w http.ResponseWriter, r *http.Request) { sendFile(w, r, bytes.Clone(whole[:6000])) })+"/a")
	if !errors.Is(err, diag.ErrDamaged) {
		t.Errorf("a cut archive gave %v", err)
	}
}
