// Package faultnet is a TCP proxy that injects network faults, for tests and benchmarks.
//
// Toxiproxy does not serve here. Its black hole discards bytes and lets a close through, whereas
// in a real partition TCP keeps both and delivers them when the link returns. Those late requests,
// and the close that the server never hears, are what break locks. It would also add its
// dependencies to every user of drivertest.
package faultnet

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Direction selects the traffic that a fault applies to.
type Direction int

// The directions of a link.
const (
	Requests Direction = 1 << iota // from the client to the server
	Replies                        // from the server to the client
	Both     = Requests | Replies
)

// Proxy forwards connections to one server. Faults add up, apply to present and future
// connections, and last until Heal. It is safe for concurrent use.
type Proxy struct {
	upstream string
	listener net.Listener
	running  sync.WaitGroup
	redial   atomic.Int64

	mu      sync.Mutex
	changed *sync.Cond // a fault was lifted, or a link was cut
	faults  faults
	links   map[*link]struct{}
	closed  bool
}

type faults struct {
	hold, drop Direction
	delay      time.Duration
	refuse     bool
}

// Listen starts a proxy for upstream on a free loopback port.
func Listen(upstream string) (*Proxy, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("faultnet: %w", err)
	}
	p := &Proxy{upstream: upstream, listener: listener, links: map[*link]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(p.accept)
	return p, nil
}

// Addr is the host and port that clients dial.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Redial makes the proxy try a server that refuses again, for up to d. A client that would do so
// itself cannot, as its own dial has succeeded.
func (p *Proxy) Redial(d time.Duration) { p.redial.Store(int64(d)) }

// Hold is a black hole as TCP has it: bytes and closes are kept back, and arrive after Heal.
func (p *Proxy) Hold(dir Direction) { p.change(func() { p.faults.hold |= dir }) }

// Release ends a Hold in one direction, and leaves the other faults in place.
func (p *Proxy) Release(dir Direction) { p.change(func() { p.faults.hold &^= dir }) }

// Drop discards bytes and closes. Heal resets the connections that lost any.
func (p *Proxy) Drop(dir Direction) { p.change(func() { p.faults.drop |= dir }) }

// Delay adds d to each direction, so 2d to a round trip. It does not limit throughput.
func (p *Proxy) Delay(d time.Duration) { p.change(func() { p.faults.delay = d }) }

// Reset cuts the present connections at both ends. What they held back is lost.
func (p *Proxy) Reset() { p.change(p.cutAll) }

// Refuse acts as a server that is down: it cuts the present connections, and each new one at once.
func (p *Proxy) Refuse() {
	p.change(func() {
		p.faults.refuse = true
		p.cutAll()
	})
}

// Heal lifts every fault.
func (p *Proxy) Heal() {
	p.change(func() {
		p.faults = faults{}
		for l := range p.links {
			if l.damaged {
				l.cut()
			}
		}
	})
}

// Close cuts every connection and waits for the proxy's goroutines. It may be repeated.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.change(func() {
		p.closed = true
		p.cutAll()
	})
	p.running.Wait()
}

func (p *Proxy) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.changed.Broadcast()
}

func (p *Proxy) cutAll() {
	for l := range p.links {
		l.cut()
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		l := newLink(p, client.(*net.TCPConn))
		p.change(func() {
			p.links[l] = struct{}{}
			if p.faults.refuse || p.closed {
				l.cut()
			}
		})
		p.running.Go(func() {
			l.run()
			p.change(func() { delete(p.links, l) })
		})
	}
}
