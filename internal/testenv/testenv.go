// Package testenv gives tests real servers, the holdfast binary and child processes.
//
// A function named after a server returns the one that the package's tests share, started on first
// use. One named Start… returns a private server, which a test may break. A missing program skips
// the test, or fails it if HOLDFAST_TEST_REQUIRE_SERVERS is 1.
//
// A package that shares a server, builds the binary or starts children needs:
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
package testenv

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/holdfast-go/holdfast/internal/servers"
)

var cleanups struct {
	sync.Mutex
	armed bool // Run will call them
	list  []func()
}

// Main runs the tests, stops what they shared, and exits. In a process that [Child] started, it
// runs that role instead.
func Main(m *testing.M, roles ...Role) {
	playRole(roles)
	os.Exit(Run(m))
}

// Run runs the tests, stops what they shared, and returns the exit code. It is for a TestMain that
// has more to do than [Main].
func Run(m interface{ Run() int }) int {
	cleanups.armed = true
	defer func() {
		cleanups.Lock()
		defer cleanups.Unlock()
		for _, cleanup := range slices.Backward(cleanups.list) {
			cleanup()
		}
	}()
	return m.Run()
}

// Check ends the test if a server did not start: with a skip if it is not installed and not required.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if _, missing := errors.AsType[*servers.MissingError](err); missing && os.Getenv("HOLDFAST_TEST_REQUIRE_SERVERS") != "1" {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
}

type closer interface{ Close() }

// Shared returns a getter for something that is started on first use, and closed after the last test.
func Shared[S closer](start func(context.Context) (S, error)) func(testing.TB) S {
	once := sync.OnceValues(func() (server S, err error) {
		if !cleanups.armed {
			return server, errors.New("testenv: TestMain must call testenv.Main or testenv.Run")
		}
		if server, err = start(context.Background()); err == nil {
			cleanups.Lock()
			defer cleanups.Unlock()
			cleanups.list = append(cleanups.list, server.Close)
		}
		return server, err
	})
	return func(tb testing.TB) S {
		tb.Helper()
		server, err := once()
		Check(tb, err)
		return server
	}
}

// private closes a server that has just been started when the test ends.
func private[S closer](tb testing.TB, server S, err error) S {
	tb.Helper()
	Check(tb, err)
	tb.Cleanup(server.Close)
	return server
}
