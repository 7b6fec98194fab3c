package latency

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// dialEcho connects through a new proxy to a server that repeats what it hears.
func dialEcho(t *testing.T, roundTrip time.Duration) (*Proxy, *net.TCPConn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	proxy, err := Start(listener.Addr().String(), roundTrip)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(proxy.Port()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = conn.Close(), proxy.Close() })
	return proxy, conn.(*net.TCPConn)
}

func exchange(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := conn.Write([]byte{1}); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
}

func TestEveryRoundTripIsDelayed(t *testing.T) {
	const roundTrip = 20 * time.Millisecond
	_, conn := dialEcho(t, roundTrip)
	for range 3 {
		start := time.Now()
		exchange(t, conn)
		if took := time.Since(start); took < roundTrip {
			t.Errorf("a round trip took %v, want at least %v", took, roundTrip)
		}
	}
}

// If each of the 512 pieces waited for the one before, the deadline would pass long before the end.
func TestStreamArrivesWholeAndDelaysOverlap(t *testing.T) {
	_, conn := dialEcho(t, 500*time.Millisecond)
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	sent := make([]byte, 512*pieceBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		_, _ = conn.Write(sent)
		_ = conn.CloseWrite()
	}()
	received, err := io.ReadAll(conn)
	if err != nil || !bytes.Equal(received, sent) {
		t.Fatalf("received %d bytes and error %v, want the %d sent", len(received), err, len(sent))
	}
}

func TestCloseEndsOpenConnections(t *testing.T) {
	proxy, conn := dialEcho(t, time.Millisecond)
	exchange(t, conn)
	if err := proxy.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the connection outlived the proxy")
	}
}
