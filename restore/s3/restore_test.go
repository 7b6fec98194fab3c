package s3

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/testkit/inputtest"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// Each table is larger than the first request, and hard to compress.
const fourTables = `
SELECT format('CREATE TABLE t%s AS SELECT g AS id, sha512((g * %s)::text::bytea) AS v FROM generate_series(1, 5000) g', n, n),
	format('ALTER TABLE t%s ADD PRIMARY KEY (id)', n) FROM generate_series(1, 4) n \gexec
SELECT lo_from_bytea(7001, '<html>');
`

// source is a database, and the server that its restores go to.
type source struct {
	server   *restoretest.Server
	snapshot string
	targets  int
}

func (s *source) dump(t *testing.T, flags ...string) string {
	path := filepath.Join(t.TempDir(), "dump")
	if out, err := s.server.Command("pg_dump", append(flags, "--no-sync", "-d", "source", "-f", path)...).CombinedOutput(); err != nil {
		t.Fatalf("pg_dump: %v: %s", err, out)
	}
	return path
}

// newTarget returns the options that restore into an empty database, and a check of the result.
func (s *source) newTarget(t *testing.T, url string) (o restore.Options, wantEqual func(*restore.Report, error)) {
	s.targets++
	name := fmt.Sprint("target", s.targets)
	inputtest.Must(s.server.Exec("postgres", "CREATE DATABASE "+name))(t)
	o = restore.Options{Source: restore.Source{Path: url}, Target: restore.Target{Database: s.server.URL(name)}, Load: restore.Load{Jobs: 3}}
	return o, func(report *restore.Report, err error) {
		t.Helper()
		if err != nil || len(report.Errors) > 0 {
			t.Fatalf("got %v and %+v", err, report.Errors)
		}
		if inputtest.Must(s.server.Snapshot(name))(t) != s.snapshot {
			t.Error("the database differs from the source")
		}
	}
}

func (m minio) testRestore(t *testing.T) {
	server, err := restoretest.Start(restoretest.Config{})
	restoretest.Require(t, err)
	t.Cleanup(func() { _ = server.Close() })
	inputtest.Must(server.Exec("postgres", "CREATE DATABASE source"))(t)
	inputtest.Must(server.Exec("source", fourTables))(t)
	s := &source{server: server, snapshot: inputtest.Must(server.Snapshot("source"))(t)}

	tar := s.dump(t, "-Ft")
	for name, path := range map[string]string{
		"custom": s.dump(t, "-Fc"), "directory": s.dump(t, "-Fd"), "tar": tar,
		"piped":   inputtest.Save(t, "dump", inputtest.Must(server.Command("pg_dump", "-Fc", "-d", "source").Output())(t)),
		"wrapped": inputtest.Save(t, "dump", inputtest.Wrap(t, "zstd", inputtest.Must(os.ReadFile(tar))(t))),
	} {
		t.Run(name, func(t *testing.T) {
			o, wantEqual := s.newTarget(t, m.upload(t, "restore/"+name, path))
			o.Statements.Clean, o.Statements.IfExists = true, true // the archive is checked first
			if plan, err := restore.DryRun(t.Context(), o, false); err != nil || plan.Backend != "s3" || len(plan.Tables) != 5 {
				t.Errorf("the dry run gave %+v (%v)", plan, err)
			}
			wantEqual(restore.Run(t.Context(), o))
		})
	}
	t.Run("plain SQL", func(t *testing.T) { m.testPlainSQL(t, s) })
	t.Run("resume", func(t *testing.T) { m.testResume(t, s) })
}

func (m minio) testPlainSQL(t *testing.T, s *source) {
	path := s.dump(t, "-Fp")
	sql := inputtest.Must(os.ReadFile(path))(t)
	want, _, err := script(t, path)
	inputtest.Check(t, err)
	for _, url := range []string{m.put(t, "plain.sql", sql), m.put(t, "plain.sql.gz", inputtest.Wrap(t, "gzip", sql))} {
		if got, _, err := script(t, url); err != nil || got != want {
			t.Errorf("%s gives another script than the local file (%v)", url, err)
		}
		if report, err := restore.Verify(t.Context(), restore.Options{Source: restore.Source{Path: url}}); err != nil || report.Rows != 4*5000 {
			t.Errorf("%s has %d rows (%v)", url, report.Rows, err)
		}
		o, wantEqual := s.newTarget(t, url)
		wantEqual(restore.Run(t.Context(), o))
	}
	m.testPlainSQLIsSeekable(t, s, sql)
}

