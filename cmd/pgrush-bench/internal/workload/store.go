package workload

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/pgrush/pgrush/cmd/internal/text"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/restore/restoretest"
)

// recipeVersion is part of the cache's path. Raise it when a Source changes what it generates.
const recipeVersion = 1

// sourceSettings make the source server cheap: its data is thrown away once dumped.
var sourceSettings = map[string]string{
	"fsync":                     "off",
	"synchronous_commit":        "off",
	"full_page_writes":          "off",
	"autovacuum":                "off",
	"wal_level":                 "minimal",
	"max_wal_senders":           "0",
	"maintenance_work_mem":      "256MB",
	"max_locks_per_transaction": "1024", // pg_dump locks every table at once
}

// Store is a folder of archives, each built when first asked for.
type Store struct {
	Root    string    // holds one folder for each scale
	Scale   float64   // 1 is the size that the documentation reports
	Version string    // of PostgreSQL, as in restoretest.Config
	Log     io.Writer // gets a line for each archive built

	server *restoretest.Server
	loaded map[*Source]bool
}

// Dir is the folder for this scale.
func (s *Store) Dir() string {
	return filepath.Join(s.Root, fmt.Sprintf("v%d-scale-%g", recipeVersion, s.Scale))
}

// Path is where the archive is, once built.
func (s *Store) Path(a Archive) string {
	return filepath.Join(s.Dir(), a.String()+".dump")
}

// Build makes those of the archives that are missing. No server is left running,
// so it cannot disturb the measurements that follow.
func (s *Store) Build(ctx context.Context, archives ...Archive) (err error) {
	if err := os.MkdirAll(s.Dir(), 0o755); err != nil {
		return err
	}
	defer func() {
		if s.server != nil {
			err = errors.Join(err, s.server.Close())
			s.server = nil
		}
	}()
	for _, a := range archives {
		if err := s.ensure(ctx, a); err != nil {
			return fmt.Errorf("building %s: %w", a, err)
		}
	}
	return nil
}

func (s *Store) ensure(ctx context.Context, a Archive) error {
	if _, err := os.Stat(s.Path(a)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	start := time.Now()

	// The archive gets its name only when whole, so an interrupted build is never reused.
	file, err := os.CreateTemp(s.Dir(), a.String()+".*.partial")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if a.Output == Reframed {
		err = s.reframe(ctx, a, file)
	} else {
		err = s.dump(ctx, a, file)
	}
	// Dirty pages cannot be evicted, so an unsynced archive would not be cold.
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	info, err := os.Stat(file.Name())
	if err != nil {
		return err
	}
	if err := os.Rename(file.Name(), s.Path(a)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(s.Log, "built %s (%s) in %s\n", a, text.Bytes(info.Size()), measure.Duration(time.Since(start)))
	return err
}

func (s *Store) dump(ctx context.Context, a Archive, file *os.File) error {
	if err := s.load(ctx, a.Source); err != nil {
		return err
	}
	cmd := s.server.Command("pg_dump", append(a.dumpArguments(), "--dbname="+a.Source.name)...)
	switch a.Output {
	case Pipe:
		cmd.Stdout = struct{ io.Writer }{file} // os/exec puts a pipe before anything but an *os.File
	case Redirect:
		cmd.Stdout = file
	default:
		cmd.Args = append(cmd.Args, "--file="+file.Name())
	}
	return measure.Execute(ctx, cmd)
}

func (s *Store) reframe(ctx context.Context, a Archive, file *os.File) error {
	a.Output = Pipe
	if err := s.ensure(ctx, a); err != nil {
		return err
	}
	piped, err := os.Open(s.Path(a))
	if err != nil {
		return err
	}
	defer func() { _ = piped.Close() }()
	out := bufio.NewWriterSize(file, 1<<20)
	if err := reframeArchive(out, piped, reframedChunk); err != nil {
		return err
	}
	return out.Flush()
}

// load creates the source's database, unless an earlier archive already did.
func (s *Store) load(ctx context.Context, source *Source) error {
	if s.server == nil {
		server, err := restoretest.Start(restoretest.Config{Version: s.Version, Settings: sourceSettings})
		if err != nil {
			return err
		}
		s.server, s.loaded = server, map[*Source]bool{}
	}
	if s.loaded[source] {
		return nil
	}
	if _, err := s.server.Exec("postgres", "CREATE DATABASE "+source.name); err != nil {
		return err
	}
	if err := source.fill(ctx, database{s.server, source.name, s.Scale}); err != nil {
		return err
	}
	s.loaded[source] = true
	return nil
}
