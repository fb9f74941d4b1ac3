package redislock_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/faultnet"
	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/internal/testenv"
	"github.com/holdfast-go/holdfast/redislock"
)

const session = 3 * time.Second

func open(t *testing.T, url string) *holdfast.Locker {
	t.Helper()
	// With so near a deadline, Open does not wait out a pause, and the script alone must enforce it.
	ctx, cancel := context.WithTimeout(t.Context(), session*2/3)
	defer cancel()
	locker, err := redislock.Open(ctx, url, &redislock.Options{Session: session})
	testenv.Check(t, err)
	t.Cleanup(func() { locker.Close() })
	return locker
}

func acquire(t *testing.T, locker *holdfast.Locker) *holdfast.Lease {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	lease, err := locker.Acquire(ctx, "a")
	testenv.Check(t, err)
	return lease
}

// takeOver requires that by the time rival is granted the lock, its former holder has heard.
func takeOver(t *testing.T, rival *holdfast.Locker, former *holdfast.Lease) {
	t.Helper()
	lease := acquire(t, rival)
	if err := former.Err(); !errors.Is(err, holdfast.ErrLost) {
		t.Errorf("the lock passed on while its holder's state was %v", err)
	}
	if lease.Token() <= former.Token() {
		t.Errorf("token %d follows %d", lease.Token(), former.Token())
	}
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("no sign of %s", what)
		}
	}
}

func TestARestartWithPersistenceKeepsTheHolder(t *testing.T) {
	t.Parallel()
	server := start(t, "--appendonly", "yes", "--appendfsync", "always")
	locker := open(t, server.URL()+"?session=10s")
	lease := acquire(t, locker)
	testenv.Check(t, server.Restart(t.Context()))
	before := lease.Expiry()
	eventually(t, "a renewal", func() bool { return lease.Err() != nil || lease.Expiry().After(before) })

	if _, err := open(t, server.URL()).TryAcquire(t.Context(), "a"); !errors.Is(err, holdfast.ErrHeld) {
		t.Errorf("a rival got %v, want ErrHeld", err)
	}
	testenv.Check(t, lease.Release(t.Context()))
}

func TestANewClientWaitsForAHolderThatARestartForgot(t *testing.T) {
	t.Parallel()
	server := start(t)
	link := testenv.Proxy(t, server.Addr())
	lease := acquire(t, open(t, "redis://"+link.Addr()))
	link.Hold(faultnet.Both)
	defer link.Heal()
	testenv.Check(t, server.Restart(t.Context()))
	takeOver(t, open(t, server.URL()), lease)
}

func TestASessionEndsWhenARestartRollsItBack(t *testing.T) {
	t.Parallel()
	server := start(t)
	locker := open(t, server.URL()+"?session=5s")
	testenv.Check(t, connect(t, server.Addr()).Save(t.Context()).Err()) // has the session, but not its lock
	lease := acquire(t, locker)
	testenv.Check(t, server.Restart(t.Context()))
	takeOver(t, open(t, server.URL()), lease)
}

func TestAFlushPausesTheClientsThatSeeIt(t *testing.T) {
	t.Parallel()
	server := start(t)
	client := connect(t, server.Addr())
	eventually(t, "an old server", func() bool {
		return client.InfoMap(t.Context(), "server").Item("Server", "uptime_in_seconds") >= "5"
	})
	link := testenv.Proxy(t, server.Addr())
	lease, rival := acquire(t, open(t, "redis://"+link.Addr())), open(t, server.URL())
	link.Hold(faultnet.Both)
	defer link.Heal()
	testenv.Check(t, client.FlushAll(t.Context()).Err())
	takeOver(t, rival, lease)
}

