package input

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/members"
	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
	"github.com/pgrush/pgrush/uring"
)

// remoteIO refuses the settings that only a disk could honour, and returns those for a URL's pool.
func remoteIO(cfg readahead.Config) (readahead.Config, error) {
	var flag string
	switch {
	case cfg.Backend != uring.Auto:
		flag = fmt.Sprintf("--io=%s", cfg.Backend)
	case cfg.Direct != readahead.DirectAuto:
		flag = fmt.Sprintf("--direct=%s", cfg.Direct)
	default:
		cfg.Backend = uring.Pread // costs nothing while it is idle, unlike a ring
		return cfg, nil
	}
	return cfg, diag.Refusef("option %s applies only to local files; leave it out for a URL", flag)
}

// openURL opens the archive that Config.Path names on a server.
func (a *Archive) openURL(ctx context.Context) error {
	location, err := remote.New(ctx, a.cfg.Path, a.cfg.Info, a.cfg.Warn)
	if err != nil {
		return err
	}
	a.remote, a.cfg.Location, a.options.Remote = location, location, true
	a.cfg.Path, a.options.Origin.Path = "", "" // advice must not quote a URL's secrets
	return a.openInput(ctx)
}

// addRemoteStats counts the network's bytes in place of the pool's. Those leave
// out what was fetched with a file's size, or twice.
func (a *Archive) addRemoteStats(stats *Stats) {
	traffic := a.remote.Stats()
	stats.Backend, stats.Remote = a.scheme, true
	stats.Requests, stats.Retries, stats.BytesRead = traffic.Requests, traffic.Retries, traffic.Bytes
}

// checkSignatureCovers is for a URL of toc.dat, whose query may be valid for that file alone.
func (a *Archive) checkSignatureCovers(ctx context.Context, directory *members.Directory) error {
	first := slices.IndexFunc(a.Entries, func(e *archive.Entry) bool { return e.HadDumper })
	if a.remote == nil || !a.remote.HasQuery() || a.cfg.TOCOnly || first < 0 {
		return nil
	}
	if err := directory.Reach(ctx, a.TOC, a.Entries[first]); errors.Is(err, fs.ErrPermission) {
		return diag.Refusef("the URL is signed for toc.dat alone, and the server denies the files beside it that hold the rows; " +
			"give the directory as an s3:// URL, sign the whole folder, or pack it into one tar file")
	}
	return nil
}
