package datadir

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const temporaryPrefix = "pgrush-drill-"

func (c *Cluster) reserveTemporary(ctx context.Context) (*site, error) {
	c.removeStale()
	return c.reserve(ctx, filepath.Join(os.TempDir(), temporaryPrefix+rand.Text()[:12]))
}

// removeStale removes the temporary clusters that a power cut, or the death of their guard, has left.
func (c *Cluster) removeStale() {
	entries, _ := os.ReadDir(os.TempDir()) // what cannot be read shows when the new one is made
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), temporaryPrefix) {
			continue
		}
		s := &site{path: filepath.Join(os.TempDir(), entry.Name()), above: filepath.Clean(os.TempDir()), account: c.account}
		if s.isAbandoned() {
			_ = s.discard() // it is no concern of this run
		} else {
			s.close()
		}
	}
}

// isAbandoned opens a site, and reports whether it is marked and no run holds it.
func (s *site) isAbandoned() bool {
	var err error
	if s.root, err = os.OpenRoot(s.path); err != nil {
		return false
	}
	// A run takes its lock before it sets the mark.
	if _, err := s.root.Lstat(markFile); err != nil {
		return false
	}
	if s.lock, err = s.root.Open("."); err != nil {
		return false
	}
	locked, _ := tryLock(s.lock)
	return locked
}

// makeSocketDir returns a directory that only the account can enter.
func (c *Cluster) makeSocketDir() (string, error) {
	const maxLength = 88 // BSD allows 104 bytes, and the socket's own name takes 15
	const inside, parent = workDir + "/socket", "/tmp"
	// To a client, a comma would part two hosts.
	if dir := c.home.at(inside); len(dir) <= maxLength && !strings.Contains(dir, ",") {
		return dir, c.home.mkdir(inside)
	}
	dir, err := os.MkdirTemp(parent, "pgrush-socket-")
	if err != nil {
		return "", fmt.Errorf(`"%s" is too long a path for the server's socket, and %w; name a shorter one`, c.home.path, err)
	}
	root, err := os.OpenRoot(parent)
	if err != nil {
		return dir, err
	}
	return dir, errors.Join(c.account.own(root, filepath.Base(dir)), root.Close())
}
