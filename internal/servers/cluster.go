package servers

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast-go/holdfast/internal/await"
)

const clusterSize = 3

// prepareCluster makes the members' directories and ports, which each must know of all the others.
func prepareCluster(name string, size, ports int) ([]*Process, error) {
	var members []*Process
	for range size {
		p, err := prepare(name, ports)
		if err != nil {
			closeAll(members)
			return nil, err
		}
		members = append(members, p)
	}
	return members, nil
}

// startCluster launches all before it waits for any, as none is ready without a quorum.
func startCluster(ctx context.Context, members []*Process, configure func(i int) (Command, error)) (err error) {
	for i, p := range members {
		if p.command, err = configure(i); err != nil {
			return err
		}
		if err := p.Launch(); err != nil {
			return err
		}
	}
	for _, p := range members {
		if err := p.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

func closeAll(members []*Process) {
	for _, p := range members {
		p.Close()
	}
}

// awaitLeader returns the index of the member that leads, once exactly one claims to.
func awaitLeader(ctx context.Context, size int, leads func(i int) bool) (int, error) {
	for {
		var leaders []int
		for i := range size {
			if leads(i) {
				leaders = append(leaders, i)
			}
		}
		if len(leaders) == 1 {
			return leaders[0], nil
		}
		if err := await.Sleep(ctx, 50*time.Millisecond); err != nil {
			return 0, fmt.Errorf("%d members claim to lead: %w", len(leaders), err)
		}
	}
}
