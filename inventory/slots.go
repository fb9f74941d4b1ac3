package inventory

import (
	"context"
	"time"
)

// slots bounds how many calls of one kind run at once. That keeps their memory bounded, and leaves
// the committer a connection to the store however many readers there are.
type slots chan struct{}

func (s slots) take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-time.After(maxWait):
		return errFull
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
}

func (s slots) free() { <-s }

// bounded runs a read in one of the slots, with as much time as a change gets.
func bounded[T any](ctx context.Context, s slots, read func(context.Context) (T, error)) (none T, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if err := s.take(ctx); err != nil {
		return none, err
	}
	defer s.free()
	result, err := read(ctx)
	if err != nil {
		return none, unavailable(err)
	}
	return result, nil
}
