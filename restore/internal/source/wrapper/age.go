package wrapper

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// age authenticates each chunk before it gives it out, so no wrong byte ever leaves it.

const ageCommand = "age -d -i KEY"

// offer returns the identities to try. The library wants at least one before it says who a file is for.
func (k *Keys) offer() []age.Identity {
	if k == nil {
		return []age.Identity{noIdentity{}}
	}
	k.used.Store(true)
	return slices.Clone(k.identities)
}

type noIdentity struct{}

func (noIdentity) Unwrap([]*age.Stanza) ([]byte, error) { return nil, age.ErrIncorrectIdentity }

// explainAge words an error of the library's, which no failure of the input has caused.
func (k *Keys) explainAge(err error) error {
	mismatch, locked := errors.AsType[*age.NoIdentityMatchError](err)
	switch {
	case locked && slices.Contains(mismatch.StanzaTypes, "scrypt"):
		return diag.Refusef("the input is encrypted with an age passphrase; let age ask for it: age -d DUMP | pgrush OPTIONS")
	case locked && k == nil:
		return diag.Refusef("the input is encrypted with age; name the file with its secret key in --identity=FILE")
	case locked:
		return diag.Refusef(`the input is encrypted with age, and no key in "%s" opens it; name the secret key of one of its recipients`, strings.Join(k.paths, `" or "`))
	}
	return diag.Damagef("the age file has been changed or cut short (%v); get a sound copy of it", err)
}

// watchedReader remembers its reader's failure, which a decrypter reports as damage.
type watchedReader struct {
	reader  io.Reader
	failure atomic.Pointer[error]
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.reader.Read(p)
	if err != nil && err != io.EOF {
		w.failure.Store(&err)
	}
	return n, err
}

func (w *watchedReader) err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

type ageStream struct {
	keys   *Keys
	input  *watchedReader
	sealed io.Reader // reads input
	plain  io.Reader // nil until the first Read
}

func openAge(_ context.Context, tools Tools, stored io.Reader) Content {
	input := &watchedReader{reader: stored}
	return &ageStream{keys: tools.Keys, input: input, sealed: input}
}

func openArmoredAge(_ context.Context, tools Tools, stored io.Reader) Content {
	input := &watchedReader{reader: stored}
	return &ageStream{keys: tools.Keys, input: input, sealed: armor.NewReader(psql.Decode(input))}
}

func (s *ageStream) Read(p []byte) (n int, err error) {
	if s.plain == nil {
		s.plain, err = age.Decrypt(s.sealed, s.keys.offer()...)
	}
	if err == nil {
		n, err = s.plain.Read(p)
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a cut
		err = cmp.Or(s.input.err(), s.keys.explainAge(err))
	}
	return n, err
}

func (s *ageStream) Close() {}
