package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/lockurl"
)

// nodesPerRequest keeps a multi far below ZooKeeper's limit of 1 MiB.
const nodesPerRequest = 1000

// Everybody is the ACL of every node.
var Everybody = zk.WorldACL(zk.PermAll)

// DialZooKeeper returns a go-zookeeper client.
func DialZooKeeper(addr string) (*zk.Conn, error) {
	conn, _, err := zk.Connect([]string{addr}, 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	return conn, err
}

// Furnish gives a parent exactly the empty, persistent children that are named.
//
// The first use of a lock's name costs extra writes, which a program that has run for a while no
// longer pays but a short run would mostly consist of. And nodes left over from an earlier workload
// would have the server reaping containers during the next.
func Furnish(addr, parent string, children []string) error {
	conn, err := DialZooKeeper(addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Create(parent, nil, 0, Everybody); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	old, _, err := conn.Children(parent)
	if err != nil {
		return err
	}
	// One by one, because the reaper may take any of them first, and that would fail a multi.
	var deletes errgroup.Group
	deletes.SetLimit(nodesPerRequest)
	for _, child := range old {
		deletes.Go(func() error {
			if err := conn.Delete(parent+"/"+child, -1); !errors.Is(err, zk.ErrNoNode) {
				return err
			}
			return nil
		})
	}
	if err := deletes.Wait(); err != nil {
		return fmt.Errorf("empty %s: %w", parent, err)
	}
	var requests []any
	for _, child := range children {
		requests = append(requests, &zk.CreateRequest{Path: parent + "/" + child, Acl: Everybody})
	}
	for chunk := range slices.Chunk(requests, nodesPerRequest) {
		if _, err := conn.Multi(chunk...); err != nil {
			return err
		}
	}
	return nil
}

// warm has the servers compile both the plain requests of the peers and the batches of Holdfast.
func warm(ctx context.Context, addrs []string, duration time.Duration) error {
	if duration == 0 {
		return nil
	}
	const workers, names = 16, 64
	name := func() string { return fmt.Sprint("/warm/", rand.N(names)) }
	var steps []trial.Step
	for _, addr := range addrs {
		conn, err := DialZooKeeper(addr)
		if err != nil {
			return err
		}
		defer conn.Close()
		locker, err := lockurl.Open(ctx, "zk://"+addr, nil)
		if err != nil {
			return err
		}
		defer locker.Close()
		steps = append(steps, slices.Repeat([]trial.Step{
			func(context.Context) error {
				lock := zk.NewLock(conn, "/warm-peer"+name(), Everybody)
				if err := lock.Lock(); err != nil {
					return err
				}
				return lock.Unlock()
			},
			func(ctx context.Context) error {
				return locker.Do(ctx, name(), func(context.Context, *holdfast.Lease) error { return nil })
			},
		}, workers)...)
	}
	_, err := trial.Drive(ctx, trial.Plan{Window: duration}, steps)
	return err
}
