package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/server/programs"
	"github.com/pgrush/pgrush/uring"
)

// Config describes a new cluster.
type Config struct {
	// Path is empty for a cluster in a temporary directory, which is never published.
	Path      string
	Superuser string
	Initdb    []string
	// Tablespaces says where some tablespaces go, by their names.
	Tablespaces map[string]string
	Jobs        int
}

// Cluster is a data directory in the making. Its life is New, Reserve, Create, Start, Stop and Publish, and Close at any point.
type Cluster struct {
	cfg     Config
	options *initdbOptions
	account account
	install programs.Install

	home, wal   *site
	tablespaces map[string]*site
	sites       []*site // all of those
	socketDir   string
	guard       *guard
	server      *process
	orphans     sync.Map // of paths
}

// New refuses what cannot work, and changes nothing.
func New(cfg Config) (_ *Cluster, err error) {
	c := &Cluster{cfg: cfg, tablespaces: map[string]*site{}}
	if c.options, err = parseInitdb(cfg.Initdb); err != nil {
		return nil, err
	}
	if c.account, err = accountFor(cmp.Or(cfg.Path, filepath.Join(os.TempDir(), temporaryPrefix))); err != nil {
		return nil, err
	}
	var paths []string
	for _, path := range append([]string{cfg.Path, c.options.walDir}, slices.Sorted(maps.Values(cfg.Tablespaces))...) {
		if path == "" {
			continue
		}
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(paths, func(other string) bool { return isWithin(path, other) || isWithin(other, path) }); i >= 0 {
			return nil, diag.Refusef(`"%s" and "%s" overlap; give the data, the WAL and each tablespace a directory outside the others`, paths[i], path)
		}
		if err := checkSite(path, c.account); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	if cfg.Path == "" && len(paths) > 0 {
		return nil, diag.Refusef("a drill keeps everything in its temporary directory; leave out --tablespace and initdb's --waldir, and choose the place with TMPDIR")
	}
	return c, nil
}

func isWithin(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// Reserve takes the directories, and removes what an unfinished run has left in them.
func (c *Cluster) Reserve(ctx context.Context) (err error) {
	if c.cfg.Path == "" {
		c.home, err = c.reserveTemporary(ctx)
	} else {
		c.home, err = c.reserve(ctx, c.cfg.Path)
	}
	if err == nil && c.options.walDir != "" {
		c.wal, err = c.reserve(ctx, c.options.walDir)
	}
	for name, path := range c.cfg.Tablespaces {
		if err == nil {
			c.tablespaces[name], err = c.reserve(ctx, path)
		}
	}
	if err == nil {
		err = c.startGuard()
	}
	return err
}

func (c *Cluster) reserve(ctx context.Context, path string) (*site, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s, err := reserveSite(ctx, path, c.account)
	if err == nil {
		c.sites = append(c.sites, s)
	}
	return s, err
}

func (c *Cluster) startGuard() (err error) {
	if c.socketDir, err = c.makeSocketDir(); err != nil {
		return err
	}
	var doomed []string
	var locks []*os.File
	// The mark stays: it may be all that tells the next run what was moved up.
	for _, s := range c.sites {
		doomed, locks = append(doomed, s.at(contentDir), s.at(tablespacesDir)), append(locks, s.lock)
	}
	// Root removes no path whose folders the account could turn into links.
	remover := c.account
	if c.cfg.Path == "" {
		doomed, remover = []string{c.home.path}, account{}
	}
	if !isWithin(c.socketDir, c.home.path) {
		doomed = append(doomed, c.socketDir)
	}
	c.guard, err = startGuard(c.account, remover, locks, doomed...)
	return err
}

// Create runs initdb.
func (c *Cluster) Create(ctx context.Context, install programs.Install, locale Locale) error {
	c.install = install
	return c.initdb(ctx, locale)
}

// SocketDir is where the private server listens.
func (c *Cluster) SocketDir() string { return c.socketDir }

// Publish makes the directory of a stopped server durable, and only then a data directory.
func (c *Cluster) Publish(ctx context.Context, queue *uring.Queue) error {
	home := c.home
	// "pg_ctl restart" would take the private settings from postmaster.opts.
	err := errors.Join(c.removeOrphans(), home.root.Remove(contentDir+"/postmaster.opts"), c.placeLinks(), home.root.Rename(configFile, contentDir+"/postgresql.conf"))
	for _, s := range c.sites {
		if err == nil {
			err = s.moveUp(ctx, queue, home.path)
		}
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = home.root.Rename(contentDir+"/"+versionFile, versionFile)
	}
	if err == nil {
		if err = home.flush("."); err != nil {
			_ = home.root.Remove(versionFile) // so that the rest can be discarded
		}
	}
	if err != nil {
		return fmt.Errorf(`could not finish "%s": %w`, home.path, err)
	}
	for _, s := range c.sites {
		_ = s.remove([]string{workDir}) // what stays is in nobody's way
		s.close()
	}
	c.sites = nil
	return nil
}

// Place returns the directory, or else the nearest above it that exists.
func (c *Cluster) Place() string {
	path, _ := filepath.Abs(cmp.Or(c.cfg.Path, os.TempDir())) // New has done so too
	return nearestExisting(path)
}

// Path is the directory's full name, once it is reserved.
func (c *Cluster) Path() string { return c.home.path }

// HasLostAndFound reports whether the directory is a mount point with that folder.
func (c *Cluster) HasLostAndFound() bool {
	_, err := os.Lstat(c.home.at(lostFound))
	return err == nil
}

// StartCommand is a line for the shell of the user who has run pgrush.
func (c *Cluster) StartCommand() string {
	words := []string{c.install.Path("pg_ctl"), "-D", c.home.path, "-l", c.home.at("server.log"), "start"}
	switch {
	case !c.account.isOther():
	case runtime.GOOS == "linux":
		words = append([]string{"runuser", "-u", c.account.name, "--"}, words...)
	default:
		words = append([]string{"sudo", "-u", c.account.name}, words...)
	}
	return shellquote.Join(words...)
}

// Close ends the server, and removes all that is not published.
func (c *Cluster) Close() (err error) {
	c.Abort()
	for _, s := range c.sites {
		err = errors.Join(err, s.discard())
	}
	if c.socketDir != "" {
		err = errors.Join(err, os.RemoveAll(c.socketDir))
	}
	if c.guard != nil {
		c.guard.dismiss()
	}
	c.sites, c.socketDir, c.guard = nil, "", nil
	return err
}
