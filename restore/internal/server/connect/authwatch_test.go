package connect

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

func TestAuthWatcherFindsTheRequestInAnyPieces(t *testing.T) {
	notice, err := (&pgproto3.NoticeResponse{Message: "R is not a request here"}).Encode(nil)
	must(t, err)
	messages, err := (&pgproto3.AuthenticationSASL{AuthMechanisms: []string{"SCRAM-SHA-256"}}).Encode(notice)
	must(t, err)
	for _, server := range []io.Reader{bytes.NewReader(messages), iotest.OneByteReader(bytes.NewReader(messages))} {
		watcher := &authWatcher{server: server, config: &pgconn.Config{Password: "m²"}}
		passed, err := io.ReadAll(watcher)
		if err != nil || !bytes.Equal(passed, messages) || watcher.config.Password != "m2\x00" {
			t.Errorf("passed on %q with %v, and the password is %q", passed, err, watcher.config.Password)
		}
	}
	_, err = io.ReadAll(&authWatcher{server: bytes.NewReader(messages), config: &pgconn.Config{}})
	if !errors.Is(err, errNoPassword) {
		t.Errorf("without a password, got %v", err)
	}
}