func (m minio) testPlainSQLIsSeekable(t *testing.T, s *source, sql []byte) {
	o, wantEqual := s.newTarget(t, m.put(t, "refused.sql", append(bytes.Clone(sql), "\\i other.sql\n"...)))
	_, err := restore.Run(t.Context(), o)
	inputtest.WantError(t, err, `\i is not supported`)

	// The refusal has left the target empty.
	o.Source.Path, o.Load.Resume = m.put(t, "seekable.sql", sql), true
	plan, err := restore.DryRun(t.Context(), o, true)
	if err != nil || !strings.Contains(plan.Locate, "sweep") {
		t.Errorf("the dry run gave %+v (%v)", plan, err)
	}
	wantEqual(restore.Run(t.Context(), o))

	cleaning := inputtest.Must(os.ReadFile(s.dump(t, "-Fp", "--clean")))(t)
	o.Source.Path, o.Load.Resume = m.put(t, "cut.sql", cleaning[:len(cleaning)/2]), false
	_, err = restore.Run(t.Context(), o)
	inputtest.WantError(t, err, "nothing was dropped")
	wantEqual(&restore.Report{}, nil)
}

// The first run's credentials expire when it reaches the third table.
func (m minio) testResume(t *testing.T, s *source) {
	data := inputtest.Must(os.ReadFile(s.dump(t, "-Fc", "-Z0")))(t)
	offsets := map[string]int64{}
	for _, e := range inputtest.Must(archive.ReadTOC(bytes.NewReader(data)))(t).Entries {
		offsets[e.Tag] = max(offsets[e.Tag], e.Offset)
	}
	var (
		mu      sync.Mutex
		expired = true
		starts  []int64 // of the second run's ranges, apart from the table of contents
	)
	relay := httputil.NewSingleHostReverseProxy(inputtest.Must(url.Parse(m.url))(t))
	relay.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var first, last int64
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		mu.Lock()
		refuse := expired && last >= offsets["t3"]
		if !expired && first > 0 {
			starts = append(starts, first)
		}
		mu.Unlock()
		if refuse {
			http.Error(w, "<Error><Code>ExpiredToken</Code></Error>", http.StatusBadRequest)
			return
		}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	o, wantEqual := s.newTarget(t, m.put(t, "restore/resume", data))
	useEndpoint(t, proxy.URL)
	o.Load, o.Source.IO = restore.Load{Resume: true}, readahead.Config{Gap: readahead.NoGap}

	_, err := restore.Run(t.Context(), o)
	inputtest.WantError(t, err, "t3", "has expired")
	mu.Lock()
	expired = false
	mu.Unlock()
	report, err := restore.Run(t.Context(), o)
	wantEqual(report, err)

	finished := 0
	mu.Lock()
	defer mu.Unlock()
	for _, e := range report.Entries {
		if e.Type != "TABLE DATA" || e.Method != "resumed" {
			continue
		}
		finished++
		next := map[string]string{"t1": "t2", "t2": "t3"}[e.Name]
		for _, start := range starts {
			if offsets[e.Name] <= start && start < offsets[next] {
				t.Errorf("%s was fetched again, from byte %d", e.Name, start)
			}
		}
	}
	if finished == 0 || len(starts) == 0 {
		t.Errorf("%d tables were finished, and the rest took %d requests", finished, len(starts))
	}
}

func TestOnlyThisPackageLinksTheSDK(t *testing.T) {
	packages := string(inputtest.Must(exec.Command("go", "list", "-deps", "..").Output())(t))
	if !strings.Contains(packages, "restore/internal/source/store/remote") || strings.Contains(packages, "github.com/aws/") {
		t.Errorf("package restore depends on:\n%s", packages)
	}
}
