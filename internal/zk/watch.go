package zk

import "context"

type watchKind int32

const (
	childWatch watchKind = 1
	dataWatch  watchKind = 2

	eventDeleted  = 2
	eventChildren = 4
)

type watchKey struct {
	path string
	kind watchKind
}

func (op Op) watchKey() watchKey {
	if op.code == opChildren {
		return watchKey{op.path, childWatch}
	}
	return watchKey{op.path, dataWatch}
}

// Watcher waits for a change to anything that was read through it. Use it from one goroutine, for
// one wait, and close it. Watches do not move to a new connection: the watcher wakes instead.
type Watcher struct {
	session *Session
	fired   chan struct{}
	conn    *conn
	keys    []watchKey
}

// NewWatcher returns a watcher that watches nothing yet.
func (s *Session) NewWatcher() *Watcher {
	return &Watcher{session: s, fired: make(chan struct{}, 1)}
}

// Read sends [Get], [Children] and [Exists] operations together, and returns a result for each.
// Those that succeed leave a watch, and so does an Exists that finds no node.
func (w *Watcher) Read(ctx context.Context, ops ...Op) ([]Result, error) {
	if w.conn == nil {
		var err error
		if w.conn, err = w.session.connection(ctx); err != nil {
			return nil, err
		}
	}
	calls := make([]*Call, len(ops))
	for i, op := range ops {
		op.watch = true
		calls[i] = NewCall(op)
		calls[i].watcher = w
		w.keys = append(w.keys, op.watchKey())
	}
	w.conn.send(calls...)
	return Gather(ctx, calls)
}

// Wait blocks until something that was read may have changed.
func (w *Watcher) Wait(ctx context.Context) error {
	select {
	case <-w.fired:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close takes the watches that nobody else needs off the server. It does not block.
func (w *Watcher) Close() {
	c := w.conn
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range w.keys {
		// The pipeline is ordered, so this follows a read in flight and precedes any later one.
		if c.forget(key, w) {
			c.sendLocked(NewCall(Op{code: opUnwatch, path: key.path, number: int32(key.kind)}))
		}
	}
}

func (c *conn) expectWatch(call *Call) {
	key := call.ops[0].watchKey()
	if c.watches == nil {
		c.watches = map[watchKey]map[*Watcher]bool{}
	}
	if c.watches[key] == nil {
		c.watches[key] = map[*Watcher]bool{}
	}
	if _, known := c.watches[key][call.watcher]; !known {
		c.watches[key][call.watcher] = false
	}
}

func (c *conn) confirmWatch(call *Call, code Code) {
	key := call.ops[0].watchKey()
	if _, wanted := c.watches[key][call.watcher]; !wanted {
		return
	}
	if code == 0 || code == ErrNoNode && call.code == opExists {
		c.watches[key][call.watcher] = true
	} else {
		c.forget(key, call.watcher)
	}
}

// forget reports whether w was the key's last watcher.
func (c *conn) forget(key watchKey, w *Watcher) bool {
	watchers := c.watches[key]
	if _, known := watchers[w]; !known {
		return false
	}
	delete(watchers, w)
	if len(watchers) > 0 {
		return false
	}
	delete(c.watches, key)
	if len(c.watches) == 0 {
		c.watches = nil // a map never shrinks
	}
	return true
}

func (c *conn) notify(d *decoder) error {
	event, _, path := d.int(), d.int(), string(d.bytes())
	if d.bad {
		return errMalformed
	}
	if event != eventChildren {
		c.fire(watchKey{path, dataWatch})
	}
	if event == eventChildren || event == eventDeleted {
		c.fire(watchKey{path, childWatch})
	}
	return nil
}

// fire passes over unconfirmed watchers: their reads come after the change, and set a new watch.
func (c *conn) fire(key watchKey) {
	for w, confirmed := range c.watches[key] {
		if confirmed {
			c.forget(key, w)
			signal(w.fired)
		}
	}
}
