// Package relay holds what the benchmark's proxies share: it pairs each client
// with a connection to the server, and ends them all on Close.
package relay

import (
	"context"
	"net"
	"sync"
)

// A Forwarder passes data between two connections. Both are closed when it returns, or sooner by hangUp.
type Forwarder func(client, server net.Conn, hangUp func())

// Relay accepts clients until it is closed.
type Relay struct {
	listener net.Listener
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// Start listens at address for clients of target, which is on the same network.
func Start(network, address, target string, forward Forwarder) (*Relay, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Relay{listener: listener, cancel: cancel}
	r.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { serve(ctx, client, network, target, forward) })
		}
	})
	return r, nil
}

func serve(ctx context.Context, client net.Conn, network, target string, forward Forwarder) {
	server, err := new(net.Dialer).DialContext(ctx, network, target)
	if err != nil {
		_ = client.Close()
		return
	}
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	forward(client, server, hangUp)
}

// Addr is where clients connect.
func (r *Relay) Addr() net.Addr { return r.listener.Addr() }

// Close ends the relay and its connections.
func (r *Relay) Close() error {
	r.cancel()
	err := r.listener.Close()
	r.running.Wait()
	return err
}
