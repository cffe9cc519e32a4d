package integration

import (
	"net"
	"sync"
	"testing"
	"time"
)

// Direction says which of a connection's two streams a fault applies to.
type Direction uint8

// The directions of traffic through a [Proxy].
const (
	// Requests flow from the client to the target.
	Requests Direction = 1 << iota
	// Replies flow from the target to the client.
	Replies
	// Both is requests and replies.
	Both = Requests | Replies
)

// Proxy forwards TCP connections on loopback, and fails in the ways that a network does. Faults
// add up until [Proxy.Heal]. It is safe for concurrent use, and closes when the test ends.
type Proxy struct {
	listener net.Listener
	target   string
	workers  sync.WaitGroup

	mu      sync.Mutex
	links   map[*proxyLink]struct{}
	faults  proxyFaults
	changed chan struct{} // It is closed and replaced whenever faults changes.
}

type proxyFaults struct {
	cut     bool
	stalled Direction
	delay   time.Duration
}

// StartProxy starts a proxy to target, which is host:port.
func StartProxy(tb testing.TB, target string) *Proxy {
	tb.Helper()
	if _, _, err := net.SplitHostPort(target); err != nil {
		tb.Fatalf("StartProxy: the target must be host:port: %v", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatalf("StartProxy: %v", err)
	}
	p := &Proxy{listener: listener, target: target, links: map[*proxyLink]struct{}{}, changed: make(chan struct{})}
	p.workers.Go(p.accept)
	tb.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.workers.Wait()
	})
	return p
}

// Addr returns the host:port that clients connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes every connection, loses whatever was held back, and resets new connections.
func (p *Proxy) Cut() {
	p.change(func(f *proxyFaults) {
		f.cut = true
		for link := range p.links {
			link.cancel()
			_ = link.client.Close()
		}
	})
}

// Stall holds bytes back while connections stay open. [Proxy.Heal] delivers them late and in
// order, even if their sender has hung up meanwhile.
func (p *Proxy) Stall(d Direction) { p.change(func(f *proxyFaults) { f.stalled |= d }) }

// Delay makes bytes take d longer in each direction. It does not limit throughput.
func (p *Proxy) Delay(d time.Duration) { p.change(func(f *proxyFaults) { f.delay = d }) }

// Heal ends every fault.
func (p *Proxy) Heal() { p.change(func(f *proxyFaults) { *f = proxyFaults{} }) }

func (p *Proxy) change(edit func(*proxyFaults)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.faults)
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Proxy) current() (proxyFaults, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults, p.changed
}

func (p *Proxy) accept() {
	for {
		conn, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.admit(conn.(*net.TCPConn))
	}
}

func (p *Proxy) admit(client *net.TCPConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.faults.cut {
		_ = client.SetLinger(0)
		_ = client.Close()
		return
	}
	link := newProxyLink(p, client)
	p.links[link] = struct{}{}
	p.workers.Go(func() {
		link.run()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, link)
	})
}
