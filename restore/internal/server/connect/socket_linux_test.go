package connect

import (
	"fmt"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pgrush/pgrush/restore/restoretest"
)

func TestSocketOptions(t *testing.T) {
	s := startServer(t, restoretest.Config{})
	isolate(t)
	for _, c := range []struct {
		settings            string
		level, option, want int
	}{
		{"", unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{"keepalives=0", unix.SOL_SOCKET, unix.SO_KEEPALIVE, 0},
		{"keepalives_idle=41", unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 41},
		{"keepalives_interval=42", unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 42},
		{"keepalives_count=43", unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 43},
		{"tcp_user_timeout=44000", unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 44000},
	} {
		d, err := New(Settings{Database: s.address("alice") + "password=sesame " + c.settings})
		must(t, err)
		conn, err := d.Dial(t.Context(), "")
		must(t, err)
		raw, err := conn.Conn().(*net.TCPConn).SyscallConn()
		must(t, err)
		var got int
		must(t, control(raw, func(fd int) (err error) {
			got, err = unix.GetsockoptInt(fd, c.level, c.option)
			return err
		}))
		if got != c.want {
			t.Errorf("%q: the socket has %d, want %d", c.settings, got, c.want)
		}
		must(t, conn.Close(t.Context()))
	}
}

func TestAbstractSocket(t *testing.T) {
	isolate(t)
	name := fmt.Sprintf("@pgrush-test-%d", os.Getpid())
	l, err := net.Listen("unix", name+"/.s.PGSQL.7")
	must(t, err)
	defer func() { _ = l.Close() }()
	// Only a connection that was made can have a peer.
	_, err = ask(t, Settings{Database: "requirepeer=somebody", Host: name, Port: "7"}, "SELECT 1")
	wantError(t, err, "the server runs as")
}
