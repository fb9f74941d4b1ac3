package holdfast_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/holdfast-go/holdfast"
)

func TestRunReturnsTheLossOfAnotherLock(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		calls := 0
		err := locker.Election("leader").Run(b.Context(), "me", func(context.Context, *holdfast.Lease) error {
			if calls++; calls > 1 {
				return nil
			}
			return fmt.Errorf("the job's own lock: %w", holdfast.ErrLost)
		})
		b.is(err, holdfast.ErrLost)
	})
}
