package remote

import (
	"context"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/source/store"
)

// folder is the files beneath a URL, as a store.Folder. Each stays pinned to the version first seen.
type folder struct {
	location *Location
	pool     *readahead.Pool
	address  Address
	pins     sync.Map // from a name to its pin
	witness  witness
	// began is when toc.dat was first seen, by the server's clock, if that can be compared with the files' times.
	began atomic.Pointer[time.Time]
}

// pin is a file's version, and the moment by the witness's clock at which it was learnt.
type pin struct {
	version Version
	learnt  int64
}

func (f *folder) Path(name string) string {
	if name == "" {
		return f.address.String()
	}
	return f.address.Child(name).String()
}

func (f *folder) List(ctx context.Context) (store.Listing, error) {
	listing, client := store.Listing{Sizes: map[string]int64{}}, f.location.client
	followsTOC := f.witness.toc.Load() != nil
	for token := ""; ; {
		var page Page
		err := client.retry(ctx, func() (_ bool, err error) {
			w := client.newWatchdog(ctx)
			defer w.cancel(nil)
			page, err = watch(w, func() (Page, error) { return f.address.List(w.ctx, token) })
			return false, err
		})
		if err != nil {
			return store.Listing{}, err
		}
		// A table of contents that is first seen here is read after the listing, which vouches for that.
		var learnt int64
		if followsTOC {
			learnt = f.witness.now()
		}
		for name, version := range page.Files {
			if name == "toc.dat" {
				f.witness.adopt(name, &object{client: client, address: f.address.Child(name), version: version})
			}
			listing.Sizes[name] = f.pin(name, pin{version, learnt}).Size
		}
		listing.Folders = append(listing.Folders, page.Folders...)
		if page.Next == "" || page.Next == token {
			return listing, nil
		}
		token = page.Next
	}
}

func (f *folder) pin(name string, p pin) Version {
	pinned, _ := f.pins.LoadOrStore(name, p)
	return pinned.(pin).version
}

func (f *folder) Stat(ctx context.Context, name string) (int64, error) {
	if pinned, ok := f.pins.Load(name); ok {
		return pinned.(pin).version.Size, nil
	}
	// A large object may well be HTML, so only a table of contents is checked for that.
	headSize := int64(1)
	if strings.HasSuffix(name, "toc.dat") {
		headSize = sniffSize
	}
	o, whole, err := f.location.contact(ctx, f.address.Child(name), headSize)
	if err != nil {
		return 0, err
	}
	if whole != nil {
		_ = whole.Close()
		return 0, errNoRanges
	}
	if err := f.checkAge(name, o); err != nil {
		return 0, err
	}
	var learnt int64
	if !f.witness.adopt(name, o) {
		learnt = f.witness.now()
	}
	return f.pin(name, pin{o.version, learnt}).Size, nil
}

// checkAge refuses a file that was uploaded during the run. Without a listing it
// may be seen first when it is needed, and belong to a later dump than toc.dat.
func (f *folder) checkAge(name string, o *object) error {
	if name == "toc.dat" {
		f.noteStart(o)
	}
	modified, _ := http.ParseTime(o.version.Modified) // zero if the server does not say
	if began := f.began.Load(); began != nil && modified.After(*began) {
		return errReplaced
	}
	return nil
}

func (f *folder) noteStart(toc *object) {
	modified, _ := http.ParseTime(toc.version.Modified)
	date, _ := http.ParseTime(toc.date)
	// Some servers call every file new, and some files come from a clock that is ahead.
	if !modified.IsZero() && modified.Before(date.Add(-time.Second)) {
		f.began.CompareAndSwap(nil, &date)
	}
}

func (f *folder) Written(name string) (written time.Time) {
	if pinned, ok := f.pins.Load(name); ok {
		written, _ = http.ParseTime(pinned.(pin).version.Modified) // zero if the server does not say
	}
	return written
}

func (f *folder) Open(name string) (*readahead.File, error) {
	pinned, ok := f.pins.Load(name)
	if !ok {
		return nil, fs.ErrNotExist
	}
	p := pinned.(pin)
	file := &object{client: f.location.client, address: f.address.Child(name), version: p.version}
	return f.pool.OpenSource(f.Path(name), witnessed{file, &f.witness, p.learnt})
}
