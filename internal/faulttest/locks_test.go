//go:build unix

package faulttest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast/internal/faulttest/lockcheck"
	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/internal/testenv"
)

var lockBackEnds = []struct {
	name  string
	start starter
}{
	{"ZooKeeper", zooKeeper}, {"etcd", etcd}, {"Redis", redis}, {"PostgreSQL", postgres}, {"MariaDB", mariaDB}, {"files", files},
}

func TestLocksUnderFaults(t *testing.T) {
	t.Parallel()
	for _, b := range lockBackEnds {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			lockRound(newRound(t, *seed), b.start(t), 4*session)
		})
	}
}

// lockRound runs four clients under faults for at least the given time, and judges them.
func lockRound(r *round, b *backEnd, least time.Duration) (grants, losses int) {
	var clients []*node
	var lanes []lane
	for i := range 4 {
		links, url := r.connect(b)
		client := r.startClient(fmt.Sprint("client", i), lockClient, url)
		clients = append(clients, client)
		faults := append(links.faults("lock link"), client.frozen(), client.frozen(), client.killed(r))
		lanes = append(lanes, lane{client.name, faults, func() int64 { return roughGrants(client) }})
	}
	r.nemesis(least, []lane{b.lane}, lanes)

	history, err := r.finish(clients)
	for _, lease := range history.Leases {
		if grants++; lease.Lost {
			losses++
		}
	}
	r.Logf("%d faults, %d grants, %d of them lost", r.faultCount(), grants, losses)
	if losses == 0 && b.addrs != nil {
		r.Error("no fault cost a holder its lock, so the round proves nothing")
	}
	if err == nil {
		err = b.leftovers(r.Context()) // while the clients' sessions live, and would keep a leak
	}
	r.judge(errors.Join(lockcheck.Check(history), err))
	return grants, losses
}

func (r *round) startClient(name string, role testenv.Role, url string) *node {
	return r.startNode(name, func(*servers.Process) (servers.Command, error) {
		command, err := role.Command(withSession(url, session), strconv.FormatUint(r.Uint64(), 10))
		// With one thread, whatever delays a holder also delays the recorder of pauses.
		command.Env = append(command.Env, "GOMAXPROCS=1", "GORACE=halt_on_error=1")
		return command, err
	})
}

// finish requires every waiter to be served now that the faults are over, and gathers the history.
func (r *round) finish(clients []*node) (history lockcheck.History, problems error) {
	for _, client := range clients {
		must(r.T, os.WriteFile(filepath.Join(client.Dir, finishFile), nil, 0o600))
	}
	problems = eventually(func() error {
		if i := slices.IndexFunc(clients, func(c *node) bool { return !exists(filepath.Join(c.Dir, idleFile)) }); i >= 0 {
			return fmt.Errorf("%s still waits for a lock", clients[i].name)
		}
		return nil
	})
	for _, client := range clients {
		problems = errors.Join(problems, client.running(), readHistory(client, &history))
	}
	for _, lease := range history.Leases {
		r.note(lease.From, "%s", lease)
	}
	for _, pause := range history.Pauses {
		r.note(pause.From, "process %d paused until %s", pause.Process, pause.Until)
	}
	return history, problems
}
