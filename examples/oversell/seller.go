package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/lockurl"
)

// sell sells until the shelf is empty, and prints how many. With no lock URL it takes no lock.
func sell(ctx context.Context, path, locks string) error {
	shelf, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer shelf.Close()

	next := func() (bool, error) { return sellOne(shelf) }
	if locks != "" {
		locker, err := lockurl.Open(ctx, locks, nil)
		if err != nil {
			return err
		}
		defer locker.Close()
		next = func() (sold bool, err error) {
			err = locker.Do(ctx, "products/1001", func(context.Context, *holdfast.Lease) error {
				sold, err = sellOne(shelf)
				return err
			})
			return sold, err
		}
	}

	for total := 0; ; total++ {
		if sold, err := next(); err != nil || !sold {
			fmt.Print(total)
			return err
		}
	}
}

// sellOne is right only if nobody else touches the count between its read and its write.
func sellOne(shelf *os.File) (bool, error) {
	stored := encode(0)
	if _, err := shelf.ReadAt(stored, 0); err != nil {
		return false, err
	}
	count := binary.BigEndian.Uint64(stored)
	if count == 0 {
		return false, nil
	}
	time.Sleep(5 * time.Millisecond) // take the payment
	_, err := shelf.WriteAt(encode(count-1), 0)
	return true, err
}

func encode(count uint64) []byte { return binary.BigEndian.AppendUint64(nil, count) }
