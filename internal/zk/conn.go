package zk

import (
	"bufio"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"github.com/holdfast-go/holdfast/internal/await"
)

const (
	bufferSize = 32 << 10
	maxReply   = 256 << 20

	xidEvent = -1
	xidAuth  = -4
)

// conn is one connection to a server: a pipeline of calls, answered in order.
type conn struct {
	session *Session
	socket  net.Conn
	reader  *bufio.Reader
	grant   grant
	wake    chan struct{}

	mu       sync.Mutex
	adopted  bool // it has won the search; a loser of the first search is of another session
	contacts contacts
	xid      int32
	unsent   []byte
	pending  []*Call
	backlog  []*Call // watch calls that wait for room in the window
	watching int     // pending watch calls
	watches  map[watchKey]*watch
	err      error // set once, when the connection ends
}

func (c *conn) send(calls ...*Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sendLocked(calls...)
}

func (c *conn) sendLocked(calls ...*Call) {
	if c.err != nil {
		for _, call := range calls {
			call.finish(c.err)
		}
		return
	}
	now, idle := time.Now(), len(c.pending) == 0
	for _, call := range calls {
		call.xid, call.sent = c.nextXid(call.code), now
		c.unsent = call.appendTo(c.unsent)
		c.pending = append(c.pending, call)
	}
	if idle {
		c.setDeadline(now)
	}
	await.Signal(c.wake)
}

func (c *conn) nextXid(code opcode) int32 {
	if code == opAuth {
		return xidAuth
	}
	c.xid = c.xid%math.MaxInt32 + 1
	return c.xid
}

// setDeadline gives the server a fifth of the timeout to say something, if it owes a reply.
func (c *conn) setDeadline(now time.Time) {
	var deadline time.Time
	if len(c.pending) > 0 && c.adopted {
		deadline = now.Add(c.grant.timeout / 5)
	}
	_ = c.socket.SetReadDeadline(deadline) // fails only on a closed socket, as the read then does
}

func (c *conn) writeLoop() {
	var batch []byte
	for range c.wake {
		c.mu.Lock()
		batch, c.unsent = c.unsent, batch[:0]
		c.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if _, err := c.socket.Write(batch); err != nil {
			c.close(err)
		}
		if cap(batch) > bufferSize {
			batch = nil // a burst must not leave its memory behind
		}
	}
}

func (c *conn) readLoop() {
	for {
		frame, err := readFrame(c.reader, maxReply)
		if err == nil {
			err = c.receive(&decoder{rest: frame})
		}
		if err != nil {
			c.close(err)
			return
		}
	}
}

// receive handles one message. An error ends the connection.
func (c *conn) receive(d *decoder) error {
	xid, zxid, code := d.int(), d.long(), Code(d.int())
	c.mu.Lock()
	defer c.mu.Unlock()
	if xid == xidEvent {
		return c.notify(d)
	}
	if code.endsConnection() {
		return code
	}
	if len(c.pending) == 0 || c.pending[0].xid != xid {
		return errMalformed
	}
	call := c.pending[0]
	code = call.decode(d, zxid, code)
	if d.bad {
		return errMalformed
	}
	if code.endsConnection() {
		return code
	}
	c.pending[0] = nil
	c.pending = c.pending[1:]
	if len(c.pending) == 0 && cap(c.pending) > 64 {
		c.pending = nil
	}

	now := time.Now()
	c.setDeadline(now)
	raise(&c.session.zxid, zxid)
	// These two refusals are committed like a success, after the leader has checked the session.
	committed := call.ops[0].writes() && (code == 0 || code == ErrNoNode || code == ErrNoAuth)
	anchor := c.contacts.add(call.sent, now, committed || call.code == opSync && code == 0)
	if committed && c.adopted {
		c.session.raiseAnchor(anchor)
	}
	if call.watcher != nil {
		c.confirmWatch(call, code)
	}
	if call.watcher != nil || call.code == opUnwatch {
		c.watching--
		c.sendWatchCalls()
	}
	call.finish(nil)
	return nil
}

// close fails the pending calls and wakes every watcher. Only the first cause counts.
func (c *conn) close(cause error) {
	if !endsSession(cause) {
		cause = fmt.Errorf("%w: %w", ErrConnection, cause)
	}
	// The session hears first, so that a caller who retries at once gets another connection.
	c.session.dropped(c, cause)

	c.mu.Lock()
	if c.err != nil {
		c.mu.Unlock()
		return
	}
	c.err = cause
	for _, call := range append(c.pending, c.backlog...) {
		call.finish(cause)
	}
	for _, shared := range c.watches {
		for w := range shared.watchers {
			await.Signal(w.fired)
		}
	}
	c.pending, c.backlog, c.watches, c.unsent = nil, nil, nil, nil
	close(c.wake)
	c.mu.Unlock()
	hangUp(c.socket)
}
