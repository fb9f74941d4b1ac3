package filelock_test

import (
	"context"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/drivertest"
	"github.com/holdfast-go/holdfast/filelock"
)

func TestConformance(t *testing.T) {
	dir := t.TempDir()
	drivertest.Run(t, drivertest.Backend{
		Open: func(ctx context.Context, _ string, _ time.Duration) (*holdfast.Locker, error) {
			return filelock.OpenDir(ctx, dir, nil)
		},
	})
}
