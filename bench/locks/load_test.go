package locks

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast/bench/trial"
)

func TestALockThatExcludesNobodyFails(t *testing.T) {
	noLock := inGo(parent, func(context.Context, string, *trial.Cleanup) (client, error) {
		return sharedBy(func(context.Context, string, bool) (func() error, error) {
			return func() error { return nil }, nil
		}), nil
	})
	for _, shape := range []Shape{
		{Clients: 4, Workers: 64, Names: 1},
		{Clients: 8, Workers: 1, Names: 1, limit: 3},
		{Clients: 8, Workers: 1, Names: 1, readers: true},
	} {
		run, err := noLock(t.Context(), []string{""}, shape, nil)
		if err == nil {
			_, err = run(t.Context(), trial.Plan{Window: 5 * time.Second})
		}
		if !errors.Is(err, errOverlap) {
			t.Errorf("%#v: got %v, want an overlap", shape, err)
		}
	}
}
