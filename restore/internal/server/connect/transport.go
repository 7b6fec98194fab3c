package connect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// transport opens sockets.
type transport struct {
	tcp     net.Dialer
	timeout time.Duration // for the whole login at one address; none unless positive
	peer    string        // requirepeer
}

// dialError is a failure to reach a server, which no other kind of encryption would cure.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

func newTransport(p params, warn func(string)) (transport, error) {
	var failure error
	// To net.KeepAliveConfig a negative value means the system's default, as zero does to libpq.
	positive := func(name string, fallback int) int {
		n, err := p.integer(name, fallback)
		failure = errors.Join(failure, err)
		if n <= 0 {
			return -1
		}
		return n
	}
	t := transport{timeout: time.Duration(positive("connect_timeout", 0)) * time.Second, peer: p["requirepeer"]}
	t.tcp.KeepAlive = -1
	t.tcp.KeepAliveConfig = net.KeepAliveConfig{
		Enable:   positive("keepalives", 1) > 0,
		Idle:     time.Duration(positive("keepalives_idle", 0)) * time.Second,
		Interval: time.Duration(positive("keepalives_interval", 0)) * time.Second,
		Count:    positive("keepalives_count", 0),
	}
	if milliseconds := positive("tcp_user_timeout", 0); milliseconds > 0 {
		t.tcp.Control = userTimeout(milliseconds)
		if t.tcp.Control == nil {
			warn("tcp_user_timeout has no effect on " + runtime.GOOS)
		}
	}
	return t, failure
}

func (t *transport) dial(ctx context.Context, e endpoint) (net.Conn, error) {
	dialer, network, address := &t.tcp, "tcp", netip.AddrPortFrom(e.ip, e.port).String()
	if e.isSocket() {
		dialer, network, address = &net.Dialer{}, "unix", socketPath(e.name, e.port)
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		if call, ok := errors.AsType[*os.SyscallError](err); ok && call.Syscall == "connect" {
			err = fmt.Errorf("%w; is the server running and listening there?", call.Err)
		}
		return nil, dialError{err}
	}
	if socket, ok := conn.(*net.UnixConn); ok && t.peer != "" {
		if err := checkPeer(socket, t.peer); err != nil {
			return nil, dialError{errors.Join(err, conn.Close())}
		}
	}
	return conn, nil
}

func checkPeer(conn syscall.Conn, want string) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var uid uint32
	err = control(raw, func(fd int) (err error) {
		uid, err = peerUID(fd)
		return err
	})
	if err != nil {
		return fmt.Errorf("requirepeer cannot be honoured: %w", err)
	}
	u, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	if err != nil {
		return fmt.Errorf("requirepeer cannot be honoured: %w", err)
	}
	if u.Username != want {
		return fmt.Errorf("requirepeer specifies %q, but the server runs as %q", want, u.Username)
	}
	return nil
}

func control(raw syscall.RawConn, call func(fd int) error) error {
	var callErr error
	err := raw.Control(func(fd uintptr) { callErr = call(int(fd)) })
	return errors.Join(err, callErr)
}
