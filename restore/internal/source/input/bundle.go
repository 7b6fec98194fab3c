package input

import (
	"context"
	"errors"
	"fmt"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/source/bundle"
	"github.com/pgrush/pgrush/restore/internal/source/container"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
)

// The functions in this file open the dump in a zip or a tar that holds other files too.

type bundleSearch func(ctx context.Context, o container.Options, file *readahead.File, name string) (bundle.Dump, error)

// wantedMember applies to the outermost bundle.
func (a *Archive) wantedMember() string {
	if a.member != "" {
		return ""
	}
	return a.cfg.Member
}

func (a *Archive) openBundle(ctx context.Context, file *readahead.File, search bundleSearch) error {
	found, err := search(ctx, a.options, file, a.wantedMember())
	if err := a.noteMember(found, err); err != nil {
		return err
	}
	if found.Stream != nil {
		return a.unwrapExtent(ctx, found.Layer, found.Stream)
	}
	return a.openMember(ctx, found)
}

func (a *Archive) openPipedZip(ctx context.Context, in *stream.Cursor) error {
	a.options.Info("a zip file lists its files at its end: copying the input to a temporary file")
	spool, err := forward.NewSpool(a.options.Pool, in)
	if err != nil {
		return err
	}
	a.readCopy(spool)
	return a.openBundle(ctx, spool.File, bundle.InZip)
}

func (a *Archive) openPipedTarBundle(ctx context.Context, p *forward.Pipe, in *stream.Cursor) error {
	if a.wantedMember() == "" {
		a.options.Info("the tar's members may be in any order: copying its dumps to a temporary file")
	}
	found, err := bundle.InTarStream(ctx, a.options, in, a.wantedMember())
	if err := a.noteMember(found, err); err != nil {
		return err
	}
	if found.File == nil {
		return a.unwrap(ctx, found.Layer, in, p.Next)
	}
	return a.openMember(ctx, found)
}

// noteMember follows a search and its error. A second reading goes straight to the same member.
func (a *Archive) noteMember(found bundle.Dump, err error) error {
	if found.Spool != nil {
		a.readCopy(found.Spool)
	}
	if errors.Is(err, bundle.ErrSeveral) && a.member != "" {
		return fmt.Errorf("%w, once the outer file is off: %s", err, a.options.Origin.Restoring())
	}
	if err == nil && a.member == "" {
		a.member, a.given.Member = found.Layer.Member, found.Layer.Member
	}
	return err
}

func (a *Archive) openMember(ctx context.Context, found bundle.Dump) error {
	if found.IsDirectory {
		return a.openTarFile(ctx, found.File, found.Layer.Member)
	}
	if err := a.enter(found.Layer); err != nil {
		return err
	}
	return a.openSeekable(ctx, found.File)
}

func (a *Archive) checkMemberWasUsed() error {
	if a.cfg.Member != "" && a.member == "" {
		return diag.Refusef("the input is the dump itself, and not a zip or a tar around one; leave out --member")
	}
	return nil
}
