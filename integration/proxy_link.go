package integration

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

// A stream holds back at most proxyBacklog reads. Beyond that its sender blocks, as on a real network.
const (
	proxyReadSize = 32 << 10
	proxyBacklog  = 1024
)

// proxyLink is one client's connection through a proxy. Ending its context closes both sides.
type proxyLink struct {
	proxy  *Proxy
	client *net.TCPConn
	ctx    context.Context
	cancel context.CancelFunc
}

// proxyChunk is the result of one read. One without data marks the end of the stream.
type proxyChunk struct {
	data []byte
	read time.Time
}

func newProxyLink(p *Proxy, client *net.TCPConn) *proxyLink {
	ctx, cancel := context.WithCancel(context.Background())
	return &proxyLink{proxy: p, client: client, ctx: ctx, cancel: cancel}
}

func (l *proxyLink) run() {
	defer l.cancel()
	defer l.client.Close()
	// A network that holds requests back also holds back the request to connect.
	if !l.await(Requests, time.Time{}) {
		return
	}
	conn, err := new(net.Dialer).DialContext(l.ctx, "tcp", l.proxy.target)
	if err != nil {
		return
	}
	defer conn.Close()
	context.AfterFunc(l.ctx, func() { _ = conn.Close() })

	target := conn.(*net.TCPConn)
	requests, replies := make(chan proxyChunk, proxyBacklog), make(chan proxyChunk, proxyBacklog)
	l.proxy.workers.Go(func() { l.receive(l.client, requests) })
	l.proxy.workers.Go(func() { l.receive(target, replies) })
	var streams sync.WaitGroup
	streams.Go(func() { l.deliver(Requests, requests, target) })
	streams.Go(func() { l.deliver(Replies, replies, l.client) })
	streams.Wait()
}

func (l *proxyLink) receive(from net.Conn, chunks chan<- proxyChunk) {
	defer close(chunks)
	buffer := make([]byte, proxyReadSize)
	for {
		n, _ := from.Read(buffer) // A TCP read gives data or an error, never both.
		select {
		case chunks <- proxyChunk{data: bytes.Clone(buffer[:n]), read: time.Now()}:
		case <-l.ctx.Done():
			return
		}
		if n == 0 {
			return
		}
	}
}

// deliver ends only its own stream, even when a write fails, because the other stream may still
// hold bytes that are due at Heal.
func (l *proxyLink) deliver(d Direction, chunks <-chan proxyChunk, to *net.TCPConn) {
	for chunk := range chunks {
		if !l.await(d, chunk.read) {
			return
		}
		if len(chunk.data) == 0 {
			_ = to.CloseWrite()
			return
		}
		if _, err := to.Write(chunk.data); err != nil {
			return
		}
	}
}

// await blocks until bytes that were read at the given time may pass. It reports false if the
// link was cut.
func (l *proxyLink) await(d Direction, read time.Time) bool {
	for {
		faults, changed := l.proxy.current()
		if l.ctx.Err() != nil {
			return false
		}
		var due <-chan time.Time
		if faults.stalled&d == 0 {
			wait := time.Until(read.Add(faults.delay))
			if wait <= 0 {
				return true
			}
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-changed:
		case <-l.ctx.Done():
		}
	}
}
