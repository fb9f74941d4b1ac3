package zk

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// smallestBuffer is as far as operators lower jute.maxbuffer. A server hangs up on a larger request.
const smallestBuffer = 128 << 10

// BatchSize is where to stop adding operations to a call, by their Size.
const BatchSize = smallestBuffer - 8<<10

// maxReplySize is where to stop adding reads to a call, by what they are expected to return. A server
// builds the whole reply in memory. It may be 16 times as large, if each node of unknown size is full.
const maxReplySize = 4 << 20

// Call is one request and its reply.
type Call struct {
	code    opcode
	ops     []Op
	watcher *Watcher

	xid  int32
	sent time.Time

	done    chan struct{} // closed once the fields below are set
	results []Result
	err     error
}

// NewCall prepares a request of either writes or reads, at least one. Writes take effect all
// together, with one zxid, or not at all. Reads see one state, and each has its own outcome.
func NewCall(ops ...Op) *Call {
	call := &Call{code: ops[0].code, ops: ops, done: make(chan struct{})}
	if len(ops) > 1 || call.code == opCheck { // a check is valid only inside a multi
		call.code = opMultiRead
		if ops[0].writes() {
			call.code = opMulti
		}
	}
	return call
}

// Wait returns a result for each operation, or an error if there was no reply.
func (c *Call) Wait(ctx context.Context) ([]Result, error) {
	select {
	case <-c.done:
		if c.err != nil {
			return nil, c.err
		}
		return c.results, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Call) isMulti() bool { return c.code == opMulti || c.code == opMultiRead }

func (c *Call) finish(err error) {
	c.err = err
	close(c.done)
}

func (c *Call) size() (size int) {
	for _, op := range c.ops {
		size += op.Size()
	}
	return size
}

// explain adds to the cause of a connection's end what the call may have to do with it.
func (c *Call) explain(cause error) error {
	if size := c.size(); size > smallestBuffer && hungUp(cause) {
		return fmt.Errorf("%w; a request of %d KiB may be over the server's jute.maxbuffer", cause, size>>10)
	}
	return cause
}

// FirstFailure returns the index of the first result with an error, or −1. Among writes, that is
// the one which made the others fail.
func FirstFailure(results []Result) int {
	return slices.IndexFunc(results, func(r Result) bool { return r.Err != nil })
}

// Do sends one operation and waits for its result.
func (s *Session) Do(ctx context.Context, op Op) (Result, error) {
	results, err := s.Multi(ctx, op)
	if len(results) == 0 {
		return Result{}, err
	}
	return results[0], err
}

// Multi sends operations as one call and waits. It fails with the first of them that failed.
func (s *Session) Multi(ctx context.Context, ops ...Op) ([]Result, error) {
	results, err := s.roundTrip(ctx, NewCall(ops...))
	if i := FirstFailure(results); i >= 0 {
		err = fmt.Errorf("%w: %s", results[i].Err, ops[i].path)
	}
	return results, err
}

// Read sends any number of [Get] and [Children] operations, and returns a result for each.
func (s *Session) Read(ctx context.Context, ops ...Op) ([]Result, error) {
	all := make([]Result, len(ops))
	if err := s.ReadEach(ctx, ops, func(i int, result Result) { all[i] = result }); err != nil {
		return nil, err
	}
	return all, nil
}

// ReadLatest is Read for a few operations that must not be answered from a server's stale copy. It
// sends a [Session.Sync] ahead of them, in the same round trip.
func (s *Session) ReadLatest(ctx context.Context, ops ...Op) ([]Result, error) {
	c, err := s.connection(ctx)
	if err != nil {
		return nil, err
	}
	calls := []*Call{NewCall(Op{code: opSync, path: "/"}), NewCall(ops...)}
	c.send(calls...)
	results, err := Gather(ctx, calls)
	if err != nil {
		return nil, err
	}
	return results[1:], results[0].Err
}

// ReadEach is Read for results that are too large to keep. A long read goes in parts, one after
// another, so that heartbeats can pass between them.
func (s *Session) ReadEach(ctx context.Context, ops []Op, use func(i int, result Result)) error {
	i := 0
	for _, call := range Split(ops) {
		results, err := s.roundTrip(ctx, call)
		if err != nil {
			return err
		}
		for _, result := range results {
			use(i, result)
			i++
		}
		call.results = nil
	}
	return nil
}

// Stats sends an [Exists] for each path, some hundreds at a time, and returns a result for each.
func (s *Session) Stats(ctx context.Context, paths []string) (all []Result, err error) {
	for part := range slices.Chunk(paths, 256) {
		c, err := s.connection(ctx)
		if err != nil {
			return nil, err
		}
		calls := make([]*Call, len(part))
		for i, path := range part {
			calls[i] = NewCall(Exists(path))
		}
		c.send(calls...)
		results, err := Gather(ctx, calls)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

// Split spreads reads over as few calls as will hold them and their replies.
func Split(ops []Op) (calls []*Call) {
	start, size, reply := 0, 0, 0
	for i, op := range ops {
		size, reply = size+op.Size(), reply+int(op.number)
		if size >= BatchSize || reply >= maxReplySize || i == len(ops)-1 {
			calls = append(calls, NewCall(ops[start:i+1]...))
			start, size, reply = i+1, 0, 0
		}
	}
	return calls
}

// Gather waits for calls that were sent, and joins their results.
func Gather(ctx context.Context, calls []*Call) (all []Result, err error) {
	for _, call := range calls {
		results, err := call.Wait(ctx)
		if err != nil || len(calls) == 1 {
			return results, err
		}
		all = append(all, results...)
	}
	return all, nil
}

func (s *Session) roundTrip(ctx context.Context, call *Call) ([]Result, error) {
	c, err := s.connection(ctx)
	if err != nil {
		return nil, err
	}
	c.send(call)
	return call.Wait(ctx)
}
