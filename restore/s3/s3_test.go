package s3

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/internal/source/input"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

func TestMinIO(t *testing.T) {
	m := startMinIO(t)
	t.Run("formats", m.testFormats)
	t.Run("refusals", m.testRefusals)
	t.Run("region", m.testRegion)
	t.Run("public", m.testPublic)
	t.Run("replaced", m.testReplaced)
	t.Run("stale", m.testStale)
	t.Run("latest", m.testLatest)
	t.Run("restore", m.testRestore)
}

func script(t *testing.T, path string) (string, *restore.Report, error) {
	var out strings.Builder
	report, err := restore.Script(t.Context(), &out, restore.Options{Source: restore.Source{Path: path}, Statements: restore.Statements{RestrictKey: "key"}})
	return out.String(), report, err
}

// wantScript checks that a URL gives the script of a fixture.
func wantScript(t *testing.T, url, fixture string) {
	t.Helper()
	want, _, err := script(t, inputtest.Fixture(fixture))
	inputtest.Check(t, err)
	got, report, err := script(t, url)
	if err != nil || got != want {
		t.Errorf("the script differs from the local file's (%v)", err)
	}
	if io := report.IO; !strings.HasPrefix(url, io.Backend+"://") || io.Requests == 0 || io.BytesRead == 0 {
		t.Errorf("the report has %+v", io)
	}
}

func wantRefusal(t *testing.T, url string, parts ...string) {
	t.Helper()
	_, report, err := script(t, url)
	inputtest.WantError(t, err, parts...)
	for _, secret := range []string{"HUSH", accessKey, "X-Amz-"} {
		if said := fmt.Sprintf("%v %+v", err, report); strings.Contains(said, secret) {
			t.Errorf("%s is in %s", secret, said)
		}
	}
}

func (m minio) testFormats(t *testing.T) {
	for _, name := range append([]string{"pg18.tar.bz2"}, inputtest.AllFixtures...) {
		t.Run(name, func(t *testing.T) {
			key := "a b+c%20é/" + name
			url := m.upload(t, key, inputtest.Fixture(name))
			wantScript(t, url, name)
			if inputtest.IsDirectory(name) {
				wantScript(t, url+"/", name)
				wantScript(t, url+"/toc.dat", name)
				if a := inputtest.Open(t, input.Config{Path: url + "/"}); a.TotalSize() == 0 || a.Stats().Requests != 2 {
					t.Errorf("%d requests gave the size %d; want a listing and toc.dat", a.Stats().Requests, a.TotalSize())
				}
			} else {
				wantScript(t, m.sign(t, key), name)
			}
		})
	}
}

// signedYesterday makes URLs that have expired.
type signedYesterday struct{ *v4.Signer }

func (s signedYesterday) PresignHTTP(ctx context.Context, c aws.Credentials, r *http.Request, hash, service, region string, now time.Time,
	options ...func(*v4.SignerOptions),
) (string, http.Header, error) {
	return s.Signer.PresignHTTP(ctx, c, r, hash, service, region, now.Add(-24*time.Hour), options...)
}

func (m minio) testRefusals(t *testing.T) {
	url := m.upload(t, "refusals/a.dump", inputtest.Fixture("pg18-gzip.dump"))
	m.upload(t, "refusals/monday", inputtest.Fixture("pg18-lz4.dir"))
	wantRefusal(t, url+"x", url+"x", "no such file")
	wantRefusal(t, "s3://absent/a.dump", "no such bucket")
	wantRefusal(t, "s3://backups/refusals/", `"toc.dat" does not exist`, `it holds the dumps "a.dump", "monday"`)
	wantRefusal(t, m.put(t, "refusals/empty", nil), "the input is empty")
	wantRefusal(t, m.sign(t, "refusals/a.dump", func(o *s3.PresignOptions) { o.Presigner = signedYesterday{v4.NewSigner()} }), "has expired")
	wantRefusal(t, strings.Replace(m.sign(t, "refusals/a.dump"), "a.dump", "b.dump", 1), "signature is wrong")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong-HUSH")
	wantRefusal(t, url, "signature is wrong", "secret key")
	t.Setenv("AWS_ACCESS_KEY_ID", "unknown-HUSH")
	wantRefusal(t, url, "does not know the access key")
}

func (m minio) testRegion(t *testing.T) {
	url := m.upload(t, "region/a.dump", inputtest.Fixture("pg18-gzip.dump"))
	t.Setenv("AWS_REGION", "us-west-2")
	var said string
	inputtest.Open(t, input.Config{Path: url, Info: func(s string) { said += s }})
	if !strings.Contains(said, "AWS_REGION="+testRegion) {
		t.Errorf("-v says %q", said)
	}
}