func TestOnlyAYoungServerMakesTheFirstClientWait(t *testing.T) {
	t.Parallel()
	started := time.Now()
	server := testenv.StartRedis(t)
	for _, prefix := range []string{"young", "old"} {
		ctx, cancel := context.WithCancel(t.Context())
		if prefix == "old" {
			ctx, cancel = context.WithTimeout(t.Context(), session) // too soon to wait for a pause
		}
		locker, err := redislock.Open(ctx, server.URL(), &redislock.Options{Session: session, Prefix: prefix})
		cancel()
		testenv.Check(t, err)
		_, err = locker.TryAcquire(t.Context(), "a")
		testenv.Check(t, errors.Join(err, locker.Close()))
		if age := time.Since(started); age < session {
			t.Errorf("a server that was %v old granted a lock", age)
		}
		time.Sleep(time.Second) // the rounding of its uptime
	}
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	master := testenv.StartRedis(t, "--repl-diskless-sync-delay", "0")
	replication := testenv.Proxy(t, master.Addr())
	host, port, _ := net.SplitHostPort(replication.Addr())
	replica := connect(t, testenv.StartRedis(t, "--replicaof", host, port).Addr())
	eventually(t, "replication", func() bool {
		return strings.Contains(replica.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
	testenv.Check(t, master.SkipLockPause(t.Context()))
	sentinel := startSentinel(t, master.Addr())

	// The session outlasts the failover, so only the pause keeps the rival back.
	rival, holder := open(t, "redis://"+sentinel+"?master=locks&session=7s"), open(t, master.URL()+"?session=7s")
	testenv.Check(t, acquire(t, rival).Release(t.Context()))
	replication.Drop(faultnet.Replies) // so the replica never learns of the holder
	lease := acquire(t, holder)
	master.Kill()
	takeOver(t, rival, lease)
}

// startSentinel returns the address of a sentinel that knows the master's replica.
func startSentinel(t *testing.T, master string) string {
	program, err := exec.LookPath("redis-server")
	testenv.Check(t, err)
	p, err := servers.Start(t.Context(), "sentinel", 1, func(p *servers.Process) (servers.Command, error) {
		_, port, _ := net.SplitHostPort(p.Addr())
		config := fmt.Sprintf("bind 127.0.0.1\nport %s\nsentinel monitor locks %s 1\nsentinel down-after-milliseconds locks 1000\n",
			port, strings.Replace(master, ":", " ", 1))
		file := filepath.Join(p.Dir, "sentinel.conf")
		return servers.Command{Path: program, Args: []string{file, "--sentinel"}, Ready: p.Accepts}, os.WriteFile(file, []byte(config), 0o600)
	})
	testenv.Check(t, err)
	t.Cleanup(p.Close)
	client := redis.NewSentinelClient(&redis.Options{Addr: p.Addr()})
	defer client.Close()
	eventually(t, "the replica", func() bool {
		replicas := client.Replicas(t.Context(), "locks").Val()
		return len(replicas) == 1 && replicas[0]["master-link-status"] == "ok"
	})
	return p.Addr()
}

func TestCluster(t *testing.T) {
	t.Parallel()
	var nodes []*redis.Client
	var meet []any
	for i := range 2 {
		bus, err := servers.ReservePort()
		testenv.Check(t, err)
		t.Cleanup(bus.Release)
		addr := testenv.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus.String()).Addr()
		node := connect(t, addr)
		testenv.Check(t, node.ClusterAddSlotsRange(t.Context(), i*8192, i*8192+8191).Err())
		host, port, _ := net.SplitHostPort(addr)
		addUser(t, node, "allkeys", "allchannels")
		nodes, meet = append(nodes, node), []any{"CLUSTER", "MEET", host, port, bus.String()}
	}
	testenv.Check(t, nodes[0].Do(t.Context(), meet...).Err())
	for _, node := range nodes {
		eventually(t, "a cluster", func() bool { return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}

	// These two prefixes belong to different nodes. The sets of locks are apart, so "a" is free in each.
	for i, prefix := range []string{"b", "a"} {
		url := fmt.Sprintf("redis://app:secret%%2F%%40@%s?cluster=true&prefix=%s", nodes[0].Options().Addr, prefix)
		lease, rival := acquire(t, open(t, url)), open(t, url)
		if _, err := rival.TryAcquire(t.Context(), "a"); !errors.Is(err, holdfast.ErrHeld) {
			t.Errorf("a rival got %v, want ErrHeld", err)
		}
		testenv.Check(t, rival.Break(t.Context(), "a", 0))
		<-lease.Context().Done()
		takeOver(t, rival, lease)
		if nodes[i].DBSize(t.Context()).Val() == 0 {
			t.Errorf("node %d has no keys", i)
		}
	}
}
