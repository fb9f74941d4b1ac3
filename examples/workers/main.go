// Workers is the classic ZooKeeper lock demonstration. Each copy queues on /locks, works when it
// gains the lock, releases it, and queues again, for ever. Start several, at any moment:
//
//	go run ./examples/workers host-1
//	go run ./examples/workers -zk 127.0.0.1:2181 host-2
//
// It uses the plain layout, so it also takes turns with Java programs that queue as /locks/lockNNNNNNNNNN.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/zklock"
)

func main() {
	log.SetFlags(0)
	servers := flag.String("zk", "127.0.0.1:2181", "ZooKeeper `servers`, separated by commas")
	session := flag.Duration("session", 10*time.Second, "how long a dead worker keeps the lock")
	work := flag.Duration("work", time.Second, "how long to work under the lock")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: workers [-zk SERVERS] [-session DURATION] [-work DURATION] HOSTNAME")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := takeTurns(ctx, fmt.Sprintf("zk://%s?layout=plain&session=%s", *servers, *session), flag.Arg(0), *work)
	stop()
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func takeTurns(ctx context.Context, url, host string, work time.Duration) error {
	locker, err := zklock.Open(ctx, url, nil)
	for errors.Is(err, holdfast.ErrUnavailable) { // a worker may start while ZooKeeper is down
		log.Printf("%s is waiting: %v", host, err)
		time.Sleep(time.Second)
		locker, err = zklock.Open(ctx, url, nil)
	}
	if err != nil {
		return err
	}
	defer locker.Close()

	for {
		err := locker.Do(ctx, "/locks", func(ctx context.Context, lease *holdfast.Lease) error {
			fmt.Printf("%s gained the lock, token %s\n", host, lease.Token())
			select {
			case <-time.After(work):
				fmt.Printf("%s releases the lock\n", host)
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}, holdfast.Label(host))

		if errors.Is(err, holdfast.ErrLost) {
			fmt.Printf("%s lost the lock, and queues again\n", host)
		} else if err != nil {
			return err
		}
	}
}
