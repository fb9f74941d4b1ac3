// Package locks has the workloads of locks and of Curator's recipes, and their contenders.
package locks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/trial"
)

// parent is the first segment of every mutex's name.
const parent = "/locks"

type workload struct {
	name string
	Shape
}

var (
	usual = []workload{
		{"hot", Shape{Clients: 4, Workers: 64, Names: 1}},
		{"wide", Shape{Clients: 4, Workers: 64, Names: 10_000}},
		{"relay", Shape{Clients: 16, Workers: 1, Names: 1}},
		{"lone", Shape{Clients: 1, Workers: 1, Names: 1}},
	}
	unusual = []workload{
		{"small", Shape{Clients: 4, Workers: 4, Names: 1}},
		{"work", Shape{Clients: 4, Workers: 64, Names: 1, Work: time.Millisecond}},
		{"once", Shape{Clients: 4, Workers: 64}},
		{"odd", Shape{Clients: 7, Workers: 13, Names: 37}},
	}
)

// targets are by the name of the workload.
type targets map[string]float64

// A server starts if it has to, gets ready for a shape, and returns the URLs to spread clients over.
type server func(context.Context, Shape) ([]string, error)

type peer struct {
	name    string
	open    opener
	targets targets
	// only, unless empty, makes the peer a yardstick for that one workload.
	only string
}

type opener func(ctx context.Context, urls []string, shape Shape, cleanup *trial.Cleanup) (trial.Run, error)

// inGo runs the load in this process.
func inGo(parent string, dial dialer) opener {
	return func(ctx context.Context, urls []string, shape Shape, cleanup *trial.Cleanup) (trial.Run, error) {
		return newLoad(parent, shape).open(ctx, dial, urls, cleanup)
	}
}

// Suites returns the mutex on each kind of server, and the recipes. What is not zero in resize replaces
// that part of every shape of the mutex, and the targets then no longer apply.
func Suites(r *rig.Rig, resize Shape) []trial.Suite {
	java := newCurator(r)
	zooKeeperPeers := func(wanted targets) []peer {
		return []peer{
			{name: "curator", open: java.recipe("mutex", parent), targets: wanted},
			{name: "go-zookeeper", open: inGo(parent, dialGoZooKeeper), targets: wanted},
		}
	}
	bare := peer{name: "create+delete", open: inGo(parent, dialBare), targets: targets{"lone": 0.85}, only: "lone"}
	redsync := func(wanted targets) []peer {
		return []peer{{name: "redsync", open: inGo(parent, dialRedsync), targets: wanted}}
	}
	var suites []trial.Suite
	for _, s := range []struct {
		name, title string
		server      server
		more        []workload
		peers       []peer
	}{
		{"zookeeper", "Locks on ZooKeeper", zooKeeper(r.ZooKeeper), unusual,
			append(zooKeeperPeers(targets{"hot": 300, "small": 100, "wide": 3.7, "relay": 1.3, "lone": 1}), bare)},
		{"ensemble", "Locks on three ZooKeeper servers", zooKeeper(r.Ensemble), nil, zooKeeperPeers(nil)},
		{"delay", "Locks on ZooKeeper, with 1 ms of delay each way", zooKeeper(r.Distant), nil, zooKeeperPeers(nil)},
		{"etcd", "Locks on etcd", single(rig.Server(r.Etcd)), nil,
			[]peer{{name: "concurrency.Mutex", open: inGo(parent, dialEtcd), targets: targets{"hot": 300, "wide": 2}}}},
		{"redis", "Locks on Redis, with appendfsync always", single(rig.Server(r.Redis)), nil, redsync(targets{"hot": 150, "wide": 2.5})},
		{"redis-volatile", "Locks on Redis, with nothing on disk", single(rig.Server(r.VolatileRedis)), nil, redsync(targets{"lone": 0.7, "relay": 0.5})},
		{"postgres", "Locks on PostgreSQL", single(rig.Database(r.Postgres)), nil,
			[]peer{{name: "advisory", open: inGo(parent, dialAdvisory), targets: targets{"hot": 20}}}},
		{"mysql", "Locks on MariaDB", single(rig.Database(r.MariaDB)), nil,
			[]peer{{name: "GET_LOCK", open: inGo(parent, dialGetLock), targets: targets{"hot": 20}}}},
	} {
		suite := trial.Suite{Name: s.name, Title: s.title}
		peers := slices.Concat([]peer{{name: trial.Holdfast, open: inGo(parent, dialHoldfast())}}, s.peers)
		for _, w := range slices.Concat(usual, s.more) {
			suite.Workloads = append(suite.Workloads, w.between(peers, s.server, resize))
		}
		suites = append(suites, suite)
	}
	return append(suites, callSuite(r), recipeSuite(r, java))
}

// between sets the peers to do the workload on the server.
func (w workload) between(peers []peer, server server, resize Shape) trial.Workload {
	shape := w.Shape
	shape.Clients, shape.Workers = cmp.Or(resize.Clients, w.Clients), cmp.Or(resize.Workers, w.Workers)
	shape.Names, shape.Work = cmp.Or(resize.Names, w.Names), cmp.Or(resize.Work, w.Work)
	asTargeted := shape == w.Shape

	result := trial.Workload{Name: w.name, About: shape.String()}
	if w.name == "hot" && asTargeted {
		result.Fairness, result.LowerP99 = 0.8, true
	}
	var urls []string
	for _, p := range peers {
		if p.only != "" && (p.only != w.name || !asTargeted) {
			continue
		}
		contender := trial.Contender{Name: p.name, Yardstick: p.only != "", Open: func(ctx context.Context, cleanup *trial.Cleanup) (_ trial.Run, err error) {
			if urls == nil {
				if urls, err = server(ctx, shape); err != nil {
					return nil, err
				}
			}
			return p.open(ctx, urls, shape, cleanup)
		}}
		if asTargeted {
			contender.Target = p.targets[w.name]
		}
		result.Contenders = append(result.Contenders, contender)
	}
	return result
}

func zooKeeper(start func() ([]string, error)) server {
	return func(_ context.Context, shape Shape) ([]string, error) {
		addrs, err := start()
		if err != nil {
			return nil, err
		}
		if err := rig.Furnish(addrs[0], parent, children(shape)); err != nil {
			return nil, err
		}
		var urls []string
		for _, addr := range addrs {
			urls = append(urls, "zk://"+addr)
		}
		return urls, nil
	}
}

func single(locate rig.Locator) server {
	return func(ctx context.Context, _ Shape) ([]string, error) {
		url, err := locate(ctx)
		if err != nil {
			return nil, err
		}
		return []string{url}, nil
	}
}
