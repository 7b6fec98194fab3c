package datadir

import (
	"errors"
	"io/fs"
	"net/url"
	"path"
	"strings"
)

// tablespacesDir stands beside the content until the end, since the server warns of a tablespace inside its data directory.
const tablespacesDir = workDir + "/tablespaces"

// Tablespace returns where the private server is to create a tablespace, and where that will be in the finished cluster.
func (c *Cluster) Tablespace(name string) (location, final string, err error) {
	if s := c.tablespaces[name]; s != nil {
		return s.at(contentDir), s.path, nil
	}
	folder := tablespacesDir + "/" + strings.ReplaceAll(url.QueryEscape(name), ".", "%2E")
	if err := c.home.mkdir(tablespacesDir); err != nil {
		return "", "", err
	}
	location = c.home.at(folder)
	return location, c.finalPlace(location), c.home.mkdir(folder)
}

// finalPlace returns where a directory will be once it is moved up.
func (c *Cluster) finalPlace(dir string) string {
	if inside, ok := strings.CutPrefix(dir, c.home.at(tablespacesDir)+"/"); ok {
		return c.home.at(path.Base(tablespacesDir) + "/" + inside)
	}
	for _, s := range c.sites {
		if dir == s.at(contentDir) {
			return s.path
		}
	}
	return dir
}

// placeLinks points the links to the WAL and to the tablespaces at their final places.
func (c *Cluster) placeLinks() error {
	root := c.home.root
	if err := root.Rename(tablespacesDir, contentDir+"/"+path.Base(tablespacesDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	links, err := fs.Glob(root.FS(), contentDir+"/pg_tblspc/*")
	if err != nil {
		return err
	}
	for _, link := range append(links, contentDir+"/pg_wal") {
		dir, err := root.Readlink(link)
		if err != nil {
			continue // it is a folder
		}
		if err := errors.Join(root.Remove(link), root.Symlink(c.finalPlace(dir), link), c.account.own(root, link)); err != nil {
			return err
		}
	}
	return nil
}
