package redislock

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/queued"
)

//go:embed store.lua
var source string

var script = redis.NewScript(source)

// maxBatch keeps a script to about a millisecond, since the server does nothing else meanwhile.
const maxBatch = 256

type store struct {
	client  redis.UniversalClient
	owned   bool
	prefix  string
	timeout time.Duration
	log     *slog.Logger
	pause   atomic.Int64 // how long grants had still to wait, as last heard
}

// heard takes in the script's word on the pause in grants, and reports whether there is one.
func (s *store) heard(millis any) bool {
	n, _ := millis.(int64)
	pause := time.Duration(n) * time.Millisecond
	if s.pause.Swap(int64(pause)) == 0 && pause > 0 {
		s.log.Warn("Redis has just started or failed over, so grants must wait", "wait", pause)
	}
	return pause > 0
}

func (s *store) Open(ctx context.Context) (queued.Conn, queued.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, queued.ConnectTime)
	defer cancel()
	id := rand.Text()[:16]
	c := &session{store: s, id: id, keys: []string{s.prefix + "state", s.prefix + "sessions", s.prefix + "queues", s.prefix + "session:" + id}}
	reply, err := c.run(ctx, "open")
	if err != nil {
		return nil, queued.Info{}, err
	}
	s.heard(reply.Val())
	return c, queued.Info{ID: id, Timeout: s.timeout, MaxBatch: maxBatch}, nil
}

func (s *store) Close() error {
	if s.owned {
		return s.client.Close()
	}
	return nil
}

func (s *store) channel(session string) string { return s.prefix + "wake:" + session }

type session struct {
	*store
	id       string
	keys     []string
	answered atomic.Int64 // the last batch of changes that the server is known to have made
}

func (c *session) run(ctx context.Context, op string, args ...any) (*redis.Cmd, error) {
	args = append([]any{op, c.id, c.timeout.Milliseconds(), c.answered.Load()}, args...)
	// The caller's client may be set to ignore contexts, and none heeds a cancellation in mid-read.
	done := make(chan *redis.Cmd, 1)
	go func() { done <- script.Run(ctx, c.client, c.keys, args...) }()
	select {
	case reply := <-done:
		return reply, classify(reply.Err())
	case <-ctx.Done():
		return nil, classify(ctx.Err())
	}
}

// passing are the codes of errors that may clear by themselves. LATE is the script's own.
var passing = []string{"LATE", "LOADING", "READONLY", "BUSY", "MISCONF", "NOREPLICAS", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK"}

func classify(err error) error {
	_, answered := errors.AsType[redis.Error](err)
	hasCode := func(code string) bool { return redis.HasErrorPrefix(err, code) }
	switch {
	case err == nil:
		return nil
	case hasCode("EXPIRED"):
		return driver.ErrExpired
	case errors.Is(err, redis.ErrClosed), answered && !slices.ContainsFunc(passing, hasCode) && !redis.IsMaxClientsError(err):
		return fmt.Errorf("redis: %w", err)
	}
	return fmt.Errorf("%w: redis: %w", driver.ErrUnavailable, err)
}

func (c *session) Renew(ctx context.Context) error {
	_, err := c.run(ctx, "renew")
	return err
}

func (c *session) End(ctx context.Context) error {
	_, err := c.run(ctx, "end")
	return err
}

func (c *session) List(ctx context.Context, prefix string) ([]queued.Row, error) {
	reply, err := c.run(ctx, "list", prefix)
	if err != nil {
		return nil, err
	}
	return parseRows(reply.Val())
}

func (c *session) Apply(ctx context.Context, batch queued.Batch) (queued.Result, error) {
	args := []any{batch.Number, len(batch.Changes), len(batch.Reads)}
	for _, change := range batch.Changes {
		args = append(args, string(change.Op), change.Name, change.ID, change.Data)
	}
	for _, read := range batch.Reads {
		args = append(args, read.Name, read.Limit)
	}
	for _, wake := range batch.Wakes {
		args = append(args, c.channel(wake.Session), wake.Name)
	}
	reply, err := c.run(ctx, "apply", args...)
	if err != nil {
		return queued.Result{}, err
	}
	if len(batch.Changes) > 0 {
		c.answered.Store(batch.Number)
	}

	values, _ := reply.Slice()
	if len(values) != 1+len(batch.Changes)+len(batch.Reads) {
		return queued.Result{}, errMalformed
	}
	result := queued.Result{Terms: make([]int64, len(batch.Changes)), Heads: make([]queued.Head, len(batch.Reads)), Paused: c.heard(values[0])}
	for i := range batch.Changes {
		result.Terms[i], _ = values[1+i].(int64)
	}
	for i, read := range batch.Reads {
		rows, err := parseRows(values[1+len(batch.Changes)+i])
		if err != nil {
			return queued.Result{}, err
		}
		result.Heads[i] = queued.Head{Rows: rows, More: len(rows) == read.Limit}
	}
	return result, nil
}

var errMalformed = errors.New("redis: the lock keys hold data that Holdfast did not write")

// parseRows reads members of the sorted set, whose form store.lua gives.
func parseRows(reply any) ([]queued.Row, error) {
	const digits = 16
	members, _ := reply.([]any)
	rows := make([]queued.Row, len(members))
	for i, member := range members {
		text, _ := member.(string)
		name, rest, _ := strings.Cut(text, "\xff")
		term, err := strconv.ParseInt(rest[:min(digits, len(rest))], 10, 64)
		if err != nil || len(rest) <= digits {
			return nil, errMalformed
		}
		id, data, _ := strings.Cut(rest[digits+1:], " ")
		rows[i] = queued.Row{Name: name, ID: id, Data: data, Term: term, Revoked: rest[digits] == 'r'}
	}
	return rows, nil
}

func (c *session) Listen(ctx context.Context, wake func(name string)) error {
	// As in run: a subscription that is still connecting can be neither cancelled nor closed.
	done := make(chan error, 1)
	go func() { done <- c.receive(ctx, wake) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *session) receive(ctx context.Context, wake func(name string)) error {
	subscription := c.client.Subscribe(ctx, c.channel(c.id))
	defer subscription.Close()
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for pinged := false; ; {
		message, err := subscription.ReceiveTimeout(ctx, c.timeout)
		if silence, ok := errors.AsType[net.Error](err); ok && silence.Timeout() && !pinged {
			err, pinged = subscription.Ping(ctx), true
		} else {
			pinged = false
		}
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *redis.Subscription:
			wake("")
		case *redis.Message:
			wake(message.Payload)
		}
	}
}
