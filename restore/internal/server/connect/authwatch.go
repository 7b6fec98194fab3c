package connect

import (
	"encoding/binary"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// authWatcher reads along with pgconn until the server says how to log in. pgconn
// has no hook at that point, and two things depend on the answer: SCRAM needs
// the password prepared, and an empty password must not be sent, because the
// server would log it, and perhaps count it, as a wrong one.
type authWatcher struct {
	server io.Reader
	config *pgconn.Config

	unparsed        []byte // the start of a message that is not whole yet
	done            bool
	passwordMissing bool
}

// watchAuthentication makes the login that uses config go through an authWatcher.
func watchAuthentication(config *pgconn.Config) *authWatcher {
	watcher := &authWatcher{config: config}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		watcher.server = r
		return pgproto3.NewFrontend(watcher, w)
	}
	return watcher
}

func (a *authWatcher) Read(p []byte) (int, error) {
	n, err := a.server.Read(p)
	if a.done {
		return n, err
	}
	a.unparsed = append(a.unparsed, p[:n]...)
	method, known := a.requestedMethod()
	if !known {
		return n, err
	}
	a.done, a.unparsed = true, nil
	needsPassword := method == pgproto3.AuthTypeCleartextPassword || method == pgproto3.AuthTypeMD5Password || method == pgproto3.AuthTypeSASL
	switch {
	case needsPassword && a.config.Password == "":
		a.passwordMissing = true
		return 0, errNoPassword
	case method == pgproto3.AuthTypeSASL:
		a.config.Password = scramPassword(a.config.Password)
	}
	return n, err
}

// requestedMethod finds the first authentication request. Notices, or an offer
// of an older protocol, may come before it.
func (a *authWatcher) requestedMethod() (method uint32, known bool) {
	// A message is a type byte and a length that counts itself. A request goes on with its method.
	const typeBytes, lengthBytes, methodBytes = 1, 4, 4
	for len(a.unparsed) >= typeBytes+lengthBytes+methodBytes {
		if a.unparsed[0] == 'R' {
			return binary.BigEndian.Uint32(a.unparsed[typeBytes+lengthBytes:]), true
		}
		size := typeBytes + int64(binary.BigEndian.Uint32(a.unparsed[typeBytes:]))
		if size > int64(len(a.unparsed)) {
			break
		}
		a.unparsed = a.unparsed[size:]
	}
	return 0, false
}
