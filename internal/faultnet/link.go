package faultnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// inFlight is how many reads a direction buffers before the sender feels back pressure.
const inFlight = 1024

// link is one proxied connection. The proxy's mutex guards server and damaged.
type link struct {
	proxy          *Proxy
	client, server *net.TCPConn
	damaged        bool // it lost bytes, so Heal must cut it
	ctx            context.Context
	cancel         context.CancelFunc
}

// packet is the result of one read: data, or the end of the stream.
type packet struct {
	data []byte
	end  error
	due  time.Time
}

func newLink(p *Proxy, client *net.TCPConn) *link {
	ctx, cancel := context.WithCancel(context.Background())
	return &link{proxy: p, client: client, ctx: ctx, cancel: cancel}
}

// cut resets both ends. The caller holds the proxy's mutex.
func (l *link) cut() {
	l.cancel()
	for _, conn := range []*net.TCPConn{l.client, l.server} {
		if conn != nil {
			_ = conn.SetLinger(0)
			_ = conn.Close()
		}
	}
}

func (l *link) run() {
	defer l.cancel()
	server, err := l.dial()
	if err != nil {
		l.await(Replies) // the refusal is a reply too
		l.proxy.change(l.cut)
		return
	}
	l.proxy.change(func() {
		l.server = server.(*net.TCPConn)
		if l.ctx.Err() != nil {
			l.cut()
		}
	})
	var pumps sync.WaitGroup
	pumps.Go(func() { l.pump(Requests, l.client, l.server) })
	l.pump(Replies, l.server, l.client)
	pumps.Wait()
	_ = l.client.Close()
	_ = l.server.Close()
}

func (l *link) dial() (net.Conn, error) {
	for deadline := time.Now().Add(time.Duration(l.proxy.redial.Load())); ; time.Sleep(20 * time.Millisecond) {
		server, err := new(net.Dialer).DialContext(l.ctx, "tcp", l.proxy.upstream)
		if err == nil || l.ctx.Err() != nil || time.Now().After(deadline) {
			return server, err
		}
	}
}

func (l *link) pump(dir Direction, from, to *net.TCPConn) {
	packets := make(chan packet, inFlight)
	go l.read(from, packets)
	for p := range packets {
		if wait := time.Until(p.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-l.ctx.Done():
			}
		}
		switch passes := l.await(dir); {
		case !passes && p.end != nil:
			<-l.ctx.Done() // or the sockets would close, and tell the other end
		case !passes:
		case p.end == nil:
			_, _ = to.Write(p.data) // the other direction reports a dead receiver
		case errors.Is(p.end, io.EOF):
			_ = to.CloseWrite()
		default:
			l.proxy.change(l.cut)
		}
	}
}

func (l *link) read(from net.Conn, packets chan<- packet) {
	defer close(packets)
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.proxy.mu.Lock()
		due := time.Now().Add(l.proxy.faults.delay)
		l.proxy.mu.Unlock()
		packets <- packet{data: bytes.Clone(buffer[:n]), end: err, due: due}
		if err != nil {
			return
		}
	}
}

// await blocks while the direction is held, and reports whether a packet may then pass.
func (l *link) await(dir Direction) bool {
	p := l.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.faults.hold&dir != 0 && l.ctx.Err() == nil {
		p.changed.Wait()
	}
	if p.faults.drop&dir != 0 {
		l.damaged = true
		return false
	}
	return l.ctx.Err() == nil
}
