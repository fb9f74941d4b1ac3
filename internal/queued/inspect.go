package queued

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
)

func (s *session) List(ctx context.Context, prefix string) ([]driver.Record, error) {
	if s.alive.Err() != nil {
		return nil, driver.ErrExpired
	}
	rows, err := s.conn.List(ctx, prefix)
	if err != nil {
		return nil, s.check(err)
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Term, b.Term))
	})
	all := make([]driver.Record, 0, len(rows))
	for len(rows) > 0 {
		name := rows[0].Name
		n := slices.IndexFunc(rows, func(r Row) bool { return r.Name != name })
		if n < 0 {
			n = len(rows)
		}
		all, rows = append(all, records(name, rows[:n])...), rows[n:]
	}
	return all, nil
}

// Observe polls: an observer has no row, so nobody knows to wake it.
func (s *session) Observe(ctx context.Context, name string, yield func([]driver.Record) bool) error {
	var last []Row
	delay := minPoll
	for first := true; ; first = false {
		read := &call{window: math.MaxInt32}
		if err := s.do(ctx, name, read); err != nil {
			return err
		}
		delay = min(2*delay, maxPoll)
		if held := read.rows[:holders(read.rows)]; first || !slices.Equal(held, last) {
			if !yield(records(name, read.rows)) {
				return nil
			}
			last, delay = held, minPoll
		}
		if await.Sleep(ctx, delay) != nil {
			return ctx.Err()
		}
	}
}

func (s *session) Revoke(ctx context.Context, record driver.Record) error {
	return s.disturb(ctx, Revoke, record)
}

func (s *session) Break(ctx context.Context, record driver.Record) error {
	return s.disturb(ctx, Remove, record)
}

func (s *session) disturb(ctx context.Context, op Op, record driver.Record) error {
	change := Change{Op: op, Name: record.Name, ID: record.ID}
	return s.do(ctx, record.Name, &call{steps: []step{{Change: change}}})
}
