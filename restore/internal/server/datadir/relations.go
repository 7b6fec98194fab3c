package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// What follows lets pgrush itself use the files of relations, by the paths that the server gives.

// inFolder opens the folder of a file. That may lie behind a tablespace's link, so root goes only where the account owns it.
func (c *Cluster) inFolder(path string, use func(folder *os.Root, name string, mode fs.FileMode) error) error {
	if !filepath.IsAbs(path) {
		path = c.home.at(contentDir + "/" + path)
	}
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	info, err := folder.Stat(".")
	if err != nil {
		return err
	}
	if !c.account.owns(info) {
		return fmt.Errorf(`"%s" does not belong to user %s`, folder.Name(), c.account.name)
	}
	return use(folder, filepath.Base(path), info.Mode().Perm()&0o640)
}

// OpenRelation gives a new file the owner and the mode that the server would.
func (c *Cluster) OpenRelation(path string, flags int) (file *os.File, err error) {
	err = c.inFolder(path, func(folder *os.Root, name string, mode fs.FileMode) error {
		if file, err = folder.OpenFile(name, flags, mode); err != nil || flags&os.O_CREATE == 0 {
			return err
		}
		if err := errors.Join(file.Chmod(mode), c.account.own(folder, name)); err != nil {
			return errors.Join(err, file.Close())
		}
		return nil
	})
	return file, err
}

// Empty cuts a relation to no block.
func (c *Cluster) Empty(path string) error {
	file, err := c.OpenRelation(path, os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), c.removeFrom(path, 1))
}

// removeFrom removes the files of a relation, from one of its segments on.
func (c *Cluster) removeFrom(path string, segment int) error {
	err := c.inFolder(path, func(folder *os.Root, name string, _ fs.FileMode) (err error) {
		for ; err == nil; segment++ {
			if segment == 0 {
				err = folder.Remove(name)
			} else {
				err = folder.Remove(name + "." + strconv.Itoa(segment))
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// RemoveOnceStopped may be called from any goroutine.
func (c *Cluster) RemoveOnceStopped(path string) { c.orphans.Store(path, true) }

func (c *Cluster) removeOrphans() (err error) {
	for path := range c.orphans.Range {
		err = errors.Join(err, c.removeFrom(path.(string), 0))
	}
	return err
}

// ScratchPath returns a new name in the folder that is removed at the end.
func (c *Cluster) ScratchPath() string { return c.home.at(workDir + "/" + rand.Text()) }

// Temporary returns a file without a name, on the cluster's own disk.
func (c *Cluster) Temporary() (*os.File, error) {
	name := workDir + "/" + rand.Text()
	file, err := c.home.root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = c.home.root.Remove(name) // or else it goes with the folder
	}
	return file, err
}
