package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// libpq has one socket directory compiled in; these are the packagers' choices.
var socketDirs = []string{"/var/run/postgresql", "/run/postgresql", "/tmp"}

// host is one element of the host, hostaddr and port lists.
type host struct {
	name string     // a host name or a socket directory; may be empty if addr is set
	addr netip.Addr // from hostaddr
	port uint16
}

// endpoint is one address of a host. A socket has no ip.
type endpoint struct {
	host
	ip netip.Addr
}

func (p params) hosts() ([]host, error) {
	names, addrs, ports := strings.Split(p["host"], ","), strings.Split(p["hostaddr"], ","), strings.Split(p["port"], ",")
	count := max(len(names), len(addrs))
	if p["host"] != "" && p["hostaddr"] != "" && len(names) != len(addrs) {
		return nil, fmt.Errorf("could not match %d host names to %d hostaddr values", len(names), len(addrs))
	}
	if len(ports) != 1 && len(ports) != count {
		return nil, fmt.Errorf("could not match %d port numbers to %d hosts", len(ports), count)
	}
	hosts := make([]host, count)
	for i := range hosts {
		h := &hosts[i]
		port, err := strconv.ParseUint(cmp.Or(strings.Trim(ports[i%len(ports)], whitespace), "5432"), 10, 16)
		if err != nil || port == 0 {
			// The value is not shown, because in a badly escaped URI it is the password.
			return nil, errors.New("invalid port; use a number from 1 to 65535")
		}
		h.name, h.port = names[i%len(names)], uint16(port)
		if addr := addrs[i%len(addrs)]; addr != "" {
			h.addr, err = netip.ParseAddr(addr)
			if err != nil {
				return nil, fmt.Errorf("invalid hostaddr value %q; use a numeric address, or give the name as host", addr)
			}
		} else if h.name == "" {
			h.name = defaultHost(h.port)
		}
	}
	return hosts, nil
}

func defaultHost(port uint16) string {
	if runtime.GOOS == "windows" {
		return "localhost"
	}
	listening := slices.IndexFunc(socketDirs, func(dir string) bool { return exists(socketPath(dir, port)) })
	if listening >= 0 {
		return socketDirs[listening]
	}
	return socketDirs[max(0, slices.IndexFunc(socketDirs, exists))]
}

func socketPath(dir string, port uint16) string {
	return fmt.Sprintf("%s/.s.PGSQL.%d", dir, port)
}

func (h host) isSocket() bool {
	return !h.addr.IsValid() && (filepath.IsAbs(h.name) || strings.HasPrefix(h.name, "/") || strings.HasPrefix(h.name, "@"))
}

func (h host) label() string {
	if h.name == "" {
		return h.addr.String()
	}
	return h.name
}

// numeric returns the address if it takes no lookup.
func (h host) numeric() (netip.Addr, bool) {
	if h.addr.IsValid() {
		return h.addr, true
	}
	ip, err := netip.ParseAddr(h.name)
	return ip, err == nil
}

func (h host) endpoints(ctx context.Context) ([]endpoint, error) {
	if ip, ok := h.numeric(); ok || h.isSocket() {
		return []endpoint{{h, ip}}, nil
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", h.name)
	if err != nil {
		return nil, fmt.Errorf("could not translate host name %q to an address: %w", h.name, err)
	}
	endpoints := make([]endpoint, len(ips))
	for i, ip := range ips {
		endpoints[i] = endpoint{h, ip.Unmap()}
	}
	return endpoints, nil
}

func (e endpoint) String() string {
	switch {
	case e.isSocket():
		return fmt.Sprintf("on socket %q", socketPath(e.name, e.port))
	case e.label() == e.ip.String():
		return fmt.Sprintf("at %q, port %d", e.label(), e.port)
	default:
		return fmt.Sprintf("at %q (%v), port %d", e.name, e.ip, e.port)
	}
}

func (e endpoint) local() bool {
	if e.isSocket() || e.ip.IsLoopback() {
		return true
	}
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(e.ip.AsSlice())
	})
}
