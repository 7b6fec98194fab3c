package input

import (
	"context"
	"fmt"
	"slices"

	"github.com/pgrush/pgrush/readahead"
	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/decode/stream"
	"github.com/pgrush/pgrush/restore/internal/source/forward"
	"github.com/pgrush/pgrush/restore/internal/source/sniff"
	"github.com/pgrush/pgrush/restore/internal/source/wrapper"
)

// enter notes that what follows is inside a wrapper.
func (a *Archive) enter(w *wrapper.Wrapper) error {
	origin := &a.options.Origin
	if len(origin.Wrappers) == sniff.MaxWrappers {
		return fmt.Errorf("the input is wrapped in more than %d layers, which is the limit; unpack it first", sniff.MaxWrappers)
	}
	a.options.Info(fmt.Sprintf("the input is %s: unpacking it while reading", describeLayer(w)))
	origin.Wrappers = append(slices.Clone(origin.Wrappers), w)
	return nil
}

func describeLayer(w *wrapper.Wrapper) string {
	switch {
	case w.Member != "":
		return fmt.Sprintf(`"%s" in a %s file`, w.Member, w.Name)
	case w.Encrypts:
		return "encrypted with " + w.Name
	}
	return "wrapped in " + w.Name
}

func (a *Archive) tools() wrapper.Tools {
	return wrapper.Tools{Inflate: a.options.Decoders.Inflate, Keys: a.cfg.Keys, Memory: a.memory / 8}
}

// unwrap decodes the rest of in, which goes on with the pieces from next.
func (a *Archive) unwrap(ctx context.Context, w *wrapper.Wrapper, in *stream.Cursor, next func(context.Context) ([]byte, error)) error {
	outside := a.options.Origin
	if err := a.enter(w); err != nil {
		return err
	}
	p := forward.Unwrap(forward.Wrapped{Wrapper: w, Tools: a.tools(), Origin: outside, In: in, Next: next}, a.memory)
	a.wrappers = append(a.wrappers, p)
	return a.openPipe(ctx, p)
}

func (a *Archive) unwrapExtent(ctx context.Context, w *wrapper.Wrapper, stored *readahead.Cursor) error {
	a.onClose(func() error { stored.Close(); return nil })
	return a.unwrap(ctx, w, stream.NewCursor(nil, 0), stored.Next)
}

func (a *Archive) unwrapSeekable(ctx context.Context, w *wrapper.Wrapper, file *readahead.File) error {
	if err := a.enter(w); err != nil {
		return err
	}
	content, err := w.OpenFile(a.options.Life, a.tools(), file)
	if err != nil {
		return err
	}
	view, err := file.OpenView(content)
	if err != nil {
		return err
	}
	return a.openSeekable(ctx, view)
}

// ChecksLate reports whether an entry's data is handed out long before any checksum covers it.
// Most wrappers have one at their very end, which does not say which byte is wrong.
func (a *Archive) ChecksLate() bool {
	unchecked := a.options.Origin.Wrappers[a.checkedLayers:]
	return a.Compression != archive.Gzip && slices.ContainsFunc(unchecked, func(w *wrapper.Wrapper) bool { return w.ChecksLate })
}

// WrapperDamage returns the fault, if one has shown, for which any byte that came out of a wrapper may be wrong.
func (a *Archive) WrapperDamage() error {
	if damage := a.damageAhead.Load(); damage != nil {
		return *damage
	}
	for _, p := range a.wrappers {
		if err := p.Damage(); err != nil {
			return err
		}
	}
	return nil
}

// CheckWrapper unpacks the rest of the input and returns WrapperDamage. Nothing can be read after it.
func (a *Archive) CheckWrapper(ctx context.Context) error {
	if len(a.wrappers) > 0 {
		_ = a.wrappers[len(a.wrappers)-1].Drain(ctx) // any other fault is met in its turn
	}
	return a.WrapperDamage()
}