func (m minio) testPublic(t *testing.T) {
	policy := `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::backups/public/*"}]}`
	inputtest.Must(m.api.PutBucketPolicy(t.Context(), &s3.PutBucketPolicyInput{Bucket: aws.String(testBucket), Policy: &policy}))(t)
	// A provider that fails stands in for the SDK's search, which is never let loose in a test.
	remote.NewS3Address = func(ctx context.Context, client *remote.Client, name, key string) (remote.Address, error) {
		none := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, errors.New("none here") })
		return address{newBucket(ctx, client, aws.Config{BaseEndpoint: &m.url, Credentials: none}, name), key}, nil
	}
	t.Cleanup(func() { remote.NewS3Address = newAddress })
	for _, name := range []string{"pg18-gzip.dump", "pg9.6-gzip.dir"} { // the directory may not be listed
		wantScript(t, m.upload(t, "public/"+name, inputtest.Fixture(name)), name)
	}
	wantRefusal(t, m.put(t, "private", []byte("x")), "not public", "none here", "AWS_PROFILE")
}

func (m minio) testReplaced(t *testing.T) {
	a := inputtest.Open(t, input.Config{Path: m.upload(t, "replaced", inputtest.Fixture("pg18-lz4.dir"))})
	table := inputtest.DataEntries(a)[:1]
	name := table[0].FileName + ".lz4"
	changed := inputtest.FixtureBytes(t, "pg18-lz4.dir/"+name)
	changed[len(changed)/2]++
	m.put(t, "replaced/"+name, changed)
	_, err := inputtest.ReadEntries(t.Context(), a, table)
	inputtest.WantError(t, err, "a_items", "replaced or removed")
}

// This server stands in for Google's, which changes some headers before it checks a signature.
func TestRequestsArePlainAndTrustTheBundle(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signed := r.Header.Get("Authorization")
		if !strings.Contains(signed, accessKey) || strings.Contains(signed, "accept-encoding") || strings.Contains(signed, "amz-sdk") ||
			r.URL.RawQuery != "" || r.Header.Get("Accept-Encoding") != "identity" {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
		http.StripPrefix("/"+testBucket, http.FileServerFS(os.DirFS(inputtest.Fixture("")))).ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	useEndpoint(t, server.URL)

	const url = "s3://" + testBucket + "/pg18.tar"
	wantRefusal(t, url, "certificate is not trusted", "AWS_CA_BUNDLE")
	t.Setenv("AWS_CA_BUNDLE", inputtest.Save(t, "ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	wantScript(t, url, "pg18.tar")
}

func TestASessionTokenStaysWithItsHostThroughRetries(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent := fmt.Sprint(r.Header); strings.Contains(sent, "HUSH") || strings.Contains(sent, accessKey) {
			t.Errorf("the other host was sent %s", sent)
		}
		http.ServeFile(w, r, inputtest.Fixture("pg18.tar"))
	}))
	t.Cleanup(elsewhere.Close)
	busy := make(chan int, 1)
	busy <- http.StatusServiceUnavailable
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case status := <-busy:
			w.WriteHeader(status)
		default:
			http.Redirect(w, r, elsewhere.URL+"/a", http.StatusTemporaryRedirect)
		}
	}))
	t.Cleanup(server.Close)
	useEndpoint(t, server.URL)
	t.Setenv("AWS_SESSION_TOKEN", "HUSH")
	if _, report, err := script(t, "s3://backups/a"); err != nil || report.IO.Retries != 1 || report.IO.Requests != 3 {
		t.Errorf("got %+v (%v)", report.IO, err)
	}
}

func (m minio) testStale(t *testing.T) {
	const fixture = "pg18-zstd.dir"
	directory := inputtest.CopyDirectory(t, fixture)
	first := filepath.Join(directory, inputtest.DataEntries(inputtest.Open(t, input.Config{Path: directory}))[0].FileName)
	stale := []byte("stale\n\\.\n\n\n")
	inputtest.Check(t, os.WriteFile(first, stale, 0o600))
	inputtest.Check(t, os.WriteFile(first+".gz", inputtest.Wrap(t, "gzip", stale), 0o600))
	wantScript(t, m.upload(t, "whole", directory)+"/", fixture)

	inputtest.Check(t, os.Remove(first+".zst"))
	wantRefusal(t, m.upload(t, "unfinished", directory)+"/", "left from another dump")
}
