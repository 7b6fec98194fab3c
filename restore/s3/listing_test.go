package s3

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
)

// Uploads within one second have the same time, and then the name decides.
func (m minio) testLatest(t *testing.T) {
	m.put(t, "nightly/crm-1.dump", inputtest.FixtureBytes(t, "pg13-gzip.dump"))
	m.upload(t, "nightly/shop-1 +", inputtest.Fixture("pg18-lz4.dir"))
	m.put(t, "nightly/shop-2\x01 +%41.dump", inputtest.FixtureBytes(t, "pg18-gzip.dump"))
	m.put(t, "nightly/shop-3.log", []byte("done\n"))
	const folder = "s3://" + testBucket + "/nightly"
	for place, want := range map[string]string{"": "shop-2\x01 +%41.dump", "/": "shop-2\x01 +%41.dump", "/crm": "crm-1.dump", "/shop-1": "shop-1 +"} {
		report, err := restore.Verify(t.Context(), restore.Options{Source: restore.Source{Path: folder + place, Latest: true}})
		if err != nil || !report.Succeeded() || report.Dump != folder+"/"+want {
			t.Errorf("under %q: took %q, want %q (%v)", place, report.Dump, want, err)
		}
	}
	wantRefusal(t, folder+"/", `it holds the dumps "crm-1.dump"`, `"shop-1 +"`, "--latest")
}

func TestExpiredCredentialsAreFetchedAgain(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("list-type") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if requests.Add(1) > 1 && r.Header.Get("X-Amz-Security-Token") == "1" {
			http.Error(w, "<Error><Code>ExpiredToken</Code></Error>", http.StatusBadRequest)
			return
		}
		http.StripPrefix("/"+testBucket, http.FileServerFS(os.DirFS(inputtest.Fixture("")))).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	useEndpoint(t, server.URL)
	dir := inputtest.Folder(t, map[string][]byte{"login": []byte(`echo >>"$0.count"
echo '{"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b", "SessionToken": "'$(($(wc -l <"$0.count")))'"}'`)})
	inputtest.Shell(t, dir, `printf '[default]\ncredential_process = sh %s/login\n' "$PWD" >config`)
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	wantScript(t, "s3://"+testBucket+"/pg18-lz4.dir/toc.dat", "pg18-lz4.dir")
}
