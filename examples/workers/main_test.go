//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/internal/testenv"
)

var worker = testenv.Role{Name: "worker", Run: func(args []string) error {
	return takeTurns(context.Background(), args[0], args[1], 300*time.Millisecond)
}}

func TestMain(m *testing.M) { testenv.Main(m, worker) }

func TestWorkersTakeTurnsThroughAKillAFreezeAndARestart(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server := testenv.StartZooKeeper(t, servers.ZooKeeperOptions{})
	output, printed, err := os.Pipe()
	must(err)
	defer output.Close()
	defer printed.Close()
	must(output.SetReadDeadline(time.Now().Add(2 * time.Minute)))

	start := func(host string) *os.Process {
		child := testenv.Child(t, worker, server.URL()+"?layout=plain&session=2s", host)
		child.Stdout = printed
		must(child.Start())
		return child.Process
	}
	lines, highest := bufio.NewScanner(output), int64(0)
	await := func(events ...string) {
		t.Helper()
		for len(events) > 0 {
			if !lines.Scan() {
				t.Fatalf("never saw %q: %v", events[0], lines.Err())
			}
			var host string
			var token int64
			if _, err := fmt.Sscanf(lines.Text(), "%s gained the lock, token %d", &host, &token); err == nil {
				if token <= highest {
					t.Fatalf("%s came after token %d", lines.Text(), highest)
				}
				highest = token
			}
			if strings.HasPrefix(lines.Text(), events[0]) {
				events = events[1:]
			}
		}
	}

	a, b := start("a"), start("b")
	await("a gained", "b gained", "a gained")
	must(a.Kill())
	await("b gained", "b gained")

	start("c")
	await("c gained", "b gained")
	must(b.Signal(syscall.SIGSTOP))
	await("c gained", "c gained", "c gained") // so b's session has expired
	must(b.Signal(syscall.SIGCONT))
	await("b gained", "c gained")

	server.Kill()
	start("d")
	must(server.Restart(t.Context()))
	await("d gained", "b gained", "c gained")
}
