package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxConnections = 2048
	// maxTurningAway bounds those that are being told 503. Any more wait to be accepted.
	maxTurningAway = 1024
	// grace is how long a client may keep the server waiting before its place can go to another.
	grace = time.Second
	// linger is how long a client that has been sent 503 gets to close its end.
	linger = 250 * time.Millisecond
)

// gate is a listener that bounds the connections being served, since each costs tens of kilobytes.
type gate struct {
	net.Listener
	limit       int
	metrics     *Metrics
	turningAway chan struct{}

	mu      sync.Mutex
	clients map[net.Conn]*client
}

// client tells whether a connection is waiting for the server, or the server for it.
type client struct {
	// awaitedSince is nil while the server works on a request.
	awaitedSince atomic.Pointer[time.Time]
	served       atomic.Bool
}

type clientKey struct{}

func newGate(listener net.Listener, limit int, metrics *Metrics) *gate {
	return &gate{Listener: listener, limit: limit, metrics: metrics, turningAway: make(chan struct{}, maxTurningAway), clients: make(map[net.Conn]*client)}
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil || g.admit(conn) {
			return conn, err
		}
		g.metrics.turnedAway.Inc()
		g.turningAway <- struct{}{}
		go func() {
			turnAway(conn)
			<-g.turningAway
		}()
	}
}

func (g *gate) admit(conn net.Conn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.clients) >= g.limit && !g.evict() {
		return false
	}
	c := &client{}
	c.await()
	g.clients[conn] = c
	g.metrics.connections.Set(float64(len(g.clients)))
	return true
}

func (g *gate) serving() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.clients)
}

// evict closes the connection that has kept the server waiting longest, if that is beyond the grace.
func (g *gate) evict() bool {
	var victim net.Conn
	oldest := time.Now().Add(-grace)
	for conn, c := range g.clients {
		if since := c.awaitedSince.Load(); since != nil && since.Before(oldest) {
			victim, oldest = conn, *since
		}
	}
	if victim == nil {
		return false
	}
	go dismiss(victim, g.clients[victim].served.Load())
	delete(g.clients, victim)
	return true
}

// dismiss closes a connection. Clients expect that of one that has been used, but a first request
// may be on its way, and gets 503.
func dismiss(conn net.Conn, used bool) {
	defer time.AfterFunc(linger, func() { conn.Close() }).Stop() // a deadline could be moved by the server
	if !used {
		_, _ = conn.Write(busyResponse())
	}
	conn.Close()
}

func (g *gate) connContext(ctx context.Context, conn net.Conn) context.Context {
	g.mu.Lock()
	defer g.mu.Unlock()
	return context.WithValue(ctx, clientKey{}, g.clients[conn])
}

func (g *gate) connState(conn net.Conn, state http.ConnState) {
	// Only a link between servers is hijacked, and its handshake has a limit of its own.
	if state != http.StateClosed && state != http.StateHijacked {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.clients, conn)
	g.metrics.connections.Set(float64(len(g.clients)))
}

// clientOf returns a client that nobody watches if the request did not come through a gate.
func clientOf(r *http.Request) *client {
	if c, _ := r.Context().Value(clientKey{}).(*client); c != nil {
		return c
	}
	return &client{}
}

func (c *client) serve() {
	c.awaitedSince.Store(nil)
	c.served.Store(true)
}

func (c *client) await() { c.awaitedSince.Store(new(time.Now())) }

var busyResponse = sync.OnceValue(func() []byte {
	body, _ := json.Marshal(problemOf(errBusy)) // a problem has only strings and numbers
	return fmt.Appendf(nil, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"+
		"Content-Type: %s\r\nContent-Length: %d\r\n\r\n%s", problemType[0], len(body), body)
})

// turnAway answers 503 without the buffers of an HTTP server. It waits for the request, because
// clients discard an answer that comes before it, and drains it, because a close with unread
// data resets the connection. Errors mean that the client has gone.
func turnAway(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, 512)
	_ = conn.SetDeadline(time.Now().Add(grace))
	_, _ = conn.Read(buffer)
	_ = conn.SetDeadline(time.Now().Add(linger))
	if _, err := conn.Write(busyResponse()); err == nil {
		_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, buffer)
	}
}
