package filelock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/filelock"
)

func ExampleOpenDir() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "locks")
	if err != nil {
		log.Fatal(err)
	}
	locker, err := filelock.OpenDir(ctx, dir, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	defer locker.Close()

	err = locker.Do(ctx, "backup", func(context.Context, *holdfast.Lease) error {
		_, err := locker.TryAcquire(ctx, "backup")
		fmt.Println("held:", errors.Is(err, holdfast.ErrHeld))
		return nil
	})
	fmt.Println("error:", err)
	// Output:
	// held: true
	// error: <nil>
}
