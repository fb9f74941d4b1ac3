package rig

import (
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"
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
