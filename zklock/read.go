package zklock

import (
	"context"
	"errors"

	"github.com/holdfast-go/holdfast/internal/zk"
)

// reader reads nodes, with or without watching them.
type reader func(context.Context, ...zk.Op) ([]zk.Result, error)

// watchUntil calls look, and again whenever something that it read may have changed, until it is done.
func watchUntil(ctx context.Context, client *zk.Session, look func(read reader) (done bool, err error)) error {
	for {
		w := client.NewWatcher()
		done, err := look(w.Read)
		if err == nil && !done {
			err = w.Wait(ctx)
		}
		w.Close()
		if err != nil || done {
			return err
		}
	}
}

// readOne reads a node that may be absent. Then the result is zero but for its Err.
func readOne(ctx context.Context, read reader, op zk.Op) (zk.Result, error) {
	results, err := read(ctx, op)
	if err != nil {
		return zk.Result{}, err
	}
	if errors.Is(results[0].Err, zk.ErrNoNode) {
		return results[0], nil
	}
	return results[0], results[0].Err
}

func gets(paths []string) []zk.Op {
	reads := make([]zk.Op, len(paths))
	for i, path := range paths {
		reads[i] = zk.Get(path)
	}
	return reads
}
