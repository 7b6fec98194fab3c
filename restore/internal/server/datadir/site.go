package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/uring"
)

// The names of a site's own files, from its top. The package comment draws them.
const (
	workDir     = "pgrush-work"
	markFile    = workDir + "/made-by-pgrush"
	movedFile   = workDir + "/moved"
	contentDir  = workDir + "/data"
	versionFile = "PG_VERSION"
	lostFound   = "lost+found"
)

// lockWait outlasts the cleaning up after a run that has just been killed.
const lockWait = 10 * time.Second

// site is a directory of the user's, which was missing or empty, and is being filled.
type site struct {
	path    string
	account account
	// root keeps every change inside the directory, whatever links its owner puts there.
	root *os.Root
	// lock keeps other runs out. The server's processes hold it too.
	lock *os.File
	// before is nil if the directory was missing.
	before fs.FileInfo
	// above is the nearest directory that was there.
	above string
}

// checkSite is reserveSite's refusals alone. It changes nothing.
func checkSite(path string, owner account) error {
	root, err := os.OpenRoot(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return diag.Refusef("could not open the directory: %w", err)
	}
	defer func() { _ = root.Close() }()
	_, err = (&site{path: path, account: owner, root: root}).leftovers()
	return err
}

// reserveSite takes a directory, and clears away what an unfinished run has left in it.
func reserveSite(ctx context.Context, path string, owner account) (*site, error) {
	s := &site{path: path, account: owner}
	if err := s.open(ctx); err != nil {
		s.close()
		return nil, err
	}
	if err := s.clear(); err != nil {
		s.close()
		return nil, err
	}
	if err := s.mark(); err != nil {
		return nil, errors.Join(fmt.Errorf(`could not prepare "%s": %w`, path, err), s.discard())
	}
	return s, nil
}

func (s *site) open(ctx context.Context) (err error) {
	s.above = nearestExisting(s.path)
	if s.before, err = os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.MkdirAll(filepath.Dir(s.path), 0o755), os.Mkdir(s.path, 0o700))
	}
	if err == nil {
		s.root, err = os.OpenRoot(s.path)
	}
	if err == nil {
		s.lock, err = s.root.Open(".")
	}
	if err != nil {
		return diag.Refusef("could not open the directory: %w", err)
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(20 * time.Millisecond) {
		locked, err := tryLock(s.lock)
		switch {
		case locked || err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Now().After(deadline):
			return diag.Refusef(`another run is restoring into "%s"; wait for it to end, or name another directory`, s.path)
		}
	}
}

// leftovers returns what an unfinished run has left, and refuses a directory that holds anything else.
func (s *site) leftovers() ([]string, error) {
	if err := s.account.checkOwner(s.path); err != nil {
		return nil, err
	}
	names, err := s.list(".")
	if err != nil {
		return nil, diag.Refusef(`could not read "%s": %w`, s.path, err)
	}
	ours := s.ownNames()
	for _, name := range names {
		switch {
		case name == lostFound || slices.Contains(ours, name):
		case slices.Contains(names, versionFile):
			return nil, diag.Refusef(`"%s" is a data directory already; name one that is missing or empty, or restore into its server with -d`, s.path)
		default:
			return nil, diag.Refusef(`"%s" is not empty: it holds "%s"; name a directory that is missing or empty`, s.path, name)
		}
	}
	return ours, nil
}

// ownNames returns what pgrush has put into the directory, unless that has become part of a finished cluster.
func (s *site) ownNames() []string {
	inside, err := s.list(workDir)
	if err != nil || len(inside) > 0 && !slices.Contains(inside, filepath.Base(markFile)) {
		return nil
	}
	text, _ := s.root.ReadFile(movedFile) // without it, nothing was moved
	fields := strings.Split(string(text), "\x00")
	if _, err := os.Lstat(filepath.Join(fields[0], versionFile)); fields[0] != "" && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// A write that was cut short has left a last name that is not whole.
	moved := fields[1:max(len(fields)-1, 1)]
	return append(slices.DeleteFunc(moved, func(name string) bool { return name == versionFile }), workDir)
}

func (s *site) list(dir string) (names []string, err error) {
	entries, err := fs.ReadDir(s.root.FS(), dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (s *site) clear() error {
	ours, err := s.leftovers()
	if err == nil {
		err = s.remove(ours)
	}
	return err
}

// remove takes the mark last, so that a removal which is cut short can be taken up again.
func (s *site) remove(names []string) error {
	for _, name := range names {
		paths := []string{name}
		if name == workDir {
			inside, _ := s.list(workDir) // what cannot be listed cannot be removed either, which is then the error
			paths = nil
			for _, entry := range inside {
				if path := workDir + "/" + entry; path != markFile {
					paths = append(paths, path)
				}
			}
			paths = append(paths, markFile, workDir)
		}
		for _, path := range paths {
			if err := s.root.RemoveAll(path); err != nil {
				return fmt.Errorf(`could not clear "%s": %w`, s.path, err)
			}
		}
	}
	return nil
}

func (s *site) mark() error {
	if err := s.account.own(s.root, "."); err != nil {
		return err
	}
	if err := s.mkdir(workDir); err != nil {
		return err
	}
	// After a power cut, the mark must be there if anything else is.
	if err := errors.Join(s.write(markFile, ""), s.flush(markFile, workDir)); err != nil {
		return err
	}
	return s.mkdir(contentDir)
}

func (s *site) mkdir(name string) error {
	if err := s.root.MkdirAll(name, 0o700); err != nil {
		return err
	}
	return s.account.own(s.root, name)
}

func (s *site) write(name, text string) error {
	if err := s.root.WriteFile(name, []byte(text), 0o600); err != nil {
		return err
	}
	return s.account.own(s.root, name)
}

// at returns the full path of one of the site's files.
func (s *site) at(name string) string { return filepath.Join(s.path, name) }

// moveUp makes the content durable in its place, but for PG_VERSION. pgdata is the directory that will get that.
func (s *site) moveUp(ctx context.Context, queue *uring.Queue, pgdata string) error {
	if err := s.flushTree(ctx, queue, contentDir); err != nil {
		return err
	}
	names, err := s.list(contentDir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, err := s.root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf(`"%s" has appeared during the restore, and would be replaced; move it away`, s.at(name))
		}
	}
	if err := errors.Join(s.write(movedFile, pgdata+"\x00"+strings.Join(names, "\x00")+"\x00"), s.flush(movedFile, workDir)); err != nil {
		return err
	}
	for _, name := range names {
		if name == versionFile {
			continue
		}
		if err := s.root.Rename(contentDir+"/"+name, name); err != nil {
			return err
		}
	}
	content, err := s.root.Stat(contentDir)
	if err != nil {
		return err
	}
	return errors.Join(s.root.Chmod(".", content.Mode().Perm()), s.flush("."), flushParent(s.path))
}

// discard leaves the directory as it was found.
func (s *site) discard() error {
	defer s.close()
	if err := s.remove(s.ownNames()); err != nil {
		return err
	}
	if s.before == nil {
		// One stays if someone has put a file there.
		for dir := s.path; dir != s.above && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
		return nil
	}
	return errors.Join(s.root.Chmod(".", s.before.Mode()), giveBack(s.root, s.before))
}

func (s *site) close() {
	if s.lock != nil {
		_ = s.lock.Close()
	}
	if s.root != nil {
		_ = s.root.Close()
	}
}

// nearestExisting returns a directory, or else the nearest above it that exists.
func nearestExisting(path string) string {
	for {
		if _, err := os.Stat(path); err == nil || path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}
